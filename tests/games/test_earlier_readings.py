"""Agents of release 14b2056 get the inputs that they were trained on."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import games
from experiments.runs import agent_files, specs
from experiments.runs.migrations import readings
from games import conformance
from games.adapters import inspection, observations
from tests.games import foreign
from tests.games.readings import checksum

STORED = json.loads(Path(__file__).with_name("readings_14b2056.json").read_text())


def make(name):
    return games.make(f"tests.games.foreign:{name}")


@pytest.mark.parametrize("stored", STORED, ids=lambda stored: stored["name"])
def test_a_stored_spec_brings_back_the_same_bytes(stored):
    spec = specs.spec_from_json(stored["spec"])
    game = agent_files.game_for(make(stored["name"]), spec)
    assert (game.spec.observation, game.spec.actions) == (spec.observation, spec.actions)
    assert checksum(game) == stored["checksum"]
    inspection.inspect(game, "resumed")


@pytest.mark.parametrize("stored", [each for each in STORED if "Masked" in each["name"]])
def test_masks_are_honoured_in_the_earlier_reading(stored):
    game = agent_files.game_for(make(stored["name"]), specs.spec_from_json(stored["spec"]))
    pool, rng = games.open_pool(game, 2, 0), np.random.default_rng(0)
    step = pool.reset()
    for _ in range(30):
        step = pool.step(conformance.random_action(step, rng))
        assert not step.reward.any()


@pytest.mark.parametrize("name", ["shows(kind=bits)", "shows(kind=vector)", "Masked", "Pair"])
def test_a_new_agent_keeps_the_new_reading(name):
    game = make(name)
    assert agent_files.game_for(game, specs.spec_from_json(specs.spec_to_json(game.spec))) is game


boxes = st.builds(
    lambda shape, high, dtype: foreign.pixels(*shape, high=high, dtype=dtype),
    st.lists(st.sampled_from([1, 3, 4, 5, 12]), max_size=4),
    st.sampled_from([1, 9, 255]),
    st.sampled_from([np.uint8, np.uint8, np.int32, np.float32]),
)
any_space = st.recursive(
    boxes | st.just(spaces.Discrete(3)) | st.just(spaces.MultiBinary([5, 6])),
    lambda part: st.builds(spaces.Tuple, st.tuples(part, part)) | st.builds(spaces.Dict, x=part),
    max_leaves=3,
)


@settings(max_examples=300)
@given(any_space)
def test_readings_with_the_same_spec_give_the_same_values(space):
    new, old = observations.read(space), readings.read(space)
    value = foreign.pattern(space, 1)
    seen = new.observe(value)
    assert jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), seen) == new.shapes
    if new.shapes == old.shapes:
        jax.tree.map(np.testing.assert_array_equal, seen, old.observe(value))
