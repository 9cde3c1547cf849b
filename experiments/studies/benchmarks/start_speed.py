"""Starts a second of new processes, so that a ratio above 1 is faster here too."""

import subprocess
import sys
import tempfile
import time

_IMPORT_JAX = ("-c", "import jax")
_SCRIPT = ("-m", "experiments.self_play")
MISTAKES = {
    "help": ("--help",),
    "wrong_flag": ("--total_stepz=1",),
    "wrong_path": ("--game=connect_four", "--init_from=no/such/run"),
}


def import_jax(allowance: float = 0.0) -> float:
    """With so many seconds added."""
    return 1 / (_seconds(_IMPORT_JAX, "") + allowance)


def answer(flags: tuple[str, ...]) -> float:
    """Of `self_play.py`, on flags with which it does not train. A wrong answer is an error."""
    expected = "no/such/run" if flags == MISTAKES["wrong_path"] else "--total_steps"
    return 1 / _seconds((*_SCRIPT, *flags), expected)


def first_progress(seed: int) -> float:
    """Until the bar of a MiniStar league has moved."""
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["--flagfile=ministar_quick", f"--workdir={scratch}", f"--seed={seed}"]
        start, shown = time.perf_counter(), ""
        command = [sys.executable, *_SCRIPT, *flags]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
            for line in run.stderr or ():
                if "step/s" in line and "?step/s" not in line:
                    run.kill()
                    return 1 / (time.perf_counter() - start)
                shown += line
    raise RuntimeError(f"self_play.py ended before it showed any progress:\n{shown}")


def _seconds(arguments: tuple[str, ...], expected: str) -> float:
    start = time.perf_counter()
    run = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
    seconds, said = time.perf_counter() - start, run.stdout + run.stderr
    if expected not in said or "Traceback" in said:
        raise RuntimeError(f"`python {' '.join(arguments)}` gave the wrong answer:\n{said}")
    return seconds
