"""The one loop over a trainer's steps. It adds run folders, resuming, progress and callbacks."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import psutil
from tqdm import tqdm

from experiments.cluster import hosts
from experiments.errors import RunError
from experiments.runs.folder import RunFolder
from experiments.runs.metrics import MetricsLog
from experiments.runs.stopping import Stop
from experiments.training.outputs import Outputs, folder_of, outputs_of
from experiments.training.trainer import Metrics, Trainer, known

# The progress bar shows the first of these that is known.
_HEADLINES = {
    "nash_conv": "NashConv {:.2g}",
    "held_out_loss": "held out {:.3f}",
    "mean_return": "score {:+.2f}",
}


def run[State](
    trainer: Trainer[State],
    state: State,
    total_steps: int,
    *,
    workdir: str | Path | RunFolder | None = None,
    callbacks: Sequence[Callable[[Metrics], Any]] = (),
    measure: Callable[[State], Metrics] | None = None,
    measurements: int = 10,
    log_steps: int = 0,
    checkpoint_seconds: float = 30.0,
    cached_players: int = 32,
    tensorboard: bool = False,
    progress: bool = True,
) -> State:
    """Steps a trainer until `total_steps` have been taken in all, and returns the last state.

    Args:
        trainer: Any of the three.
        state: From its `init`, or from an earlier call.
        total_steps: Agent steps, counting those that the state or the checkpoint has taken.
        workdir: A run folder, whose checkpoint is resumed unless `state` is further. Ctrl-C and
            SIGTERM then save before they raise `KeyboardInterrupt`. Without one, nothing is
            written.
        callbacks: Each is called with every row of metrics.
        measure: Gives costly figures for a state, which join the row and the summary.
        measurements: How often that happens in the whole run, at even distances.
        log_steps: The steps between rows. With 0 there are up to 200 rows.
        checkpoint_seconds: The time between checkpoints.
        cached_players: How many frozen players of a league with a `workdir` stay in memory.
        tensorboard: Whether the folder also gets TensorBoard's files.
        progress: Whether to show a progress bar on standard error.

    Raises:
        RunError: A reward, the loss or a parameter is not finite, or the folder cannot be written.
    """
    with contextlib.ExitStack() as stack:
        outputs, log, notes, callbacks = None, None, dict[str, Any](), [*callbacks]
        stack.callback(trainer.close)
        stop = Stop(patient=hosts.many())
        if workdir is not None:
            if not isinstance(workdir, RunFolder):
                workdir = stack.enter_context(folder_of(trainer, workdir).opened())
            outputs = outputs_of(trainer, workdir, cached_players)
            state, notes = outputs.resume(state)
            if hosts.leads():
                log = MetricsLog(workdir.path, trainer.steps(state), tensorboard)
                stack.callback(log.close)
                callbacks.insert(0, log.append)
            stack.enter_context(stop)
        now = _Progress(trainer, state, int(total_steps), notes, progress and hosts.leads())
        stack.callback(now.bar.close)
        log_steps, saved_at = log_steps or math.ceil(total_steps / 200), -math.inf
        iterations, measure = trainer.iterate(state), measure or trainer.measure
        del state  # so that its replay buffer can be freed
        try:
            while not now.finished:
                with stop.interruptible():
                    state, metrics = next(iterations)
                    before, steps = now.steps, trainer.steps(state)
                    _check_finite(trainer, metrics, before, steps)
                    due = steps * measurements // total_steps > before * measurements // total_steps
                    measured = known(measure(state)) if due else {}
                if outputs and (lighter := outputs.offload(state)) is not state:
                    state, iterations = lighter, trainer.iterate(lighter)
                now.advance(state, metrics, measured)
                if measured or now.finished or steps // log_steps > now.logged[0] // log_steps:
                    row = now.row(known(metrics) | measured)
                    for callback in callbacks:
                        callback(row)
                stopped, save = hosts.total(
                    stop.requested, now.seconds - saved_at >= checkpoint_seconds
                )
                if stopped:
                    break
                if save and not now.finished:  # the first shows that the folder can be written
                    saved_at = now.save(outputs, log)
        except KeyboardInterrupt:
            if not outputs or hosts.many():
                raise
            stop.requested = True
        now.save(outputs, log)
        if any(hosts.total(stop.requested)):
            raise KeyboardInterrupt(f"Saved step {now.steps:,}; the same command resumes it.")
    return now.state


class _Progress:
    """The last state that was reported as done, with the run's clock and its progress bar."""

    def __init__(
        self, trainer: Trainer, state: Any, total: int, notes: Metrics, show: bool
    ) -> None:
        self.trainer, self.state, self.steps, self.total = (
            trainer,
            state,
            trainer.steps(state),
            total,
        )
        self.seconds, self.measured = notes.get("seconds", 0.0), notes.get("results", {})
        self.logged, self._origin = (self.steps, self.seconds), time.monotonic() - self.seconds
        self.bar = tqdm(
            total=total,
            initial=min(self.steps, total),
            unit="step",
            unit_scale=total > 10_000,
            mininterval=0.5 if sys.stderr.isatty() else 5,
            smoothing=0.1,
            disable=not show,
        )

    @property
    def finished(self) -> bool:
        return self.steps >= self.total

    def advance(self, state: Any, metrics: Metrics, measured: Metrics) -> None:
        self.state, self.steps, self.measured = (
            state,
            self.trainer.steps(state),
            self.measured | measured,
        )
        self.seconds, figures = time.monotonic() - self._origin, self.measured | known(metrics)
        headlines = [
            form.format(figures[name]) for name, form in _HEADLINES.items() if name in figures
        ]
        if "players" in figures and "win_rate" in figures:
            headlines.insert(0, f"beats the bot {figures['win_rate']:.0%}")
        self.bar.set_postfix_str("".join(headlines[:1]), refresh=False)
        self.bar.update(min(self.steps, self.total) - self.bar.n)

    def row(self, figures: Metrics) -> Metrics:
        (steps, seconds), self.logged = self.logged, (self.steps, self.seconds)
        speed = (self.steps - steps) / (self.seconds - seconds)
        clock = {"steps": self.steps, "seconds": self.seconds, "steps_per_second": speed}
        return clock | figures | clock | {"memory_mb": psutil.Process().memory_info().rss // 10**6}

    def save(self, outputs: Outputs | None, log: MetricsLog | None) -> float:
        """Returns the run's seconds, which include compiling and saving."""
        if outputs and self.steps:
            if log:
                log.sync()
            results = self.measured | known(self.trainer.results(self.state))
            clock = {"steps": self.steps, "seconds": self.seconds}
            speed = {"steps_per_second": self.steps / (self.seconds or math.inf)}
            place = {"finished": self.finished, "workdir": str(outputs.folder.path)}
            outputs.save(self.state, clock | {"results": results}, clock | speed | results | place)
        return self.seconds


def _check_finite(trainer: Trainer, metrics: Metrics, before: int, steps: int) -> None:
    watched = {"reward_per_step": f"A reward of {trainer.name}", "loss": "The loss"}
    for name, what in (watched | {"gradient_norm": "The gradient"}).items():
        if not math.isfinite(metrics.get(name, 0)):
            raise RunError(
                f"{what} became NaN or infinite between steps {before:,} and {steps:,}; nothing "
                "was saved past the last good checkpoint. Check the game's rewards and "
                "observations, or start a new --workdir with a lower --learning_rate."
            )
