"""The flagfiles and agents of release 14b2056 are still there, and the runs that it wrote open."""

import json
import shutil
from pathlib import Path

import pytest

from experiments import evaluate, imitate, matrix_game, reinforce, runs, self_play
from experiments.flags import flagfile, parsing
from experiments.runs import league_files
from tests.experiments.runs import rows

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("no_reports")]
RELEASED = Path(__file__).with_name("released")
NAMES = json.loads((RELEASED / "14b2056.json").read_text())


def test_every_flagfile_and_agent_is_still_shipped():
    assert all(flagfile.read(flagfile.find(name)) for name in NAMES["flagfiles"])
    assert all(runs.load_agent(name).params for name in NAMES["agents"])


def extended(script, name, tmp_path, *argv):
    """In a folder whose name the checkpoints' first library could not read."""
    workdir = shutil.copytree(RELEASED / "14b2056" / name, tmp_path / "Thesis [2026]" / name)
    before = rows(workdir)
    summary = script.run(
        parsing.parse(script.Config, [f"--flagfile={workdir / 'flags.cfg'}", *argv])
    )
    assert rows(workdir)[: len(before)] == before
    return summary, workdir


def test_catch_scores_as_it_did_and_resumes(tmp_path, capsys):
    played = evaluate.run(evaluate.Config(agent=RELEASED / "14b2056/catch", episodes=4000))
    assert played["mean_return"] == pytest.approx(0.45, abs=0.05)
    summary, _ = extended(reinforce, "catch", tmp_path, "--total_steps=61000", "--clip_seconds=0")
    assert "from step 60,128" in capsys.readouterr().err
    assert summary["episodes"] > 10_000


def test_kuhn_has_its_nash_conv_and_resumes_with_its_players(tmp_path, capsys):
    for name in ("kuhn", "kuhn/population"):
        played = evaluate.run(evaluate.Config(agent=RELEASED / "14b2056" / name, episodes=2))
        assert played["nash_conv"] == pytest.approx(0.43224, abs=1e-5)
    summary, workdir = extended(
        self_play, "kuhn", tmp_path, "--total_steps=406000", "--measurements=0"
    )
    assert "from step 405,560" in capsys.readouterr().err
    old, new = map(league_files.load_sampled, (RELEASED / "14b2056/kuhn", workdir))
    assert (len(old.side), summary["finished"]) == (7, True)
    assert new.orders[: len(old.orders)].tolist() == old.orders.tolist()


@pytest.mark.parametrize(("iterations", "nash_conv"), [(10, 0.17812), (14, 0.12845)])
def test_blotto_goes_on_exactly(tmp_path, iterations, nash_conv):
    summary, _ = extended(matrix_game, "blotto", tmp_path, f"--iterations={iterations}")
    assert summary["nash_conv"] == pytest.approx(nash_conv, abs=1e-5)


def test_the_demonstrations_are_imitated_whole(tmp_path):
    config = imitate.Config(
        demonstrations=RELEASED / "14b2056/catch_demos",
        width=8,
        episodes=0,
        clip_seconds=0,
        workdir=tmp_path,
    )
    data = config.select()
    assert sum([*data.training.values(), *data.held_out.values()]) == 180
    assert imitate.run(config)["finished"]
