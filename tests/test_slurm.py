"""The example job for Slurm, with stand-ins for Slurm's programs and for the trainer."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

JOB = Path(__file__).parents[1] / "docs" / "slurm.sbatch"

PROGRAMS = {
    # Like the real one, this srun kills its task if it gets SIGTERM itself.
    "srun": """
        while [[ $1 = --* ]]; do shift; done
        trap 'kill -KILL $!; exit 137' TERM
        "$@" &
        wait $!
    """,
    "scancel": '[ "$*" = "--signal=TERM 42" ] && kill -TERM "$(cat trainer.pid)"',
    "scontrol": 'echo "scontrol $*"',
    # The trainer exits with the status that the test writes to it, so the test decides when.
    ".venv/bin/python": """
        trap 'echo saving' TERM
        echo $$ >trainer.pid
        echo training
        for _ in {1..400}; do [ -s status ] && break; sleep 0.05; done
        echo stopped
        exit "$(cat status)"
    """,
}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Slurm runs on Linux")


class Job:
    """The running batch script, whose trainer goes on until `finish`."""

    def __init__(self, folder):
        for name, code in PROGRAMS.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(f"#!/bin/bash\n{code}\n")
            (folder / name).chmod(0o755)
        self.folder = folder
        variables = {"PATH": f"{folder}:{os.environ['PATH']}", "SLURM_JOB_ID": "42"}
        self.shell = subprocess.Popen(
            ["bash", JOB], cwd=folder, env=variables, stdout=subprocess.PIPE, text=True
        )
        assert self.shell.stdout.readline() == "training\n"

    def warn(self):
        """Sends the signal that the script asks for, and waits until it reaches the trainer."""
        name = re.search(r"(?m)^#SBATCH --signal=B:(\w+)@\d+$", JOB.read_text())[1]
        self.shell.send_signal(signal.Signals[f"SIG{name}"])
        assert self.shell.stdout.readline() == "saving\n"

    def cancel(self):
        """Sends SIGTERM to the script and to the trainer, as `scancel` does."""
        self.shell.terminate()
        os.kill(int((self.folder / "trainer.pid").read_text()), signal.SIGTERM)
        assert self.shell.stdout.readline() == "saving\n"

    def finish(self, status):
        """Lets the trainer exit. Returns the script's status and the rest of the output."""
        (self.folder / "status").write_text(f"{status}\n")
        output, _ = self.shell.communicate(timeout=30)
        return self.shell.returncode, output.splitlines()


def test_at_the_time_limit_the_job_waits_for_the_save_and_then_requeues(tmp_path):
    job = Job(tmp_path)
    job.warn()
    with pytest.raises(subprocess.TimeoutExpired):
        job.shell.wait(0.3)
    assert job.finish(130) == (0, ["stopped", "scontrol requeue 42"])
    assert "\n#SBATCH --requeue\n" in JOB.read_text()


@pytest.mark.parametrize(
    ("events", "status"),
    [
        pytest.param([], 0, id="finished"),
        pytest.param([], 1, id="failed"),
        pytest.param([], 130, id="interrupted"),
        pytest.param([Job.cancel], 130, id="cancelled"),
        pytest.param([Job.warn], 0, id="finished after the warning"),
        pytest.param([Job.warn], 1, id="failed to save"),
        pytest.param([Job.warn, Job.cancel], 130, id="cancelled while saving"),
    ],
)
def test_any_other_end_gives_the_trainers_status_and_no_requeue(tmp_path, events, status):
    job = Job(tmp_path)
    for event in events:
        event(job)
    assert job.finish(status) == (status, ["stopped"])
