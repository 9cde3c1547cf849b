"""The torso for obtain_diamond's symbols."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agents
import games
from games import wrappers
from games.diamond import compass

LEFT, RIGHT, UP, DOWN = range(4)
COMPASS = agents.Architecture(torso="compass", width=4)
_survey = jax.jit(compass.survey)


def survey(view):
    """By direction, region and kind of tile."""
    return np.asarray(_survey(view[None])).reshape(4, 5, 21)


@given(st.integers(0, 6), st.integers(0, 8), st.integers(0, 20))
def test_a_lone_tile_is_nearer_by_an_eighth_for_each_step(row, column, kind):
    view = np.zeros(compass.VIEW, bool)
    view[row, column, kind] = True
    found, offset = survey(view), np.array([row - 3, column - 4])
    assert not np.delete(found, kind, axis=-1).any()
    for side, move in zip(found[..., kind], compass.MOVES, strict=True):
        steps = np.abs(offset - move).sum()
        assert side[0] == (steps == 0)
        assert side[1] == (offset == 2 * move).all()
        assert side[4] == pytest.approx((offset @ move > 0) * (1 - steps / 8), abs=0.006)


@given(st.integers(0, 2**32 - 1))
def test_a_mirrored_view_swaps_two_directions_and_changes_nothing_else(seed):
    view = np.random.default_rng(seed).random(compass.VIEW) < 0.1
    found = survey(view)
    np.testing.assert_allclose(survey(view[:, ::-1]), found[[RIGHT, LEFT, UP, DOWN]], atol=1e-5)
    np.testing.assert_allclose(survey(view[::-1]), found[[LEFT, RIGHT, DOWN, UP]], atol=1e-5)


def test_it_also_reads_the_previous_action():
    spec = wrappers.spec_with_previous(games.make("obtain_diamond").spec)
    params = jax.eval_shape(agents.make_network(spec, COMPASS).init, jax.random.key(0))
    assert params["Compass_0"]["Dense_0"]["kernel"].shape == (12 + 6 + 17, 2)


@pytest.mark.parametrize(("name", "seen"), [("catch", ""), ("obtain_diamond", "pixels")])
def test_it_refuses_another_observation(name, seen):
    spec = games.make(name, **{"observation": seen} if seen else {}).spec
    with pytest.raises(ValueError, match="observation=symbolic"):
        agents.make_network(spec, COMPASS)
