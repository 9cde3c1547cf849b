"""A time limit on other people's code that survives Ctrl-Z."""

import contextlib
import queue
from collections.abc import Callable

_WAITS = 20


def get[T](
    answers: queue.SimpleQueue[T], seconds: float, progress: Callable[[], object] = lambda: None
) -> T:
    """The next answer, or `queue.Empty` once `progress` has stood still for so many seconds.

    Time is counted in short waits, so a process that is suspended loses only one of them.
    """
    waits, seen = 0, progress()
    while waits < _WAITS:
        with contextlib.suppress(queue.Empty):
            return answers.get(timeout=seconds / _WAITS)
        before, seen = seen, progress()
        waits = waits + 1 if seen == before else 0
    raise queue.Empty
