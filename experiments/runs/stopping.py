"""Turns Ctrl-C and SIGTERM into a request to stop, so that a run has time to save."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any, Self

GRACE_SECONDS = 5.0
"""After so long, work that has not heeded the request is interrupted."""

_ECHO_SECONDS = 2.0
"""`uv run` and Slurm pass on a signal that the process has had already. Such a copy is ignored."""


class Stop(contextlib.ExitStack):
    """The handler takes no lock, and interrupts nothing outside an `interruptible` block.

    Args:
        patient: Whether to wait beyond `GRACE_SECONDS`, until a later signal hurries it.
    """

    def __init__(self, patient: bool = False) -> None:
        super().__init__()
        self.requested = self._interruptible = False
        self._patient, self._since = patient or not hasattr(signal, "SIGALRM"), 0.0  # Windows

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self.callback(signal.signal, number, signal.signal(number, self._handle))
        return self

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        """For work that can be dropped. A `KeyboardInterrupt` may end it."""
        try:
            self._interruptible = True
            yield
        except Exception:
            if self._interruptible:
                raise
            raise KeyboardInterrupt from None  # which a library has turned into an error of its own
        finally:
            self._interruptible = False

    def _handle(self, *_: Any) -> None:
        if not self.requested:
            self.requested, self._since = True, time.monotonic()
            if not self._patient:
                before = signal.signal(signal.SIGALRM, self._handle)
                self.callback(signal.signal, signal.SIGALRM, before)
                self.callback(signal.setitimer, signal.ITIMER_REAL, 0)
                signal.setitimer(signal.ITIMER_REAL, GRACE_SECONDS)
        elif self._interruptible and time.monotonic() - self._since > _ECHO_SECONDS:
            self._interruptible = False
            raise KeyboardInterrupt
