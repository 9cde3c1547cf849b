"""What a run leaves, how it resumes, and how it stops."""

import dataclasses
import errno
import json
import shutil
import sys

import filelock
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from experiments import reinforce, runs
from experiments.flags import folders, parsing
from experiments.runs import checkpoints, files
from tests.experiments.runs import TINY, contents, report_of, rows, train, weights

pytestmark = [pytest.mark.long, pytest.mark.all_cores]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("finished")
    train(workdir, "--clip_seconds=2")
    return workdir


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def test_a_run_leaves_its_files_and_prints_its_summary_last(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)  # a relative path, which orbax refuses
    reinforce.main([*TINY, "--clip_seconds=2"])
    captured, folder = capsys.readouterr(), tmp_path / "runs" / "catch-ppo-0"
    summary = json.loads(captured.out.splitlines()[-1])
    assert summary == json.loads((folder / "summary.json").read_text())
    assert {"steps", "steps_per_second", "mean_return", "win_rate"} <= set(summary)
    assert 300 <= summary["steps"] < 332
    assert "100%" in captured.err
    assert len(checkpoints.steps(folder / "checkpoints")) == 2
    page = report_of(folder)
    assert "data:video/mp4" in page
    assert "Is it getting better?" in page
    assert "://" not in page


def test_the_stored_flags_rerun_it(finished, tmp_path):
    reinforce.main([f"--flagfile={finished / 'flags.cfg'}", f"--workdir={tmp_path}"])
    assert (rows(tmp_path), weights(tmp_path)) == (rows(finished), weights(finished))


def test_a_synchronous_emulator_run_is_reproducible_from_its_seed(tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        train(
            tmp_path / name,
            "--game=ice_hockey",
            "--algorithm=a2c",
            "--synchronous",
            f"--seed={seed}",
        )
    assert rows(tmp_path / "a") == rows(tmp_path / "b")
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tmp_path / "c")


def test_a_finished_run_is_left_as_it_is(run, finished):
    assert train(run)["steps"] == rows(finished)[-1]["steps"]
    assert (rows(run), weights(run)) == (rows(finished), weights(finished))


def test_a_larger_total_extends_the_run(run, finished):
    summary = train(run, "--total_steps=600", "--epochs=3", "--checkpoint_seconds=9")
    assert rows(run)[: len(rows(finished))] == rows(finished)
    assert [row["updates"] for row in rows(run)] == list(range(12, summary["updates"] + 1, 12))
    assert summary["steps"] >= 600


@pytest.mark.parametrize("flag", ["--seed=1", "--total_steps=200", "--algorithm=a2c", "--width=9"])
def test_contradicting_flags_are_named_and_change_nothing(run, fails, flag):
    before = contents(run)
    message = fails(reinforce, *TINY, f"--workdir={run}", flag)
    assert f"{flag.replace('=', ' is ')} but was" in message
    assert contents(run) == before


def test_a_folder_in_use_is_refused(run, fails):
    with filelock.FileLock(run / ".lock"):
        assert "Another process" in fails(reinforce, *TINY, f"--workdir={run}")


def test_other_peoples_files_are_not_overwritten(tmp_path, fails):
    (tmp_path / "summary.json").write_text("mine")
    assert "not a run folder" in fails(reinforce, *TINY, f"--workdir={tmp_path}")
    assert "is a file" in fails(reinforce, *TINY, f"--workdir={tmp_path / 'summary.json'}")
    assert contents(tmp_path) == {tmp_path / "summary.json": b"mine"}


def test_a_later_format_is_refused(run, fails):
    files.write_json(run / "run.json", {"format": 2, "script": "reinforce"})
    assert "upgrade" in fails(reinforce, *TINY, f"--workdir={run}")


@pytest.mark.parametrize(
    ("fault", "message"),
    [("nan", "the reward is NaN"), ("crash", "An actor crashed: ZeroDivisionError: the cartridge")],
)
def test_a_fault_stops_the_run_and_it_resumes_once_mended(
    tmp_path, fails, monkeypatch, fault, message
):
    argv = ["--game=tests.toy_games:Faulty"]
    monkeypatch.setenv("FAULT", fault)
    assert message in fails(reinforce, *TINY, f"--workdir={tmp_path}", *argv)
    before = rows(tmp_path)
    assert checkpoints.steps(tmp_path / "checkpoints")[-1] == before[-1]["steps"] > 100
    monkeypatch.delenv("FAULT")
    summary = train(tmp_path, *argv)
    assert rows(tmp_path)[: len(before)] == before
    # No score spills over a time limit, or over the restart.
    assert (summary["finished"], summary["min_return"], summary["max_return"]) == (True, 3, 3)


@pytest.mark.parametrize("name", ["_METADATA", "checkpoint.json", "metrics.jsonl"])
def test_a_full_disk_leaves_the_last_checkpoint(run, fails, monkeypatch, name):
    def sync(path):
        if name in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(run / "checkpoints")
    with monkeypatch.context() as patch:
        patch.setattr(files, "sync", sync)
        assert "No space left" in fails(reinforce, *TINY, f"--workdir={run}", "--total_steps=400")
    assert contents(run / "checkpoints") == before
    assert not list(run.rglob("*.partial"))
    assert train(run, "--total_steps=400")["finished"]


@pytest.mark.parametrize("name", ["Thesis [2026]", "a\\b {*?} #%41", "two\nlines, caf\udce9"])
def test_any_folder_can_hold_a_run(tmp_path, capfd, name):
    train(folder := tmp_path / name / "run", "--total_steps=40")
    reinforce.main([f"--flagfile={folder / 'flags.cfg'}", "--total_steps=80"])
    assert "Resuming" in capfd.readouterr().err
    assert runs.load_metrics(folder)["steps"][-1] >= 80
    assert runs.load_agent(folder).architecture.width == 8


def test_without_its_checkpoints_a_run_keeps_its_agent(run, fails):
    shutil.rmtree(run / "checkpoints")
    before = contents(run)
    assert f"--init_from={run}" in fails(reinforce, *TINY, f"--workdir={run}")
    assert contents(run) == before


def test_a_copys_flags_extend_the_copy(run, finished):
    before = contents(finished)
    reinforce.main([f"--flagfile={run / 'flags.cfg'}", "--total_steps=400", "--clip_seconds=0"])
    assert rows(run)[-1]["steps"] >= 400
    assert contents(finished) == before


@pytest.mark.parametrize("name", ["params.safetensors", "agent.json"])
def test_a_damaged_agent_is_made_again_from_the_checkpoint(run, name):
    before = contents(run / "agent")
    (run / "agent" / name).write_bytes(before[run / "agent" / name][:50])
    train(run, "--clip_seconds=2")
    assert contents(run / "agent")[run / "agent" / name] == before[run / "agent" / name]


def test_an_extension_that_fails_at_its_start_changes_nothing(run, fails, monkeypatch):
    monkeypatch.setattr("agents.acting.Actor.play", lambda *_: 1 / 0)
    before = contents(run)
    assert "ZeroDivisionError" in fails(reinforce, *TINY, f"--workdir={run}", "--total_steps=900")
    assert [path.name for path, x in contents(run).items() if before.get(path) != x] == [
        "report.html"
    ]
    assert "The run finished at step" in report_of(run)  # under the name of this copy


def test_a_reward_of_nan_is_named_with_its_game_and_steps(tmp_path, fails):
    message = fails(
        reinforce,
        *TINY,
        "--game=tests.toy_games:Souring",
        "--num_envs=1",
        "--minibatches=1",
        "--unroll_length=200",
        "--total_steps=900",
        f"--workdir={tmp_path}",
    )
    assert (
        "A reward of tests.toy_games:Souring became NaN or infinite between steps 400 and 600"
        in message
    )


def test_a_run_keeps_the_weight_of_upgo_that_it_began_with(run):
    flags = (run / "flags.cfg").read_text()
    (run / "flags.cfg").write_text(flags.replace("=ppo", "=alphastar"))
    config = parsing.parse(reinforce.Config, [f"--flagfile={run / 'flags.cfg'}"])
    resumed, _ = folders.prepare(dataclasses.replace(config, upgo_weight=None), "reinforce", "", "")
    assert resumed.upgo_weight == 0


def test_init_from_starts_at_the_agent_and_resumes_without_it(run, tmp_path, fails):
    argv = [f"--init_from={run}", "--learning_rate=0", "--algorithm=impala"]
    assert "--lstm contradicts" in fails(reinforce, *TINY, *argv, "--lstm=4")
    assert "does not fit" in fails(reinforce, *TINY, *argv, "--game=CartPole-v1")
    train(tmp_path / "next", *argv)
    assert weights(tmp_path / "next") == weights(run)
    shutil.rmtree(run)
    assert train(tmp_path / "next", *argv, "--total_steps=400")["finished"]


def test_tensorboard_gets_the_metrics(tmp_path):
    train(tmp_path, "--tensorboard")
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("loss")
    assert [event.step for event in events] == [row["steps"] for row in rows(tmp_path)]
    assert events[-1].value == pytest.approx(rows(tmp_path)[-1]["loss"])


def test_a_missing_extra_gives_its_install_command(tmp_path, fails, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard.summary.writer.event_file_writer", None)
    assert ".[tensorboard]" in fails(reinforce, *TINY, f"--workdir={tmp_path}", "--tensorboard")
