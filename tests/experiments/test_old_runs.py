"""Run folders that an earlier release wrote still open, play and resume."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

from agents.networks.seating import take
from experiments import (
    demonstrate,
    evaluate,
    imitate,
    matrix_game,
    reinforce,
    report,
    runs,
    self_play,
    training,
)
from experiments.data import load_demonstrations
from experiments.data.demonstrations import store
from experiments.flags import leagues, parsing
from experiments.runs.folder import RunFolder
from tests.experiments.runs import rows

pytestmark = pytest.mark.long

STORED = Path(__file__).with_name("format_1")


@pytest.mark.parametrize(
    ("script", "name", "longer"),
    [
        (reinforce, "catch", "--total_steps=200"),
        (matrix_game, "disc", "--iterations=5"),
        (self_play, "high_card", "--total_steps=200"),
        (imitate, "catch_imitation", "--epochs=8"),
        (reinforce, "target_network", "--total_steps=80"),
        (reinforce, "teacher", "--total_steps=80"),
        (self_play, "teacher_league", "--total_steps=80"),
    ],
)
def test_an_old_run_is_reported_and_extended(tmp_path, monkeypatch, capsys, script, name, longer):
    monkeypatch.chdir(STORED)  # where the imitation's flags find their demonstrations
    workdir = shutil.copytree(STORED / name, tmp_path / name)
    before, summary = rows(workdir), json.loads((workdir / "summary.json").read_text())
    assert report.run(report.Config(workdir=workdir))["runs"] == {name: summary}

    flags = [f"--flagfile={workdir / 'flags.cfg'}", f"--workdir={workdir}", longer]
    script.run(parsing.parse(script.Config, flags, trusts=True))
    assert "Resuming" in capsys.readouterr().err
    assert rows(workdir)[: len(before)] == before
    assert len(rows(workdir)) > len(before)


def test_each_seat_of_an_old_league_gets_its_own_teacher(tmp_path):
    workdir = shutil.copytree(STORED / "teacher_league", tmp_path / "run")
    config = parsing.parse(
        self_play.Config, [f"--flagfile={workdir / 'flags.cfg'}", "--game=tests.toy_games:Tug"]
    )
    trainer, _ = leagues.make_trainer(config.resolved(), workdir)
    state = training.run(
        trainer, trainer.init(jax.random.key(0)), 1, workdir=RunFolder(workdir, "self_play")
    )
    for side in (0, 1):
        learner = take(state.learners, side)
        first = runs.load_agent(workdir / "players" / str(2 + side))
        jax.tree.map(np.testing.assert_array_equal, learner.reference[0].params, first.params)


def test_an_old_agent_plays():
    assert evaluate.run(evaluate.Config(agent=STORED / "catch", episodes=4))["steps"] == 24


def test_an_old_set_of_demonstrations_is_read_whole_and_extended(tmp_path):
    folder = shutil.copytree(STORED / "catch_demos", tmp_path / "set")
    data = load_demonstrations(folder, min_rating=1200, outcome="win", held_out=0)
    episodes = [store.read(path, data.description.spec)[number] for path, number in data.training]
    assert [(each.action["step_multiplier"] + 1).sum() for each in episodes] == [6, 6, 6]
    flags = [f"--flagfile={folder / 'flags.cfg'}", f"--workdir={folder}", "--episodes=4"]
    assert demonstrate.run(parsing.parse(demonstrate.Config, flags))["episodes"] == 4
