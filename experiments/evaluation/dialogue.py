"""Exchanges lines with another program, within a time limit."""

import collections
import contextlib
import queue
import shlex
import subprocess
import threading
from collections.abc import Callable
from typing import Any

import psutil

from experiments.errors import UserError
from games.outside import patience


class Dialogue:
    """A running program. Its errors name it, and quote its last lines on standard error."""

    def __init__(self, name: str, command: str) -> None:
        self.name, self._last_words = name, collections.deque[str](maxlen=3)
        pipes: dict = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        try:
            arguments = shlex.split(command) or [""]
            self._process = psutil.Popen(arguments, text=True, errors="replace", **pipes)
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot start {command!r}: {error}. Is it on the PATH?") from None
        self._listener = _started(lambda: self._last_words.extend(self._process.stderr))

    def within[T](self, seconds: float, talk: Callable[[], T]) -> T:
        """What `talk` returns. The limit is on all of it, however much the program says."""
        outcomes = queue.SimpleQueue[Any]()

        def run() -> None:
            try:
                outcomes.put(talk())
            except Exception as error:
                outcomes.put(error)

        _started(run)
        try:
            outcome = patience.get(outcomes, seconds)
        except queue.Empty:
            outcome = self.error(f"gave no answer in {seconds:g} seconds")
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def send(self, line: str) -> None:
        with contextlib.suppress(OSError):  # the next read will say that it has ended
            print(line, file=self._process.stdin, flush=True)

    def line(self) -> str:
        """The next one, with single spaces between its words."""
        if line := self._process.stdout.readline(1_000_000):
            return " ".join(line.split())
        self._listener.join(1)
        with contextlib.suppress(psutil.TimeoutExpired):
            raise self.error(f"ended with the exit code {self._process.wait(1):d}")
        raise self.error("closed its output")

    def expect(self, *starts: str) -> str:
        """The next line with one of these starts."""
        return next(line for line in iter(self.line, None) if line.startswith(starts))

    def error(self, what: str) -> UserError:
        words = " ".join("".join(self._last_words.copy()).split())[-300:]
        return UserError(f"{self.name} {what}." + f" Its last words were: {words}" * bool(words))

    def close(self) -> None:
        """Also ends the programs that it has started, as a wrapper script does."""
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [self._process, *self._process.children(recursive=True)]
            _started(lambda: self.send("quit"))
            for process in psutil.wait_procs(family, 1)[1]:
                process.kill()
        self._process.wait()


def _started(work: Callable[[], object]) -> threading.Thread:
    (thread := threading.Thread(target=work, daemon=True)).start()
    return thread
