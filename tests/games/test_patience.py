"""Time limits count only the time in which the process could have been answered."""

import itertools
import queue
import time

import pytest

from games.outside import patience


class Slow:
    """Answers after some waits. The first outlasts the whole limit, as under Ctrl-Z."""

    def __init__(self, waits):
        self.waits, self.waited = waits, []

    def get(self, timeout):
        time.sleep(0 if self.waited else 0.02)
        self.waited.append(timeout)
        if len(self.waited) <= self.waits:
            raise queue.Empty
        return "answer"


def test_a_suspension_does_not_use_up_the_limit():
    assert patience.get(Slow(2), 0.01) == "answer"


def test_silence_ends_at_the_limit_unless_there_is_progress():
    with pytest.raises(queue.Empty):
        patience.get(silent := Slow(100), 0.01)
    assert sum(silent.waited) == pytest.approx(0.01)
    assert patience.get(Slow(100), 0.01, itertools.count().__next__) == "answer"
