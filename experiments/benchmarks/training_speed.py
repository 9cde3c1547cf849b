"""Agent steps per second of our training, and of the emulators alone. Warm-up is left out."""

import contextlib
import dataclasses
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from experiments import reinforce
from experiments.runs import metrics
from games import atari

WARM_UP = 2
"""Iterations that are not timed, because they compile."""


def ours(config: reinforce.Config, iterations: int) -> float:
    """A real run, with its run folder, metrics and checkpoints."""
    assert config.unroll_length, "the flagfile sets it"
    batch = config.num_envs * config.unroll_length
    return of_run(reinforce.run, dataclasses.replace(config, log_steps=1), batch, iterations)


def of_run(run: Callable[[Any], object], config: Any, batch: int, iterations: int) -> float:
    """Of a script that logs a row of metrics for each `batch` of steps."""
    with tempfile.TemporaryDirectory() as scratch:
        # In its last iteration, an asynchronous run has play in hand that it never learns from.
        total = batch * (WARM_UP + iterations + 1)
        run(dataclasses.replace(config, workdir=scratch, total_steps=total, clip_seconds=0))
        rows = metrics.read(Path(scratch) / "metrics.jsonl")
    start, end = rows[WARM_UP - 1], rows[WARM_UP - 1 + iterations]
    return (end["steps"] - start["steps"]) / (end["seconds"] - start["seconds"])


def bare_envpool(config: reinforce.Config, iterations: int) -> float:
    """As many Ice Hockey emulators under random actions, drawing no image."""
    assert config.unroll_length, "the flagfile sets it"
    rng = np.random.default_rng(config.seed)
    actions = rng.integers(18, size=(iterations * config.unroll_length, config.num_envs))
    with contextlib.closing(atari.emulators("IceHockey", range(config.num_envs))) as envs:
        envs.reset()
        start = time.perf_counter()
        for action in actions:
            envs.step(action)
        return actions.size / (time.perf_counter() - start)
