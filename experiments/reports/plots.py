"""Draws runs as PNG pictures. Runs that differ only in their seed share a colour."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from experiments.evaluation.strength import PREFIX, curves
from experiments.reports import league_plots
from experiments.reports.canvas import png, styled
from experiments.reports.records import Record, by_settings

_NOT_CURVES = {"steps", "seconds", "episodes", "updates", "mean_return", "min_return"}


@styled
def overview(records: Sequence[Record]) -> bytes:
    """The score against steps and, for several runs, their speeds."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    if len(records) == 1:
        score = figure.subplots()
    else:
        score, speed = figure.subplots(1, 2, width_ratios=(3, 2))
        _speeds(speed, records)
    metric, title = _headline(records)
    if lines := _curves(score, records, metric):
        score.legend(list(lines.values()), list(lines), frameon=False)
    else:
        score.text(0.5, 0.5, "No episode has finished.", ha="center", transform=score.transAxes)
    score.set(title=title, xlabel="agent steps")
    if metric == "nash_conv":
        league_plots.logarithmic(score)
    return png(figure)


@styled
def strength(record: Record) -> bytes:
    """A plot for each fixed opponent, or nothing if the run has met none."""
    if not (met := [*curves(record.rows).items()][:8]):
        return b""
    figure = Figure(figsize=(10, 3.4 * (rows := math.ceil(len(met) / 2))), layout="constrained")
    figure.suptitle("The champion's win rate, or its mean return, with 95% intervals")
    for place, (name, curve) in enumerate(met, start=1):
        axes = figure.add_subplot(rows, min(len(met), 2), place, title=f"against {name}")
        axes.plot(curve["steps"], curve["value"], "o-", ms=3)
        axes.fill_between(curve["steps"], curve["low"], curve["high"], alpha=0.15, lw=0)
        axes.set_xlabel("steps")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.25)
    return png(figure)


@styled
def details(records: Sequence[Record]) -> bytes:
    """A small plot for each other metric."""
    logged = {name: None for record in records for row in record.rows for name in row}
    names = [name for name in logged if name not in _NOT_CURVES and not name.startswith(PREFIX)][
        :32
    ]
    rows = max(math.ceil(len(names) / 4), 1)
    figure = Figure(figsize=(10, 2 * rows), layout="constrained")
    for index, name in enumerate(names, start=1):
        axes = figure.add_subplot(rows, 4, index, title=name.replace("_", " "))
        _curves(axes, records, name)
    return png(figure)


def _headline(records: Sequence[Record]) -> tuple[str, str]:
    if all("demonstrations" in record.flags for record in records):
        if all(len(record.curve("held_out_loss")[0]) for record in records):
            return "held_out_loss", "Cross-entropy on the held-out episodes"
        return "loss", "Cross-entropy in training"
    if all(record.flags.get("agent") for record in records):
        return "teacher_kl", "KL from the teacher's member that played"
    if not all(record.population for record in records):
        return "mean_return", "Score in training (mean of the last 50 episodes)"
    titles = {
        "win_rate": "The champion's win rate against the scripted bot",
        "nash_conv": "Exact NashConv of the population",
    }
    logged = [name for name in titles if any(len(record.curve(name)[0]) for record in records)]
    return (logged[0], titles[logged[0]]) if logged else ("players", "Players in the league")


def _curves(axes: Axes, records: Sequence[Record], metric: str) -> dict:
    lines = {}
    for index, (label, group) in enumerate(by_settings(records).items()):
        for steps, values in (record.curve(metric) for record in group):
            if len(steps):
                marker = "o" if len(steps) == 1 else None
                (lines[label],) = axes.plot(steps, values, color=f"C{index}", lw=1.3, marker=marker)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.locator_params(axis="x", nbins=4)
    axes.grid(alpha=0.25)
    return lines


def _speeds(axes: Axes, records: Sequence[Record]) -> None:
    groups = by_settings(records)
    for index, group in enumerate(groups.values()):
        speeds = np.concatenate([record.curve("steps_per_second")[1] for record in group])
        if len(speeds):
            bars = axes.barh(index, np.median(speeds), color=f"C{index}")
            axes.bar_label(bars, fmt="{:,.0f}", padding=3)
    axes.set_yticks(range(len(groups)), list(groups))
    axes.invert_yaxis()
    axes.set(title="Training speed (median)", xlabel="agent steps per second")
