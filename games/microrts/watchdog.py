"""Runs other people's Java on a thread that can be left behind."""

import queue
import threading
from collections.abc import Callable
from typing import Any

from games.microrts.engine import Engine
from games.outside import patience

_PARTING_SECONDS = 5


class Watchdog:
    """Java cannot kill a thread. One that hangs is interrupted, and dies with the process."""

    def __init__(self, engine: Engine, seconds: float) -> None:
        self._engine, self._seconds, self._worker = engine, seconds, list[_Worker]()
        self._meals = 0

    def feed(self) -> None:
        """A long job calls this whenever it makes progress."""
        self._meals += 1

    def run[T](self, job: Callable[[], T]) -> T:
        """Gives what the job returns or raises, or `TimeoutError` if it stops making progress."""
        self._worker = self._worker or [_Worker(self._engine)]
        self._worker[0].jobs.put(job)
        try:
            result, error = patience.get(
                self._worker[0].results, self._seconds, lambda: self._meals
            )
        except queue.Empty:
            self._worker[0].in_java.interrupt()
            self.close()
            raise TimeoutError(f"it thought for more than {self._seconds:g} s") from None
        if error:
            raise error
        return result

    def close(self) -> None:
        """Waits a little for the thread. One that leaves Java while Python exits would abort it."""
        while self._worker:
            (worker := self._worker.pop()).jobs.put(None)
            worker.join(min(self._seconds, _PARTING_SECONDS))


class _Worker(threading.Thread):
    """An executor's thread would not do, since Python waits for those at its exit."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(daemon=True)
        self._threads = engine.java("java.lang.Thread")
        self.jobs, self.results = queue.SimpleQueue[Any](), queue.SimpleQueue[Any]()
        self.start()
        self.in_java = self.results.get()

    def run(self) -> None:
        self.results.put(self._threads.currentThread())
        while job := self.jobs.get():
            try:
                self.results.put((job(), None))
            except Exception as error:
                self.results.put((None, error))
        self._threads.detach()
