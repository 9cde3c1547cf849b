"""Action masks, in every place and form in which environments give them."""

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import games
from games import conformance
from games.adapters import actions, gymnasium_games, masks
from tests.games import foreign


def random_steps(name, count):
    pool = games.open_pool(games.make(f"tests.games.foreign:{name}"), 2, 0)
    steps, rng = [pool.reset()], np.random.default_rng(0)
    for _ in range(count):
        steps.append(pool.step(conformance.random_action(steps[-1], rng)))
    return steps


@pytest.mark.parametrize("factory", ["wrapped_masked", "Pair"])
@pytest.mark.parametrize("place", ["observation", "nested", "info", "method"])
@pytest.mark.parametrize("action", ["sizes=(8,)", "sizes=(3,4)", "sizes=(3,4),form=tuple"])
def test_no_move_is_illegal(factory, place, action):
    steps = random_steps(f"{factory}({action},place={place})", 40)
    assert not any(step.reward.any() for step in steps)
    last_head = list(steps[1].legal.values())[-1][0, 0]
    assert np.flatnonzero(last_head).tolist() == [0, len(last_head) - 1]
    seen = steps[0].observation
    assert "action_mask" not in seen.get("view", seen)


def test_without_a_mask_the_same_play_makes_illegal_moves():
    assert sum(step.reward.sum() for step in random_steps("Masked(place=nowhere)", 40)) < -40


def test_a_turn_based_environment_made_parallel_has_a_waiting_player():
    steps = random_steps("tic_tac_toe", 30)
    counts = [step.legal["action"][0].sum(axis=-1).tolist() for step in steps[:3]]
    assert counts == [[9, 1], [1, 8], [7, 1]]
    # An illegal move would cost its player 1, and give the other nothing.
    assert all((step.reward.sum(axis=-1) == 0).all() for step in steps)
    assert any(step.reward.any() for step in steps)


def test_pettingzoo_may_be_asked_for_one_agents_mask(monkeypatch):
    def action_masks(self, agent):
        return self.envs[agent].mask()

    monkeypatch.setattr(foreign.Pair, "action_masks", action_masks, raising=False)
    assert not any(step.reward.any() for step in random_steps("Pair(place=nowhere)", 20))


def test_two_parts_that_could_be_the_mask_are_refused():
    part = spaces.Dict(action_mask=spaces.MultiBinary(3))
    game = gymnasium_games.adapt(lambda: foreign.Shows(spaces.Dict(a=part, b=part)), "two")
    with pytest.raises(games.GameError, match="could each be the action mask"):
        game.open([0])


def random_mask(space, rng):
    """In the form that Gymnasium's own `sample` takes, with a legal choice for each head."""
    if isinstance(space, spaces.Dict):
        return {name: random_mask(part, rng) for name, part in space.items()}
    if isinstance(space, spaces.Discrete):
        return np.int8(rng.permutation(space.n) <= rng.integers(space.n))
    return tuple(
        random_mask(space[index], rng) for index in range(len(getattr(space, "nvec", space)))
    )


maskable = st.recursive(
    st.builds(spaces.Discrete, st.integers(1, 3), start=st.integers(-2, 2))
    | st.builds(spaces.MultiDiscrete, st.sampled_from([[2, 3], [2, 2], [3], [[2, 3], [1, 2]]])),
    lambda part: st.builds(spaces.Tuple, st.tuples(part, part)) | st.builds(spaces.Dict, x=part),
    max_leaves=2,
)


@given(maskable, st.integers(0, 99))
def test_the_legal_choices_are_those_that_gymnasium_samples(space, seed):
    mask, code = random_mask(space, np.random.default_rng(seed)), actions.action_code(space)
    rows = np.split(masks.flags(space, mask), np.cumsum(list(code.heads.values()))[:-1])
    ours = []
    for turn in range(3):
        choice = [np.flatnonzero(row)[turn % row.sum()] for row in rows]
        ours.append(spaces.flatten(space, code.decode(dict(zip(code.heads, choice, strict=True)))))
    space.seed(seed)
    theirs = [spaces.flatten(space, space.sample(mask)) for _ in range(60)]
    np.testing.assert_array_equal(np.any(ours, axis=0), np.any(theirs, axis=0))


@pytest.mark.parametrize(
    ("space", "mask", "expected"),
    [
        (spaces.MultiBinary(2), [1, 0, 1, 1], [1, 0, 1, 1]),
        (spaces.Discrete(4), np.eye(2, dtype=bool), [1, 0, 0, 1]),
        (spaces.MultiDiscrete([3, 3]), np.eye(2, 3), [1, 0, 0, 0, 1, 0]),
        (spaces.MultiDiscrete([1, 2]), [[True], [False, True]], [1, 0, 1]),
        (spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(2)), {"b": [0, 1]}, [1, 1, 0, 1]),
    ],
)
def test_other_forms(space, mask, expected):
    assert masks.flags(space, mask).tolist() == expected


@pytest.mark.parametrize(
    ("space", "mask", "message"),
    [
        (spaces.Discrete(4), [0, 2], "needs 4 entries"),
        (spaces.Discrete(3), [0, 1, 2], "holds 2"),
        (spaces.Discrete(2), [0, -np.inf], "holds -inf"),
        (spaces.Discrete(2), {"a": 1}, "one row of 0 and 1"),
        (spaces.MultiDiscrete([3, 4]), np.ones((3, 4)), r"Discrete\(12\)"),
        (spaces.MultiDiscrete([2, 2]), np.ones((2, 2)), "combinations"),
        (spaces.MultiDiscrete([3, 4]), (np.ones(4), np.ones(3)), "needs 3 entries"),
        (spaces.MultiBinary(3), [1, 0, 1], "needs 6 entries"),
        (spaces.Box(0, 1, (1,)), [1], "cannot apply"),
        (spaces.Dict(a=spaces.Discrete(2)), {"b": [1, 1]}, r"keys \['a'\]"),
    ],
)
def test_an_unclear_mask_is_refused(space, mask, message):
    with pytest.raises(games.GameError, match=message):
        masks.flags(space, mask)
