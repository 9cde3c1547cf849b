"""Ice Hockey without RAM: the scripted player, two torsos, and a student on other inputs."""

import contextlib
import dataclasses

import chex
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agents
import games
from experiments import distil, evaluate, evaluation, reinforce, runs
from experiments.flags import parsing
from experiments.runs import agent_files
from experiments.runs.specs import GameSettings
from games.ice_hockey import detector, glimpse, rink, scale
from tests.conftest import cut_atari_short
from tests.experiments.runs import rows

pytestmark = pytest.mark.long

GAME = games.make("ice_hockey", observation="detector")
FIRE, UP, RIGHT, DOWN_LEFT = 1, 2, 3, 9


def seen(puck, time=0):
    """The face-off's skaters, who stand still, and a puck at this pixel."""
    positions = (np.vstack([detector.FACE_OFF[:4], puck]) - scale.MIDDLE) / scale.UNIT
    return np.tile(np.float32([*positions.ravel(), time / scale.GAME_STEPS, 1]), 4)[None]


@pytest.mark.parametrize(
    ("puck", "time", "action"),
    [
        ((70, 105), 2100, FIRE),
        ((70, 105), 2101, RIGHT),
        ((40, 150), 0, DOWN_LEFT),
        ((75, 47), 0, UP),
    ],
)
def test_the_bot_takes_the_nearer_skater_to_the_puck_and_shoots(puck, time, action):
    step = games.TimeStep.of(GAME.spec, seen(puck, time))
    assert GAME.scripted(step)["action"].tolist() == [action]


@given(st.integers(32, 126), st.integers(42, 186), st.integers(1, 2700))
def test_the_rink_features_show_a_pixel_clearly_and_the_clock_not_at_all(column, row, time):
    inputs = [seen((column, row)), seen((column, row), time), seen((column + 1, row))]
    now, later, moved = jax.jit(rink.features)(np.concatenate(inputs))
    np.testing.assert_array_equal(now, later)
    # A code moves by 11/96 a pixel, and by at least half of that where the pixel spans its peak.
    assert np.abs(moved - now).max() > 5.4 / 96 > 1 / scale.UNIT[0]


def test_the_rink_torso_has_the_detectors_measures_and_refuses_another_game():
    for name in ("HISTORY", "UNIT", "STICK"):
        np.testing.assert_array_equal(getattr(rink, name), getattr(scale, name))
    with pytest.raises(ValueError, match="observation=detector"):
        agents.make_network(games.make("catch").spec, agents.Architecture(torso="rink"))


def test_the_empty_rink_is_the_games_and_the_glimpses_find_the_own_skaters():
    with contextlib.closing(games.make("ice_hockey", observation="pixels").open([0])) as pool:
        actions = np.random.default_rng(0).integers(18, size=(300, 1, 1))
        steps = [pool.reset(), *(pool.step({"action": action}) for action in actions)]
    shaded = glimpse.shade(np.stack([step.observation[0, 0] for step in steps]) / np.float32(255))
    assert np.abs(shaded).min(axis=0).max() < 0.02  # each pixel is free at some time
    necks = detector.FACE_OFF[:2, ::-1] * (84 / 210, 84 / 160) - (10, 16)
    above, aside = (necks - jax.jit(glimpse.skaters)(shaded[:1])[0]).T
    assert ((above > 0) & (above < 6) & (np.abs(aside) < 2)).all()  # on the head or the chest


@given(st.integers(9, 25), st.integers(38, 58), st.integers(1, 48), st.integers(1, 48))
def test_glimpses_go_to_the_upper_shape_first_and_not_to_the_puck(upper, lower, left, right):
    shaded = np.zeros((1, 66, 52, 4), np.float32)
    shaded[0, upper : upper + 3, left : left + 2] = 1.5
    shaded[0, lower : lower + 3, right : right + 2] = 2
    shaded[0, 33, 20] = 3
    assert jax.jit(glimpse.skaters)(shaded).tolist() == [[[upper, left], [lower, right]]]


def test_the_glimpses_torso_refuses_another_picture():
    spec = games.make("obtain_diamond", observation="pixels").spec
    with pytest.raises(ValueError, match="Ice Hockey with --observation=pixels"):
        agents.make_network(spec, agents.Architecture(torso="glimpses"))


def test_a_student_learns_its_teachers_action_from_another_observation(
    tmp_path, fails, monkeypatch
):
    cut_atari_short(monkeypatch)
    network = agents.make_network(GAME.spec, agents.Architecture(width=4))
    params = network.init(jax.random.key(0))
    params["policy_action"]["bias"] = 9.0 * (np.arange(18, dtype=np.float32) == RIGHT)
    teacher = agents.Agent.of(GAME.spec, network, params)
    agent_files.save(tmp_path / "teacher", teacher, GameSettings("ice_hockey", "detector"), 0)
    flags = [f"--agent={tmp_path / 'teacher'}", "--total_steps=160", "--num_envs=2", "--width=8"]
    flags += ["--unroll_length=2", "--minibatches=1", "--learning_rate=0.05", "--episodes=1"]
    flags += [f"--workdir={tmp_path / 'run'}", "--clip_seconds=0"]
    assert "game for two" in fails(distil, *flags)
    assert "without --observation" in fails(distil, *flags, "--replay_ratio=1")
    replayed = ["--observation=ram", "--replay_ratio=1", "--replay_capacity=8", "--minibatches=4"]
    summary = distil.run(parsing.parse(distil.Config, [*flags, *replayed]))
    assert summary["updates"] == 160  # without replay, 2 unrolls could not give 4 updates
    student, ram = runs.load_agent(tmp_path / "run"), np.full((1, 128), 100, np.uint8)
    assert student.policy(ram, student.initial_memory(1))[0]["action"][0, RIGHT] > 0.9
    assert summary["student"]["episodes"] == 1

    distil.run(parsing.parse(distil.Config, [*flags, *replayed, "--temperature=0.5"]))
    colder = runs.load_agent(tmp_path / "run").params
    for name, layers in student.params.items():
        factor = 2 if name == "policy_action" else 1
        chex.assert_trees_all_close(colder[name], jax.tree.map(lambda x, k=factor: k * x, layers))
    assert "Atari" in fails(distil, "--agent=leduc_poker", "--observation=ram")


def test_the_shipped_agent_takes_the_lead_from_the_detector(monkeypatch):
    cut_atari_short(monkeypatch, 700)
    summary = evaluate.run(evaluate.Config(agent="ice_hockey_detector", episodes=1))
    assert summary["mean_return"] > 0
    game = games.make("ice_hockey", observation="detector")
    in_python = evaluation.play(game, runs.load_agent("ice_hockey_detector"), episodes=1)
    assert in_python["mean_return"] == summary["mean_return"]


def test_the_shipped_student_takes_the_lead_from_pixels():
    game = dataclasses.replace(games.make("ice_hockey", observation="pixels"), max_steps=700)
    summary = evaluation.play(game, runs.load_agent("ice_hockey_pixels"), episodes=3, seed=0)
    assert summary["mean_return"] > 1


def test_a_time_limit_cuts_the_episodes_of_training_and_is_not_stored(tmp_path, no_reports):
    flags = ["--flagfile=face_off_a2c", "--time_limit=5", "--unroll_length=6", "--num_envs=2"]
    flags += ["--total_steps=30", "--torso=mlp", "--width=4", "--clip_seconds=0"]
    reinforce.run(parsing.parse(reinforce.Config, [*flags, f"--workdir={tmp_path}"]))
    assert (rows(tmp_path)[-1]["steps"], rows(tmp_path)[-1]["episodes"]) == (30, 6)
    assert agent_files.load(tmp_path).settings.make() == GAME
