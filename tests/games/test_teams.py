"""JaxMARL's and PettingZoo's teams, held to the environments' own steps."""

import contextlib

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import games
from games.adapters import grouping, jaxmarl_games

KEY = jax.random.key(0)
MANY = ["leader_0", "hunter_0", "hunter_1", "prey_0"]


@pytest.mark.parametrize(
    ("agents", "teams", "cooperate", "expected"),
    [
        (["red_0", "blue_0", "red_1"], "", False, [["red_0", "red_1"], ["blue_0"]]),
        (["a_0", "a_1", "a_2"], "", True, [["a_0", "a_1", "a_2"]]),
        (["a_0", "a_1", "a_2"], "", False, [["a_0"], ["a_1"], ["a_2"]]),
        (MANY, "prey, leader+hunter", False, [MANY[3:], MANY[:3]]),
        (["a_1", "a_10", "a_2"], "a_10,a", True, [["a_10"], ["a_1", "a_2"]]),
    ],
)
def test_sides_follow_names_and_rewards(agents, teams, cooperate, expected):
    assert grouping.sides(agents, teams, lambda: cooperate) == expected


@pytest.mark.parametrize(
    ("teams", "message"),
    [
        ("", r"--teams=leader\+hunter,prey"),
        ("leader,prey", "leaves out the agent hunter_0"),
        ("leader+hunter,prey,fox", "'fox' has none"),
    ],
)
def test_sides_that_are_unclear_or_wrong_are_explained(teams, message):
    with pytest.raises(games.GameError, match=message):
        grouping.sides(MANY, teams, lambda: False)


@given(st.lists(st.from_regex(r"[ab]_\d", fullmatch=True), min_size=1, unique=True), st.booleans())
def test_every_agent_is_on_one_side(agents, cooperate):
    found = grouping.sides(agents, "", lambda: cooperate)
    assert sorted(agent for side in found for agent in side) == sorted(agents)


def test_unequal_sides_of_pettingzoo_get_their_own_views_and_mean_rewards():
    from mpe2 import simple_tag_v4

    game, env = games.make("mpe2.simple_tag_v4:parallel_env"), simple_tag_v4.parallel_env()
    assert (game.spec.players, game.spec.agents) == (2, 3)
    env.reset(seed=7)
    with contextlib.closing(game.open([7])) as pool:
        pool.reset()
        while env.agents:
            step = pool.step({"action": np.int32([[[1, 2, 3], [4, 0, 0]]])})
            seen, paid, *_ = env.step(dict(zip(env.agents, [1, 2, 3, 4], strict=True)))
            assert step.reward[0] == pytest.approx([paid["adversary_0"], paid["agent_0"]])
            np.testing.assert_allclose(step.observation["view_0"][0, 0, 2], seen["adversary_2"])
            np.testing.assert_allclose(step.observation["view_1"][0, 1, 0], seen["agent_0"])
    assert (step.terminated & ~step.truncated).all()


@pytest.mark.long
@pytest.mark.parametrize("kind", ["Discrete", "Continuous"])
def test_a_jaxmarl_team_plays_the_librarys_game_to_its_end(kind):
    game = games.make(f"jaxmarl/MPE_simple_spread_v3(max_steps=3, action_type='{kind}')")
    env = jaxmarl_games.library().make("MPE_simple_spread_v3", action_type=kind)
    chosen = np.arange(3) if kind == "Discrete" else np.eye(3, 5, 1, np.float32) / 2
    (state, step), theirs = jax.jit(game.init)(KEY), jax.jit(env.reset)(KEY)[1]
    ours, reference = jax.jit(game.step), jax.jit(env.step)
    while not step.last:
        state, step = ours(state, {"action": chosen[None]}, KEY)
        seen, theirs, paid, *_ = reference(KEY, theirs, dict(zip(env.agents, chosen, strict=True)))
        np.testing.assert_allclose(step.observation["view"][0, 1], seen["agent_1"], atol=1e-5)
        assert step.reward[0] == pytest.approx(np.mean([*paid.values()]), abs=1e-5)
    assert (step.truncated, step.terminated) == (False, True)


@pytest.mark.long
def test_in_smax_the_dead_have_no_choice_and_the_side_left_standing_wins():
    game = games.make("jaxmarl/SMAX(scenario=3m)")
    assert game.solo.spec.observation == game.spec.observation
    (state, step), advance = jax.jit(game.init)(KEY), jax.jit(game.step)
    while not step.last:
        targets = np.asarray(step.legal["action"][0, :, 5:])
        attack = np.where(targets.any(axis=1), 5 + targets.argmax(axis=1), 1)  # or go east
        state, step = advance(state, {"action": np.int32([attack, [4] * 3])}, KEY)
        dead = ~np.asarray(state.unit_alive)
        assert (np.asarray(step.legal["action"]).sum(axis=-1).ravel()[dead] == 1).all()
    assert (step.terminated, step.potential.tolist()) == (True, [1, -1])
    assert step.info.tolist() == [[1], [0]]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("jaxmarl/smax", {}, "Did you mean jaxmarl/SMAX"),
        ("jaxmarl/SMAX(scenario=3z)", {}, "it has .*2s3z"),
        ("CartPole-v1", {"teams": "all"}, "take teams"),
        ("tests.toy_games:Aim", {"bins": 5}, "cannot be cut"),
    ],
)
def test_a_mistake_is_explained(name, options, message):
    with pytest.raises(games.GameError, match=message):
        games.make(name, **options)
