"""`imitate.py`, fine-tuning from it, and the study of both."""

import json
import shutil
import sys

import jax
import numpy as np
import pytest

from experiments import demonstrate, evaluate, imitate, imitation_study, reinforce
from experiments.flags import parsing
from experiments.runs import agent_files
from experiments.runs.metrics import MetricsLog
from experiments.runs.specs import GameSettings
from tests.experiments.runs import rows, weights

TINY = ["--width=16", "--batch_size=16", "--unroll_length=2", "--clip_seconds=0", "--episodes=0"]
RECALL = "--game=tests.toy_games:Recall"


def run(script, workdir, *argv):
    return script.run(parsing.parse(script.Config, [*map(str, argv), f"--workdir={workdir}"]))


def params(folder):
    return agent_files.load(folder).agent.params


@pytest.fixture(scope="module")
def recall(tmp_path_factory):
    """Random play, whose wins are perfect play."""
    run(demonstrate, folder := tmp_path_factory.mktemp("recall"), RECALL, "--demonstrator=random")
    return [*TINY, f"--demonstrations={folder}", "--lstm=8", "--learning_rate=0.03", RECALL]


@pytest.mark.long
def test_imitating_the_wins_takes_memory_across_unrolls(tmp_path, recall):
    flags = [*recall, "--outcome=win", "--unroll_length=3", "--epochs=40", "--episodes=64"]
    summary = run(imitate, tmp_path, *flags, "--held_out=0.3")
    assert summary["win_rate"] > 0.9
    # Two of the three actions in an episode do not matter, and cannot be predicted.
    assert 0.5 < summary["accuracy"]["action"] < 0.85
    assert summary["held_out_loss"] == pytest.approx(2 / 3 * np.log(2), abs=0.12)
    assert summary["filtered_episodes"] + summary["training_episodes"] < 100
    assert summary == json.loads((tmp_path / "summary.json").read_text())


@pytest.mark.long
def test_a_stopped_run_ends_as_if_undisturbed(tmp_path, recall, monkeypatch, fails):
    flags = [
        *recall,
        "--unroll_length=3",
        "--epochs=2",
        "--checkpoint_seconds=0",
        "--batch_size=16",
    ]
    run(imitate, tmp_path / "whole", *flags, "--checkpoint_seconds=99")
    record = MetricsLog.append

    def stop(log, row):
        record(log, row)
        if row["steps"] > 70:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(MetricsLog, "append", stop)
        with pytest.raises(KeyboardInterrupt):
            run(imitate, tmp_path / "parts", *flags)
    run(imitate, tmp_path / "parts", *flags, "--checkpoint_seconds=99")
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole")

    smaller = shutil.copytree(
        parsing.parse(imitate.Config, flags).demonstrations[0], tmp_path / "d"
    )
    (smaller / "episodes" / "000000.npz").unlink()
    moved = [f"--demonstrations={smaller}", f"--workdir={tmp_path / 'parts'}"]
    assert "other demonstrations" in fails(imitate, *flags, *moved)


def test_a_set_cannot_make_code_run(tmp_path, recall, monkeypatch, fails):
    folder = shutil.copytree(
        parsing.parse(imitate.Config, recall).demonstrations[0], tmp_path / "d"
    )
    (tmp_path / "planted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    path = folder / "demonstrations.json"
    path.write_text(path.read_text().replace("tests.toy_games:Recall", "planted:f"))
    flags = [*recall, "--unroll_length=3", "--game=", f"--demonstrations={folder}", "--episodes=2"]
    assert "mean_return" not in run(imitate, tmp_path / "run", *flags, "--total_steps=1")
    study = [f"--demonstrations={folder}", "--imitations=diamond_imitate"]
    assert "add --game=planted:f" in fails(imitation_study, *study)
    assert "planted" not in sys.modules


@pytest.mark.long
def test_the_budget_counts_frames(tmp_path):
    flags = ["--game=tests.toy_games:Counter", "--max_repeat=9", "--previous_action", "--width=8"]
    flags += ["--num_envs=4", "--unroll_length=8", "--total_steps=200", "--clip_seconds=0"]
    summary = run(reinforce, tmp_path, *flags)
    assert 0 <= summary["steps"] - 3 * summary["episodes"] <= 2 * 4
    played = evaluate.run(evaluate.Config(agent=tmp_path, game=flags[0][7:], episodes=8))
    assert played["mean_return"] == 3 > played["steps"] / 8


@pytest.mark.long
def test_a_new_critic_warms_up_beside_a_policy_that_stands_still(tmp_path, fails):
    flags = ["--algorithm=impala", "--num_envs=4", "--clip_seconds=0", "--log_steps=1"]
    run(reinforce, tmp_path / "a", *flags, "--width=8", "--total_steps=1")
    flags += [f"--init_from={tmp_path / 'a'}", "--critic_warmup_steps=100", "--synchronous"]
    assert "--critic=separate" in fails(reinforce, *flags, f"--workdir={tmp_path / 'b'}")

    def move(total_steps):
        run(reinforce, tmp_path / "b", *flags, "--critic=separate", f"--total_steps={total_steps}")
        gaps = jax.tree.map(np.subtract, params(tmp_path / "b")["actor"], params(tmp_path / "a"))
        return max(np.abs(gap).max() for gap in jax.tree.leaves(gaps))

    assert move(100) == 0
    assert np.abs(params(tmp_path / "b")["critic"]["value"]["bias"]) > 0
    # A fresh Adam's first step is as long as the learning rate.
    steps = rows(tmp_path / "b")[-1]["steps"]
    assert move(steps + 1) == pytest.approx(rows(tmp_path / "b")[-1]["learning_rate"], rel=0.02)
    assert ["policy_loss" in row for row in rows(tmp_path / "b")[-2:]] == [False, True]


def test_only_the_critic_takes_longer_steps():
    ones = {part: {"bias": np.ones(1, np.float32)} for part in ("actor", "critic")}
    optimiser = reinforce.Config(critic_step_scale=3).optimiser()
    steps, _ = optimiser.update(ones, optimiser.init(ones))
    assert np.ravel(jax.tree.leaves(steps)) == pytest.approx([-1, -3], rel=1e-3)


@pytest.mark.parametrize(
    ("variant", "given", "expected"),
    [("diamond_both", None, 30_000), ("diamond_both", 7, 7), ("diamond_replay", 7, 0)],
)
def test_a_study_scales_a_warm_up_unless_it_has_its_own(variant, given, expected):
    config = imitation_study.Config(total_steps=799_000, critic_warmup_steps=given)
    settings, start = GameSettings("obtain_diamond"), imitate.Config()
    [(_, run)] = imitation_study._variants(config, variant, settings, start)
    assert run.critic_warmup_steps == expected
