"""A process that runs one script after another, so that they share its imports and programs."""

import concurrent.futures
import contextlib
import importlib
import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import psutil

from experiments.errors import RunError
from experiments.flags import flagfile, script
from experiments.flags.options import Options
from experiments.flags.script import Summary
from experiments.runs.stopping import Stop


class Worker(contextlib.ExitStack):
    """Its process starts with the first script, on this `share` of the cores."""

    def __init__(self, share: slice, stop: Stop) -> None:
        super().__init__()
        self._share, self._stop = share, stop
        self._child: subprocess.Popen | None = None

    def run(self, config: Options, flags: Path) -> Summary:
        """Runs the script of a config, whose flagfile is `flags`. A failure ends the process."""
        child = self._child = self._child or self._start()
        assert child.stdout
        command = [
            f"experiments.{flagfile.script_of(type(config))}",
            f"--flagfile={flags.absolute()}",
        ]
        print(json.dumps(command), file=child.stdin, flush=True)
        answer = self._reader.submit(child.stdout.readline)
        while not self._stop.requested and not answer.done():
            concurrent.futures.wait([answer], timeout=0.5)
        if not answer.done():
            child.terminate()
        if line := answer.result():
            return json.loads(line)
        status = child.wait()
        self._messages.seek(0)
        reason = "".join(self._messages.read().splitlines()[-1:])
        raise RunError(f"`{' '.join(command)}` ended with {status}. {reason}")

    def _start(self) -> subprocess.Popen:
        self._messages = self.enter_context(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
        self._reader = self.enter_context(concurrent.futures.ThreadPoolExecutor(1))
        pipes: dict = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": self._messages,
        }
        command = [sys.executable, "-m", __name__]
        child = self.enter_context(subprocess.Popen(command, **pipes, text=True))
        self.callback(child.stdin.close)  # type: ignore[union-attr]
        with contextlib.suppress(AttributeError, psutil.Error):  # macOS has no affinity
            allowed = psutil.Process().cpu_affinity()
            psutil.Process(child.pid).cpu_affinity(allowed[self._share] or allowed)
        return child


def _serve() -> None:
    """Answers each command with the script's summary. All else that is printed is a message."""
    commands = queue.Queue[list[str]]()
    threading.Thread(target=_listen, args=[commands], daemon=True).start()
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)
        for module, flags in iter(commands.get, []):
            found = importlib.import_module(module)
            summary = script.attempt(found.Config, found.run, [flags], trusts=True)
            commands.task_done()
            print(json.dumps(summary), file=answers, flush=True)


def _listen(commands: queue.Queue[list[str]]) -> None:
    """The input closes in the middle of a script only if the parent has died, and this dies too."""
    # Python cannot exit while another thread waits on a buffered file.
    with open(0, "rb", buffering=0, closefd=False) as lines:
        for line in lines:
            commands.put(json.loads(line))
    if commands.unfinished_tasks:
        os._exit(1)
    commands.put([])


if __name__ == "__main__":
    _serve()
