"""Virtual devices in one real process, and two real processes on loopback."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from experiments import imitate, reinforce, self_play
from experiments.flags import parsing
from experiments.runs import checkpoints, league_files
from tests.experiments.runs import rows

pytestmark = [pytest.mark.long, pytest.mark.all_cores]

SMALL = ["--width=8", "--clip_seconds=0", "--checkpoint_seconds=0"]
PLAY = [*SMALL, "--num_envs=8", "--unroll_length=4", "--minibatches=2"]
LEAGUE = [*PLAY, "--method=fsp", "--pairings=2", "--period=20", "--round_iterations=2"]
LEAGUE += ["--evaluation_share=2", "--evaluation_games=4"]
DEMOS = Path(__file__).with_name("format_1") / "catch_demos"
OWN = ["--torso=tests.own_parts:Tanh(size=8)", "--algorithm=tests.own_parts:Anchored"]
JOBS = {
    # Its minibatches of 2 do not divide over 4 devices.
    "ppo": (reinforce, [*PLAY, "--total_steps=80", "--lstm=4", "--minibatches=4", *OWN]),
    "imitation": (
        imitate,
        [*SMALL, f"--demonstrations={DEMOS}", "--batch_size=4", "--episodes=0", "--held_out=0"],
    ),
    "seeds": (reinforce, [*PLAY, "--total_steps=80", "--seeds=2", "--algorithm=a2c"]),
    "league": (self_play, [*LEAGUE, "--game=tests.toy_games:HighCard", "--total_steps=400", *OWN]),
    "emulators": (reinforce, [*PLAY, "--game=tests.toy_games:Counter", "--total_steps=80"]),
    "emulator_league": (self_play, [*LEAGUE, "--game=tests.toy_games:Tug", "--total_steps=150"]),
}

# Runs jobs, and notes what this process saw of each. It dies in one whose folder says so.
PROGRAM = """
import importlib, json, os, signal, sys
import jax
from agents.learner import is_traced
from experiments.runs import files
from experiments.training import Reinforce, SelfPlay, outputs
from experiments.reports import page
from tests.toy_games import Counter

page.write = lambda *_: None
seen = {"writes": 0, "seeds": [], "compiled": []}
jax.monitoring.register_event_duration_secs_listener(
    lambda event, _, fun_name="", **__: "backend" in event and seen["compiled"].append(fun_name)
)
def spy(owner, name, note):
    original = getattr(owner, name)
    setattr(owner, name, lambda *args, **kw: (note(*args, **kw), original(*args, **kw))[1])
def record(self, state, notes, summary):
    host = jax.process_index()
    if self.folder.path.name == f"kill_{host}" and notes["steps"] > 200 * host:
        os.kill(os.getpid(), signal.SIGKILL)
    if hasattr(state, "league"):
        seen["games"] = state.league.table.counts().tolist()
def summing(compiled):
    def note(*arguments):
        if "sums_gradients" not in seen and not is_traced(arguments):
            seen["sums_gradients"] = "all-reduce" in compiled.lower(*arguments).compile().as_text()
        return compiled(*arguments)
    return note
for trainer in (Reinforce, SelfPlay) if len(sys.argv) == 2 else ():  # on one host
    trainer._program.func = lambda self, make=trainer._program.func: summing(make(self))
spy(outputs.Outputs, "save", record)
spy(files, "write", lambda *_: seen.update(writes=seen["writes"] + 1))
spy(Counter, "reset", lambda _, seed=None, options=None: seed is None or seen["seeds"].append(seed))
for script, flags in json.loads(sys.argv[1]):
    importlib.import_module(script).main(flags + sys.argv[2:])
    print("seen", json.dumps(seen), flush=True)
    seen = {"writes": 0, "seeds": [], "compiled": []}
"""


def start(folder, jobs, devices, *more, hash_seed=1):
    """`jobs` has each folder's job."""
    plan = [
        (JOBS[job][0].__name__, [*JOBS[job][1], f"--workdir={folder / name}"])
        for name, job in jobs.items()
    ]
    return subprocess.Popen(
        [sys.executable, "-c", PROGRAM, json.dumps(plan), *more],
        env=os.environ
        | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
        | {"PYTHONHASHSEED": str(hash_seed)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, jobs):
    """Its exit code, its messages, and what it saw of each job that ended."""
    try:
        output, messages = process.communicate(timeout=900)
    finally:
        process.kill()
    seen = [json.loads(line[5:]) for line in output.splitlines() if line.startswith("seen ")]
    return process.returncode, messages, dict(zip(jobs, seen, strict=False))


def on_two_hosts(folder, jobs):
    with socket.create_server(("127.0.0.1", 0)) as server:
        flags = [f"--coordinator=127.0.0.1:{server.getsockname()[1]}", "--num_processes=2"]
    # With these hash seeds the hosts order their sets differently, which must not matter.
    both = [
        start(folder, jobs, 1, *flags, f"--process_id={i}", hash_seed=1 + 3 * i) for i in (0, 1)
    ]
    try:
        return [finish(process, jobs) for process in both]
    finally:
        both[1].kill()


def run(job, workdir, *more):
    script, flags = JOBS[job]
    return script.run(parsing.parse(script.Config, [*flags, f"--workdir={workdir}", *more]))


def assert_same_run(ours, theirs):
    for row, expected in zip(rows(ours), rows(theirs), strict=True):
        assert row.pop("by_seed", None) == expected.pop("by_seed", None)
        assert row == pytest.approx(expected, rel=1e-3, abs=1e-5)
    for path in [theirs / "agent/params.safetensors", *theirs.glob("players/*/params*")]:
        found = safetensors.numpy.load_file(ours / path.relative_to(theirs))
        for name, expected in safetensors.numpy.load_file(path).items():
            np.testing.assert_allclose(found[name], expected, atol=2e-5)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    for job in ("ppo", "imitation", "seeds", "league"):
        run(job, folder / job)
    return folder


@pytest.fixture(scope="module")
def four_devices(tmp_path_factory):
    folder, jobs = tmp_path_factory.mktemp("four"), {"ppo": "ppo", "league": "league"}
    code, messages, seen = finish(start(folder, jobs, 4), jobs)
    assert code == 0, messages
    return folder, seen


@pytest.fixture(scope="module")
def two_hosts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    jobs = {job: job for job in JOBS if job != "ppo"} | {"kill_1": "league"}
    first, second = on_two_hosts(folder, jobs)
    assert len(first[2]) == len(second[2]) == len(jobs) - 1, first[1] + second[1]
    return folder, first, second


@pytest.mark.parametrize("job", ["ppo", "league"])
def test_four_devices_learn_what_one_does(alone, four_devices, job):
    folder, seen = four_devices
    assert seen[job]["sums_gradients"]
    assert seen[job]["compiled"].count("jit(several)" if job == "ppo" else "jit(round)") == 1
    assert_same_run(folder / job, alone / job)


@pytest.mark.parametrize("job", ["imitation", "seeds", "league"])
def test_two_hosts_learn_what_one_does(alone, two_hosts, job):
    assert_same_run(two_hosts[0] / job, alone / job)


@pytest.mark.parametrize("job", ["league", "emulator_league"])
def test_both_hosts_hold_the_same_league_and_one_writes_it(two_hosts, job):
    folder, (*_, first), (*_, second) = two_hosts
    assert first[job]["games"] == second[job]["games"]
    assert np.sum(first[job]["games"]) > 0
    assert len(league_files.load_sampled(folder / job).side) > 2
    assert second[job]["writes"] == 0 < first[job]["writes"]


def test_each_host_runs_its_own_emulators_and_all_their_episodes_count(two_hosts):
    folder, *both = two_hosts
    first, second = ({*seen["emulators"]["seeds"]} for *_, seen in both)
    assert len(first - second) == len(second - first) == 4
    assert len(first & second) == 1  # each has a first look at the game, with the same seed
    last = rows(folder / "emulators")[-1]
    assert (last["steps"], last["episodes"]) == (96, 32)


@pytest.mark.parametrize("job", ["emulators", "emulator_league"])
def test_a_run_of_two_hosts_is_extended_on_one_device(two_hosts, job, capsys):
    changed = ["--resume_anyway"] * (job == "emulators")  # the hosts' game had a spy in it
    assert run(job, two_hosts[0] / job, "--total_steps=250", *changed)["steps"] >= 250
    assert "Resuming" in capsys.readouterr().err


def test_when_a_host_is_killed_the_other_says_so_and_the_run_resumes(alone, two_hosts, capsys):
    folder, (code, messages, _), (killed, *_) = two_hosts
    assert (code, killed) == (1, -9)
    assert "Error: Lost contact with another host" in messages
    assert "Traceback" not in messages
    assert 0 < checkpoints.steps(folder / "kill_1" / "checkpoints")[-1] < 400
    run("league", folder / "kill_1")
    assert "Resuming" in capsys.readouterr().err
    assert_same_run(folder / "kill_1", alone / "league")


def test_when_the_coordinator_is_killed_the_other_host_ends_too(tmp_path):
    (killed, *_), (code, messages, _) = on_two_hosts(tmp_path, {"kill_0": "imitation"})
    assert killed == -9
    assert code not in (0, -9)
    # JAX may notice first, and then ends the process with a message of its own.
    assert "Lost contact" in messages or "Terminating process" in messages


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--process_id=1"], "need a --coordinator"),
        (["--coordinator=localhost"], "ADDRESS:PORT"),
        (["--coordinator=localhost:1", "--num_processes=2", "--process_id=2"], "below that"),
    ],
)
def test_a_mistake_in_joining_is_explained(fails, argv, message):
    assert message in fails(reinforce, *argv)
