"""Real processes that are killed, interrupted or run out of room."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from experiments.runs import checkpoints, stopping
from tests.experiments.runs import TINY, rows, train, weights

pytestmark = [pytest.mark.long, pytest.mark.all_cores]

FLAGS = ["--synchronous", "--lstm=4", "--algorithm=q_learning", "--target_period=3"]
FLAGS += ["--epsilon_steps=200", "--learning_rate_decay=0.9"]

# Runs the script, and does `action` at the fourth call of `owner.name` that meets the condition.
SABOTAGE = """
import os, resource, signal, time
from experiments import reinforce, training
from experiments.runs import checkpoints, files, metrics, stopping
original, calls = {owner}.{name}, []
def wrapper(*args, **kwargs):
    if {condition}:
        calls.append(args)
        if len(calls) == 4:
            {action}
    return original(*args, **kwargs)
{owner}.{name} = wrapper
reinforce.main()
"""
KILL = "os.kill(os.getpid(), signal.SIGKILL)"


def sabotaged(workdir, target, action, condition="True", flags=()):
    owner, _, name = target.rpartition(".")
    code = SABOTAGE.format(owner=owner, name=name, condition=condition, action=action)
    command = [sys.executable, "-c", code, *TINY, *FLAGS, *flags, f"--workdir={workdir}"]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("undisturbed")
    train(workdir, *FLAGS)
    return rows(workdir), weights(workdir)


def resumed(workdir, capsys):
    """Equal weights need the parameters, optimiser, keys, games and schedules all restored."""
    train(workdir, *FLAGS)
    assert "Resuming" in capsys.readouterr().err
    return rows(workdir), weights(workdir)


@pytest.mark.parametrize(
    ("target", "condition", "action"),
    [
        ("files.write_json", "args[0].name == 'checkpoint.json'", KILL),
        ("files.sync", "'safetensors' in args[0].name", KILL),
        (
            "metrics.MetricsLog.append",
            "True",
            f"args[0]._path.open('ab', 0).write(b'{{\"st'); {KILL}",
        ),
    ],
    ids=["mid-checkpoint", "mid-agent", "mid-row"],
)
def test_a_killed_run_ends_as_if_undisturbed(
    tmp_path, undisturbed, capsys, target, condition, action
):
    assert sabotaged(tmp_path, target, action, condition).returncode == -9
    assert resumed(tmp_path, capsys) == undisturbed


TWICE = "signal.raise_signal(signal.SIGTERM); signal.raise_signal(signal.SIGTERM)"
HANG = (
    "stopping.GRACE_SECONDS = stopping._ECHO_SECONDS = 0.1; signal.raise_signal(2); time.sleep(999)"
)


@pytest.mark.parametrize(
    ("target", "action", "row"),
    [("metrics.MetricsLog.append", TWICE, 3), ("training.Reinforce._several", HANG, 2)],
    ids=["sigterm-twice", "ctrl-c-in-a-step-that-hangs"],
)
def test_a_stopped_run_saves_its_last_reported_step(
    tmp_path, undisturbed, capsys, target, action, row
):
    result = sabotaged(tmp_path, target, action, flags=["--checkpoint_seconds=1e6"])
    assert result.returncode == 130
    assert "Saved step" in result.stderr
    assert "Traceback" not in result.stderr
    assert (
        checkpoints.steps(tmp_path / "checkpoints")[-1]
        == undisturbed[0][row]["steps"]
        == rows(tmp_path)[-1]["steps"]
    )
    assert resumed(tmp_path, capsys) == undisturbed


def test_only_a_later_signal_hurries_and_never_a_save(monkeypatch):
    with stopping.Stop(patient=True) as stop:
        with stop.interruptible():
            signal.raise_signal(signal.SIGTERM)
            signal.raise_signal(signal.SIGTERM)
        monkeypatch.setattr(stopping, "_ECHO_SECONDS", -1)
        signal.raise_signal(signal.SIGTERM)
        assert stop.requested
        with pytest.raises(KeyboardInterrupt), stop.interruptible():
            signal.raise_signal(signal.SIGTERM)


def test_an_interrupt_that_numpy_turns_into_its_own_error_still_stops_cleanly(monkeypatch):
    def convert():
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            raise ValueError("setting an array element with a sequence.") from None

    monkeypatch.setattr(stopping, "_ECHO_SECONDS", -1)
    with stopping.Stop(patient=True) as stop:
        with pytest.raises(ZeroDivisionError), stop.interruptible():
            _ = 1 / 0
        signal.raise_signal(signal.SIGTERM)
        with pytest.raises(KeyboardInterrupt), stop.interruptible():
            convert()


def test_a_checkpoint_that_finds_no_room_is_explained(tmp_path, undisturbed, capsys):
    no_room = "resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
    result = sabotaged(tmp_path, "checkpoints.save", no_room)
    assert result.returncode == 1
    assert "Cannot write to" in result.stderr
    assert "Traceback" not in result.stderr
    assert resumed(tmp_path, capsys) == undisturbed


# Fills the process with maps, as many earlier runs would have, and counts the loaded programs.
CROWDED = """
import mmap, pathlib, jax, jax.extend
from experiments.runs import process
add, loaded = jax.jit(lambda x: x + 1), jax.extend.backend.get_backend().live_executables
for filler in (0, {limit} // 2):
    add(1)
    maps = [mmap.mmap(-1, 1) for _ in range(filler)]
    process.cache_compilations()
    print(len(loaded()))
print(add(1))
"""


def test_a_run_unloads_old_programs_only_when_memory_maps_run_short():
    limit = Path("/proc/sys/vm/max_map_count")
    if not limit.exists() or int(limit.read_text()) > 2**20:
        pytest.skip("this system has no limit on memory maps within reach")
    command = [sys.executable, "-c", CROWDED.format(limit=int(limit.read_text()))]
    on_cpu = os.environ | {"JAX_PLATFORMS": "cpu"}
    assert subprocess.check_output(command, env=on_cpu, timeout=900).split() == [b"1", b"0", b"2"]
