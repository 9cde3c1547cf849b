"""The registry, the Atari protocol and the Gymnasium adapter."""

import contextlib
import sys

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import games
from games import atari
from games.adapters import actions, observations

pytestmark = pytest.mark.all_cores


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("ice_hocky", {}, "Did you mean ice_hockey?"),
        ("IceHocky-v5", {}, "Did you mean IceHockey-v5?"),
        ("cartpole-v1", {}, "Did you mean CartPole-v1?"),
        ("ice_hockey", {"observation": "detecter"}, "Did you mean detector?"),
        ("pong", {"observation": "detector"}, "It is one of pixels, ram"),
        ("catch", {"sticky_actions": 0.25}, "Atari games for one can take"),
        ("catch", {"time_limit": 5}, "Only ice_hockey and Atari games for one"),
        ("ministar", {"teamsize": 3}, "Did you mean team_size?"),
        ("pong", {"time_limit": -1}, "at least 0"),
        ("pong", {"time_limit": 2**40}, "at most 27000"),
        ("no.such.module:f", {}, "Cannot import 'no.such.module'"),
        ("tests.toy_games:Recal", {}, "Did you mean Recall?"),
        ("tests.toy_games:not_a_game", {}, "returned a int"),
        ("tests.toy_games:vector", {}, "factory .* failed"),
    ],
)
def test_a_wrong_game_is_explained(name, options, message):
    with pytest.raises(games.GameError, match=message):
        games.make(name, **options)


def test_every_atari_game_is_found_by_each_spelling():
    assert len(atari.names()) > 100
    for name in atari.names():
        assert games.make(f"{name}-v5").name == games.make(name.lower()).name == name


def test_a_factory_is_found_in_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "my_own_game.py").write_text("from games.catch.game import Catch as make")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [path for path in sys.path if path])
    assert games.make("my_own_game:make").spec.actions == {"action": 3}


def test_neighbouring_seeds_share_no_stream():
    class Recorder:
        spec = None

        def open(self, seeds):
            return seeds

    first, second = (games.open_pool(Recorder(), 64, seed) for seed in (0, 1))
    assert len({*first, *second}) == 128


def test_each_emulator_follows_its_own_seed():
    def memories(seeds):
        game = games.make("ice_hockey", observation="ram", sticky_actions=0.25)
        with contextlib.closing(game.open(seeds)) as pool:
            pool.reset()
            for t in range(60):
                step = pool.step({"action": np.full((len(seeds), 1), t % 18)})
            return step.observation

    a, b = memories([5, 900]), memories([900, 6, 5])
    np.testing.assert_array_equal(a, b[[2, 0]])
    assert not np.array_equal(a[0], a[1])


leaves = st.one_of(
    st.builds(spaces.Discrete, st.integers(1, 5), start=st.integers(-3, 3)),
    st.builds(spaces.MultiBinary, st.integers(1, 3)),
    st.just(spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[0, 1], [-2, 0]])),
    st.builds(
        spaces.Box, st.sampled_from([-2.0, -0.3]), st.sampled_from([0.1, 0.7]), st.just((2,))
    ),
    st.builds(spaces.Box, st.just(0), st.sampled_from([3, 255]), st.just((2,)), st.just(np.uint8)),
)
any_space = st.recursive(
    leaves,
    lambda part: (
        st.builds(spaces.Tuple, st.tuples(part, part))
        | st.builds(spaces.Dict, st.fixed_dictionaries({"x": part, "y": part}))
    ),
    max_leaves=4,
)


@given(any_space, st.sampled_from([0, 2, 11]), st.data())
def test_every_choice_decodes_to_an_action_of_the_space(space, bins, data):
    code = actions.action_code(space, bins)
    choice = {head: data.draw(st.integers(0, size - 1)) for head, size in code.heads.items()}
    for each in (choice, {head: size - 1 for head, size in code.heads.items()}):
        numbers = {head: np.full(code.heads[head], each[head] - 0.5) for head in code.bounds}
        assert space.contains(code.decode(each | numbers))


def test_an_action_in_bins_reaches_both_bounds_and_the_middle():
    code = actions.action_code(spaces.Box(-2, 2, (1,)), 11)
    assert [code.decode({"action_0": index})[0] for index in (0, 5, 10)] == [-2, 0, 2]


@pytest.mark.parametrize(
    ("shape", "expected"), [((40, 50), (40, 50, 1)), ((3, 40, 50), (40, 50, 3)), ((9, 8, 3),) * 2]
)
def test_images_get_their_channels_last(shape, expected):
    space = spaces.Box(0, 255, shape, np.uint8)
    assert observations.read(space).observe(space.sample()).shape == expected


def test_spaces_without_a_fixed_form_are_refused():
    with pytest.raises(games.GameError, match="bounded"):
        actions.action_code(spaces.Box(-np.inf, np.inf, (1,)), 11)
    with pytest.raises(games.GameError, match="fixed size"):
        observations.read(spaces.Sequence(spaces.Discrete(2)))


def test_an_action_mask_becomes_the_legal_actions():
    legal = games.open_pool(games.make("Taxi-v4"), 4, 0).reset().legal["action"]
    assert legal.any(axis=-1).all()
    assert not legal[..., 5].any()  # nobody is aboard to drop off
