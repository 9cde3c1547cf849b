"""The look at a user's game before training, and the faults that adapters name at any time."""

import dataclasses
import time

import jax.numpy as jnp
import numpy as np
import pytest

import games
from games import registry, wrappers
from games.adapters import gymnasium_games, inspection
from tests import toy_games
from tests.games import foreign


def inspect(name):
    name = f"tests.games.foreign:{name}"
    return inspection.inspect(games.make(name), name)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Flawed(flaw=nan_reward)", "at step 3 of an episode: the reward is NaN"),
        ("Flawed(flaw=two_rewards)", r"step 3 .* one number, not \[1, 2\]"),
        ("Flawed(flaw=infinite_observation)", r"step 3 .* observation\['clock'\] is infinite"),
        ("Flawed(flaw=long_observation)", "step 3 .* has 2 numbers, but its space has 1"),
        ("Flawed(flaw=lost_part)", "step 3 .* does not fit its space: KeyError"),
        ("Flawed(flaw=stuck)", "step 3 .* no legal action"),
        ("Flawed(flaw=indices)", r"step 0 .* info\['action_mask'\] cannot be read"),
        ("Flawed(flaw=crash)", r"ZeroDivisionError: the cartridge fell out \(.*foreign.py"),
        ("FlawedPair(flaw=nan_reward)", "step 3 .* the reward is NaN"),
        ("FlawedPair(flaw=stuck)", "step 3 .* no legal action"),
        ("FlawedPair(flaw=four_values)", "4 values. That is the old Gym API"),
        ("Flawed(flaw=four_values)", "4 values. That is the old Gym API"),
        ("limited_four_values", "4 values. That is the old Gym API"),
        ("Flawed(flaw=no_info)", "no info. That is the old Gym API"),
        ("Unseedable", "'seed'. That is the old Gym API"),
        ("OldGym", "old Gym API.*shimmy.GymV21CompatibilityV0"),
    ],
)
def test_a_fault_is_named_with_its_game(name, message):
    with pytest.raises(games.GameError, match=message) as caught:
        inspect(name)
    assert str(caught.value).count(f"tests.games.foreign:{name}") == 1


def test_a_fault_that_comes_later_than_the_inspection_is_named_too(monkeypatch):
    monkeypatch.setenv("FAULT", "nan")
    game = games.make("tests.toy_games:Faulty")
    inspection.inspect(game, "Faulty")
    pool, action = games.open_pool(game, 2, 0), {"action": np.zeros((2, 1), int)}
    pool.reset()
    with pytest.raises(
        games.GameError, match=r"Faulty, at step 2 of an episode: the reward is NaN"
    ):
        [pool.step(action) for _ in range(60)]


def changed(base, spec=None, **fields):
    """A JAX game with these fields in every step but the first."""

    class Changed(base):
        def step(self, state, action, key):
            state, step = super().step(state, action, key)
            return state, step._replace(**fields)

    Changed.spec = dataclasses.replace(base.spec, **(spec or {}))
    return Changed()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reward": jnp.array([0, np.nan])}, "mine, at step 1 of an episode: the reward is NaN"),
        ({"legal": {"action": jnp.eye(2, 3, 2, bool)}}, "mine, at step 1 .* seat 1 has no legal"),
        ({"spec": {"actions": {"action": 0}}}, "mine: The head 'action' has 0 choices"),
        ({"spec": {"actions": {}}}, "mine: The actions need one head or more"),
        ({"spec": {"observation": toy_games.vector(5)}}, "mine: .* observation should be"),
    ],
)
def test_a_fault_of_a_jax_game_is_named(change, message):
    with pytest.raises(games.GameError, match=message):
        inspection.inspect(changed(toy_games.HighCard, **change), "mine")


@pytest.mark.parametrize(
    ("fields", "zero_sum"),
    [
        ({}, True),
        ({"reward": jnp.ones(2)}, False),
        ({"reward": jnp.array([1.0, 0]), "terminated": jnp.array(False)}, False),
        ({"reward": jnp.array([0.3, -0.1 - 0.2]), "terminated": jnp.array(False)}, True),
    ],
)
def test_a_sum_that_is_not_zero_is_noticed(fields, zero_sum):
    assert inspection.inspect(changed(toy_games.HighCard, **fields), "mine").zero_sum == zero_sum


def test_only_the_totals_of_an_episode_have_to_cancel():
    class Ante(toy_games.HighCard):
        def step(self, time, action, key):
            later, step = super().step(time, action, key)
            return later, step._replace(reward=step.reward + jnp.where(time == 2, 2, -1))

    assert inspection.inspect(Ante(), "ante").zero_sum


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        (
            "shows(kind=stacked_colour)",
            ["image of 40×48 with 12 channels", "frames become channels"],
        ),
        ("shows(kind=bits)", ["vector of 8 numbers.", "read as 0 and 1", "every choice was legal"]),
        ("Masked(sizes=(3,4),place=method)", ["action_1 has 4 choices", "from action_masks()"]),
        ("Pair", ["north and south", "observation['action_mask']", "some choices were illegal"]),
    ],
)
def test_the_notes_say_how_the_game_was_understood(name, phrases):
    notes = " ".join(inspect(name).notes)
    assert [phrase for phrase in phrases if phrase not in notes] == []


def test_the_notes_point_out_faint_bytes_and_a_mask_under_another_name():
    class Grid(foreign.Shows):
        def step(self, action):
            return np.full(8, 10, np.uint8), 0.0, False, False, {"avail_actions": [1, 0, 1]}

        def reset(self, *, seed=None, options=None):
            return np.zeros(8, np.uint8), {}

    game = gymnasium_games.adapt(lambda: Grid(foreign.pixels(8)), "grid")
    notes = " ".join(inspection.inspect(game, "grid").notes)
    assert "none of its values was above 10" in notes
    assert "No action mask is read from info['avail_actions']" in notes


def test_an_endless_game_that_ignores_its_seed_is_played_briefly_and_closed(monkeypatch):
    class Endless(toy_games.Counter):
        limit, steps, pause, running = -1, 0, 0.0, 0

        def __init__(self):
            Endless.running += 1

        def step(self, action):
            Endless.steps += 1
            time.sleep(self.pause)
            self.identity = time.monotonic() % 1
            return super().step(action)

        def close(self):
            Endless.running -= 1

    game = wrappers.wrap(gymnasium_games.adapt(Endless, "endless"), 8)
    inspection.inspect(game, "endless")
    assert (Endless.steps, Endless.running) == (32, 0)
    monkeypatch.setattr(inspection, "SECONDS", 0.05)
    Endless.steps, Endless.pause = 0, 0.03
    inspection.inspect(game, "endless")
    assert 1 <= Endless.steps <= 2


def test_foreign_names():
    own = ["catch", "kuhn_poker", "Pong-v5", "ALE/Pong-v5", "ice_hockey_2p", "C:/a.toml", "minerl"]
    others = ["CartPole-v1", "pettingzoo/classic/rps_v2", "mine:make", "mine:make(size=3)"]
    assert list(filter(registry.is_foreign, own + others)) == others
