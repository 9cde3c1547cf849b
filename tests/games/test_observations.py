"""How the observations of other people's environments reach a network."""

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import games
from games.adapters import gymnasium_games, observations
from tests.games import foreign


def make(name):
    return games.make(f"tests.games.foreign:{name}")


def as_input(array):
    return array / 255 if array.dtype == np.uint8 else array.astype(float)


def first_observation(game):
    return jax.tree.map(lambda x: x[0, 0], games.open_pool(game, 1, 0).reset().observation)


@pytest.mark.parametrize(
    ("kind", "shapes"),
    [
        ("stacked_colour", (40, 48, 12)),
        ("stacked_colour_first", (40, 48, 12)),
        ("stacked_grey", (40, 48, 4)),
        ("twelve_first", (40, 40, 12)),
        ("floats", (40, 48, 3)),
        ("floats_first", (40, 48, 3)),
        ("grey_floats_to_255", (40, 48, 1)),
        ("wide_integers", (40, 48, 3)),
        ("binary", (40, 48, 2)),
        ("multi_binary", (40, 48, 1)),
        ("in_a_tuple", {"0": (40, 48, 3), "1": (3,)}),
        ("in_a_dict", {"arm": {"camera": (40, 48, 3)}}),
        ("codes", (8,)),
        ("cards", (6,)),
    ],
)
def test_each_kind_has_its_shape_and_fills_the_range_from_0_to_1(kind, shapes):
    game = make(f"shows(kind={kind})")
    assert games.check(game, steps=7) == 2
    seen = first_observation(game)
    assert jax.tree.map(np.shape, seen) == shapes
    for part in map(as_input, jax.tree.leaves(seen)):
        assert part.min() == 0
        assert 0.85 < part.max() <= 1


def test_bits_reach_the_network_as_0_and_1():
    given_bits = foreign.pattern(foreign.SPACES["bits"], 0)
    assert {*given_bits} == {0, 1}
    assert as_input(first_observation(make("shows(kind=bits)"))).tolist() == given_bits.tolist()


def test_each_byte_is_scaled_by_its_own_bound():
    space = spaces.Box(0, np.array([1, 4, 255, 0]), dtype=np.uint8)
    assert observations.read(space).observe(space.high).tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize("bound", [np.inf, np.finfo(np.float32).max])
def test_an_image_without_bounds_is_not_scaled(bound):
    reading = observations.read(spaces.Box(0, bound, (3, 9, 9), np.float32))
    assert reading.observe(np.full((3, 9, 9), 5, np.float32)).min() == 5


def test_gymnasiums_frame_stack_puts_the_newest_frame_in_the_last_channels():
    pool = games.open_pool(make("shows(kind=wide_integers,history=4)"), 1, 0)
    pool.reset()
    steps = [pool.step({"action": np.zeros((1, 1), int)}) for _ in range(4)]
    frames = [foreign.pattern(foreign.SPACES["wide_integers"], time) for time in (1, 2, 3, 4)]
    np.testing.assert_array_equal(steps[-1].observation[0, 0], np.concatenate(frames, axis=-1))


@given(
    st.integers(36, 50), st.integers(36, 50), st.integers(1, 18), st.integers(0, 3), st.booleans()
)
def test_every_layout_of_frames_gives_the_same_image(height, width, channels, stack, first):
    rng = np.random.default_rng(0)
    frames = rng.integers(256, size=(stack or 1, height, width, channels), dtype=np.uint8)
    value = np.moveaxis(frames, -1, 1) if first else frames
    value = value if stack else value[0]
    reading = observations.read(foreign.pixels(*value.shape))
    assert not reading.objections
    np.testing.assert_array_equal(reading.observe(value), np.concatenate(list(frames), axis=-1))


def test_an_image_in_another_layout_than_its_space_is_refused():
    with pytest.raises(games.GameError, match=r"\[3, 8, 9\], but its space has \[8, 9, 3\]"):
        observations.read(foreign.pixels(8, 9, 3)).observe(np.zeros((3, 8, 9), np.uint8))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("shows(kind=unclear)", r"uint8\[40, 48, 56\], whose channels could come first or last"),
        ("shows(kind=text)", r"\['mission'\] is a Text.*FilterObservation\(env, \['image'\]\)"),
        ("minigrid", r"\['mission'\] is a Mission.*FilterObservation\(env, \['image'\]\)"),
    ],
)
def test_what_cannot_be_read_is_named(name, message):
    with pytest.raises(games.GameError, match=message):
        games.open_pool(make(name), 1, 0)


def test_the_advice_in_those_messages_works():
    def filtered():
        return gymnasium.wrappers.FilterObservation(foreign.shows("text"), ["image"])

    def reshaped():
        return gymnasium.wrappers.ReshapeObservation(foreign.shows("unclear"), (40, 48, 56, 1))

    assert first_observation(gymnasium_games.adapt(filtered, "a"))["image"].shape == (7, 7, 3)
    assert first_observation(gymnasium_games.adapt(reshaped, "b")).shape == (48, 56, 40)
