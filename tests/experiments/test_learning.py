"""Whole runs that have to learn. With the sign of a loss flipped, none would."""

import pytest

from experiments import evaluate, reinforce

SMALL = {"width": 64, "unroll_length": 8, "learning_rate": 3e-3, "clip_seconds": 0}

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("no_reports")]


def score(workdir, game, **flags):
    reinforce.run(reinforce.Config(workdir=workdir, game=game, **SMALL | flags))
    return evaluate.run(evaluate.Config(agent=workdir, game=game, episodes=256))["mean_return"]


@pytest.mark.parametrize(
    "flags",
    [
        {"algorithm": "a2c", "synchronous": True, "dtype": "bfloat16"},
        {"algorithm": "impala", "upgo_weight": 1.0, "replay_ratio": 1, "replay_capacity": 256},
        {"algorithm": "q_learning"},
        {"algorithm": "q_learning", "target_period": 10, "replay_ratio": 1},
    ],
    ids=str,
)
def test_each_algorithm_learns_catch(tmp_path, flags):
    """PPO learns it in `test_trainers.py`."""
    assert score(tmp_path, "catch", total_steps=100_000, **flags) > 0.8  # random play: −0.6


def test_only_a_network_with_memory_learns_to_recall(tmp_path):
    assert score(tmp_path / "lstm", "tests.toy_games:Recall", total_steps=8_000, lstm=16) > 0.9
    assert score(tmp_path / "plain", "tests.toy_games:Recall", total_steps=20_000) < 0.3


@pytest.mark.parametrize("flags", [{}, {"algorithm": "q_learning", "epsilon_steps": 5000}], ids=str)
def test_several_heads_are_learnt_under_a_legal_mask(tmp_path, flags):
    assert score(tmp_path, "tests.toy_games:Lock", total_steps=10_000, **flags) > 0.95


def test_self_play_in_both_seats_beats_random(tmp_path):
    assert score(tmp_path, "tests.toy_games:HighCard", total_steps=10_000) > 1.8  # at best 2
    mirror = evaluate.Config(agent=tmp_path, opponent=tmp_path, game="tests.toy_games:HighCard")
    summary = evaluate.run(mirror)
    assert summary["draw_rate"] > 0.9
    assert summary["win_rate"] < 0.1


@pytest.mark.parametrize("algorithm", ["ppo", "a2c"])
def test_the_defaults_learn_a_gymnasium_game(tmp_path, algorithm, no_reports):
    flags = {"game": "CartPole-v1", "total_steps": 60_000, "clip_seconds": 0}
    reinforce.run(reinforce.Config(workdir=tmp_path, algorithm=algorithm, **flags))
    summary = evaluate.run(evaluate.Config(agent=tmp_path, episodes=16))
    assert summary["mean_return"] > 60  # random play: 22
    assert "win_rate" not in summary
