"""The one loop over a trainer's steps. It adds run folders, resuming, progress and callbacks."""

import contextlib
import contextvars
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax

from experiments.cluster import hosts
from experiments.errors import RunError
from experiments.reports import live
from experiments.runs import boards, process
from experiments.runs.folder import RunFolder
from experiments.runs.metrics import MetricsLog
from experiments.runs.stopping import Stop
from experiments.training.identity import folder_of
from experiments.training.outputs import outputs_of
from experiments.training.progress import Progress
from experiments.training.trainer import ON_STEPS, UNTIL, Metrics, Trainer, known

_CALL_SECONDS = 0.5
"""Steps are joined into one call for about so long at most."""


def run[State](
    trainer: Trainer[State],
    state: State,
    total_steps: int,
    *,
    workdir: str | Path | RunFolder | None = None,
    resume_anyway: bool = False,
    callbacks: Sequence[Callable[[Metrics], Any]] = (),
    measure: Callable[[State], Metrics] | None = None,
    measurements: int = 10,
    log_steps: int = 0,
    checkpoint_seconds: float = 30.0,
    cached_players: int = 32,
    tensorboard: bool = False,
    wandb: bool = False,
    progress: bool = True,
) -> State:
    """Steps a trainer until `total_steps` have been taken in all, and returns the last state.

    Args:
        trainer: Any of the trainers.
        state: From its `init`, or from an earlier call.
        total_steps: Agent steps, counting those that the state or the checkpoint has taken.
        workdir: A run folder with a live report, whose checkpoint is resumed unless `state` is
            further. Ctrl-C and SIGTERM then save before they raise `KeyboardInterrupt`. Without
            one, nothing is written.
        resume_anyway: Whether that checkpoint is resumed though the key or a part has changed.
        callbacks: Each is called with every row of metrics.
        measure: Gives costly figures for a state, which join the row and the summary.
        measurements: How often that happens in the whole run, at even distances.
        log_steps: The steps between rows. With 0 there are up to 200 rows.
        checkpoint_seconds: The time between checkpoints.
        cached_players: How many frozen players of a league with a `workdir` stay in memory.
        tensorboard: Whether the folder also gets TensorBoard's files.
        wandb: Whether the metrics and the flags are also logged to Weights & Biases.
        progress: Whether to show a progress bar on standard error.

    Raises:
        RunError: A reward, the loss or a parameter is not finite, or the folder cannot be written.
        UserError: The folder holds another experiment. The message names what differs.
    """
    process.make_room()
    with contextlib.ExitStack() as stack:
        outputs, log, notes, callbacks = None, None, dict[str, Any](), [*callbacks]
        stack.callback(trainer.close)
        stop = Stop(patient=hosts.many())
        if workdir is not None:
            if not isinstance(workdir, RunFolder):
                workdir = stack.enter_context(folder_of(trainer, workdir, resume_anyway).opened())
            outputs = outputs_of(trainer, workdir, cached_players)
            state, notes = outputs.resume(state)
            if hosts.leads():
                steps, folder = trainer.steps(state), outputs.folder
                for kind in [boards.TensorBoard] * tensorboard + [boards.WandB] * wandb:
                    callbacks.insert(0, stack.enter_context(kind(folder, steps)).append)
                log = MetricsLog(folder.path, steps)
                report = stack.enter_context(live.LiveReport(folder.path, total_steps, progress))
                callbacks[:0] = log.append, lambda _: report.refresh()
            stack.enter_context(stop)
        done = Progress(trainer, state, int(total_steps), notes, progress and hosts.leads())
        stack.callback(done.bar.close)
        stepping = contextvars.copy_context()
        stepping.run(ON_STEPS.set, done.show)
        log_steps, saved_at = log_steps or math.ceil(total_steps / 200), -math.inf
        iterations, measure = trainer.iterate(state), measure or trainer.measure
        first_steps, saved_steps, metrics = done.steps, done.steps, dict[str, Any]()

        def next_stop() -> int:
            """The next row or measurement, unless that would keep the user waiting."""
            row = (done.steps // log_steps + 1) * log_steps
            taken = done.steps * measurements // total_steps
            measurement = -(-(taken + 1) * total_steps // measurements) if measurements else row
            soon = done.steps + done.speed * _CALL_SECONDS * (not hosts.many())  # clocks differ
            return int(min(row, measurement, total_steps, soon))

        def save() -> None:
            nonlocal saved_steps
            if outputs and done.steps and not _is_used_up(done.state):
                saved_steps = done.steps
                if log:
                    log.sync()
                outputs.save(done.state, *done.notes_and_summary(outputs.folder.path))

        def keep_measured() -> None:
            """A step that was being measured has taken over the replay buffer of the one before."""
            if _is_used_up(done.state) and not _is_used_up(state):
                _check_finite(trainer, metrics, done.steps, trainer.steps(state))
                done.advance(state, known(metrics), {})

        try:
            while not done.finished:
                stepping.run(UNTIL.set, next_stop())
                with stop.interruptible():
                    state, metrics = stepping.run(next, iterations)
                    before, steps = done.steps, trainer.steps(state)
                    _check_finite(trainer, metrics, before, steps)
                    due = steps * measurements // total_steps > before * measurements // total_steps
                    measured = known(measure(state)) if due else {}
                if before == first_steps:  # the step is traced now
                    stack.enter_context(process.sparing_collector())
                if outputs and (lighter := outputs.offload(state)) is not state:
                    state, iterations = lighter, trainer.iterate(lighter)
                done.advance(state, known(metrics), measured)
                if measured or done.finished or steps // log_steps > before // log_steps:
                    row = done.row(known(metrics) | measured)
                    for callback in callbacks:
                        callback(row)
                is_time = done.seconds - saved_at >= checkpoint_seconds and not done.finished
                any_stops, any_saves = hosts.total(stop.requested, is_time)
                if any_stops:
                    break
                if any_saves:  # the first one shows that the folder can be written
                    save()
                    saved_at = done.seconds
        except KeyboardInterrupt:
            if not outputs or hosts.many():
                raise
            stop.requested = True
            keep_measured()
        except Exception as error:
            if not isinstance(error, OSError) and not hosts.many():
                with contextlib.suppress(RunError, OSError):  # the first error is the one to report
                    keep_measured()
                    if done.steps > saved_steps:
                        save()
            raise
        save()
        if any(hosts.total(stop.requested)):
            raise KeyboardInterrupt(f"Saved step {saved_steps:,}; the same command resumes it.")
    return done.state


def _is_used_up(state: Any) -> bool:
    """Whether a later step has taken over its replay buffer."""
    return any(x.is_deleted() for x in jax.tree.leaves(getattr(state, "replay", None)))


def _check_finite(trainer: Trainer, metrics: Metrics, before: int, steps: int) -> None:
    watched = {"reward_per_step": f"A reward of {trainer.name}", "loss": "The loss"}
    for name, what in (watched | {"gradient_norm": "The gradient"}).items():
        if not math.isfinite(metrics.get(name, 0)):
            raise RunError(
                f"{what} became NaN or infinite between steps {before:,} and {steps:,}; nothing "
                "was saved past the last good step. Check the game's rewards and "
                "observations, or start a new --workdir with a lower --learning_rate."
            )
