"""Starts a second of new processes, so that a ratio above 1 is faster here too."""

import re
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
        return 1 / seconds_until_moved((*_SCRIPT, *flags))


def seconds_until_moved(arguments: tuple[str, ...]) -> float:
    """Runs Python until a bar shows a speed. A bar ends no line, so its bytes are read at once."""
    start, shown = time.perf_counter(), b""
    with subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE, bufsize=0) as run:
        while run.stderr and (more := run.stderr.read(4096)):
            if re.search(rb"\d(k?step/s|s/step)", shown := shown + more):
                run.kill()
                return time.perf_counter() - start
    raise RuntimeError(f"It ended before it showed any progress:\n{shown.decode(errors='replace')}")


def _seconds(arguments: tuple[str, ...], expected: str) -> float:
    start = time.perf_counter()
    run = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
    seconds, said = time.perf_counter() - start, run.stdout + run.stderr
    if expected not in said or "Traceback" in said:
        raise RuntimeError(f"`python {' '.join(arguments)}` gave the wrong answer:\n{said}")
    return seconds
