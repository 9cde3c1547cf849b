"""The stopwatch of the benchmarks."""

import functools
import time
from collections.abc import Callable
from typing import Any

import jax

type Timer = Callable[[], float]
"""Does some work, and returns its speed."""


def per_second(work: Callable[[], Any]) -> float:
    """The speed of `work`, which returns how much it has done."""
    start = time.perf_counter()
    return float(work()) / (time.perf_counter() - start)


def compiled(call: Callable[[], Any], steps: int, repeats: int = 1) -> Timer:
    """For a jitted `call` of so many steps. It is called once now, which compiles it."""

    def work() -> int:
        for _ in range(repeats):
            jax.block_until_ready(call())
        return repeats * steps

    jax.block_until_ready(call())
    return functools.partial(per_second, work)
