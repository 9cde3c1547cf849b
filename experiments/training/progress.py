"""A run's clock and progress bar, and the rows and the summary that it reports."""

import math
import sys
import time
from pathlib import Path
from typing import Any

import psutil
from tqdm import tqdm

from experiments.evaluation import strength
from experiments.training.trainer import Metrics, Trainer, known

# The bar shows the first of these that is known.
_HEADLINES = {
    "nash_conv": "NashConv {:.2g}",
    "held_out_loss": "held out {:.3f}",
    "mean_return": "score {:+.2f}",
}


class Progress:
    """Holds the last `state` that was reported as done. Seconds include compiling and saving."""

    def __init__(
        self, trainer: Trainer, state: Any, total: int, notes: Metrics, show: bool
    ) -> None:
        self._trainer, self._total, self._has_moved = trainer, total, False
        self.state, self.steps = state, trainer.steps(state)
        self.seconds, self.speed = notes.get("seconds", 0.0), 0.0
        self._measured = notes.get("results", {}) if self.finished else {}
        self._logged, self._origin = (self.steps, self.seconds), time.monotonic() - self.seconds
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
        return self.steps >= self._total

    def advance(self, state: Any, metrics: Metrics, measured: Metrics) -> None:
        steps, seconds = self._trainer.steps(state), time.monotonic() - self._origin
        self.speed = (steps - self.steps) / (seconds - self.seconds)
        self.state, self.steps, self.seconds = state, steps, seconds
        self._measured |= measured
        figures, forms = self._measured | metrics, _HEADLINES
        if "players" in figures:
            forms = {"win_rate": "beats the bot {:.0%}"} | forms
        if name := next(filter(figures.__contains__, forms), None):
            self.bar.set_postfix_str(forms[name].format(figures[name]), refresh=False)
        elif rivals := strength.curves([figures | {"steps": self.steps}]):
            name, curve = rivals.popitem()
            self.bar.set_postfix_str(f"{curve['value'][0]:.2f} against {name}", refresh=False)
        self.show(self.steps)

    def show(self, steps: int) -> None:
        """Moves the bar alone. Its first move is drawn at once."""
        if not self.bar.update(min(steps, self._total) - self.bar.n) and not self._has_moved:
            self.bar.refresh()
        self._has_moved = True

    def row(self, figures: Metrics) -> Metrics:
        """Its speed is that since the row before."""
        (steps, seconds), self._logged = self._logged, (self.steps, self.seconds)
        speed = (self.steps - steps) / (self.seconds - seconds)
        clock = {"steps": self.steps, "seconds": self.seconds, "steps_per_second": speed}
        return clock | figures | clock | {"memory_mb": psutil.Process().memory_info().rss // 10**6}

    def notes_and_summary(self, workdir: Path) -> tuple[Metrics, Metrics]:
        """For a checkpoint, and for `summary.json`."""
        results = self._measured | known(self._trainer.results(self.state))
        clock = {"steps": self.steps, "seconds": self.seconds}
        speed = {"steps_per_second": self.steps / (self.seconds or math.inf)}
        place = {"finished": self.finished, "workdir": str(workdir)}
        return clock | {"results": results}, clock | speed | results | place
