"""Learning on the Nintendo 64, and matches that are not won on their rewards."""

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import games
from agents.acting import Record
from experiments import benchmark, brute, evaluate
from experiments.evaluation import scores
from experiments.evaluation.brute import History
from experiments.runs.metrics import MetricsLog
from tests.conftest import needs_n64
from tests.experiments.runs import train

pytestmark = [pytest.mark.long, pytest.mark.all_cores]


def test_a_judged_match_goes_to_the_last_potential_whatever_was_paid():
    spec = games.Spec(observation=None, actions={}, players=2, has_winner=True, judged=True)
    reward, potential = np.float32([[[5, 0]], [[-1, 1]]]), np.float32([[[9, -9]], [[-1, 1]]])
    last = np.array([[False], [True]])
    steps = games.TimeStep(None, reward, last, last & False, None, last | True, potential)
    figures = scores.Scoreboard.empty(1, spec).record(Record(steps, ~last, None)).figures(spec)
    assert (figures["mean_return"], figures["loss_rate"]) == (4, 1)
    assert scores.from_seat(np.array([4, 1, -1, 1]), 1, 2).tolist() == [1, 4, 1, -1]


@given(st.lists(st.lists(st.integers(0, 2), min_size=3, max_size=3), min_size=1, max_size=20))
def test_without_chance_the_brute_values_its_best_episode(sequences):
    def rewards(sequence):
        return [hash(tuple(sequence[: t + 1])) % 7 - 3 for t in range(3)]

    root = History()
    for sequence in sequences:
        root.learn([((a,), r) for a, r in zip(sequence, rewards(sequence), strict=True)])
    assert root.value == max(sum(rewards(sequence)) for sequence in sequences)


def test_with_chance_the_brute_takes_means():
    root = History()
    root.learn([((0,), 1), ((0,), 4)])
    root.learn([((0,), 0)])
    root.learn([((1,), 2)])
    assert (root.best(), root.value) == ((0,), 0.5 + 0.5 * 4)


def test_the_brute_cannot_beat_chance(fails):
    summary = brute.run(brute.Config(game="catch", total_steps=600, episodes=500))
    assert summary["mean_return"] == pytest.approx(-0.6, abs=0.15)
    assert "game for one" in fails(brute, "--game=ministar")


@needs_n64
def test_the_brute_replays_its_best_match_against_the_fixed_opponent():
    config = brute.Config(game="n64_fighter_fixed", total_steps=900, exploration=0.05, episodes=2)
    summary = brute.run(config)
    assert summary["training_episodes"] > 1
    assert (
        summary["min_return"] == summary["max_return"] == pytest.approx(summary["expected_return"])
    )


@needs_n64
def test_training_outlives_a_killed_emulator(tmp_path, monkeypatch, capsys):
    record, before = MetricsLog.append, {*psutil.Process().children()}

    def kill_one(log, row):
        if row["updates"] == 12:
            ({*psutil.Process().children()} - before).pop().kill()
        record(log, row)

    monkeypatch.setattr(MetricsLog, "append", kill_one)
    summary = train(tmp_path, "--game=n64_fighter", "--total_steps=150", "--clip_seconds=1")
    assert (summary["finished"], summary["episodes"]) == (True, 1)
    assert capsys.readouterr().err.count("An emulator crashed") == 1
    assert {*psutil.Process().children()} <= before


@needs_n64
def test_the_shipped_agent_beats_the_built_in_opponent():
    config = evaluate.Config(game="n64_fighter_2p", agents=("n64_fighter", "scripted"), episodes=4)
    assert evaluate.run(config)["win_rates"][0][1] >= 0.75


@needs_n64
def test_the_benchmark_runs_all_three_peers():
    summary = benchmark.run(benchmark.Config(only="n64", rounds=1, length=0.005))
    assert summary["ratio"] == pytest.approx(summary["ours"] / summary["theirs"])
    assert [*summary["each"]] == ["retro_env", "bare_core", "two_workers"]
