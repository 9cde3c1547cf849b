"""Draws the main plot of some runs as a PNG picture. Seeds of one run share a colour."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from experiments.reports import curves, league_plots, milestones
from experiments.reports.canvas import png, styled
from experiments.reports.records import Record, by_settings


def main_plot(records: Sequence[Record]) -> bytes:
    """Milestones or exploitability if all the runs have them, and else the first headline."""
    groups = by_settings(records)
    if all(record.shares for record in records):
        return milestones.shares(
            {label: [r.shares for r in runs] for label, runs in groups.items()}
        )
    if not all(record.league for record in records):
        return _overview(records)
    names = ("iterations", "updates", "nash_conv")
    each = {
        label: [{name: record.curve(name)[1].tolist() for name in names} for record in runs]
        for label, runs in groups.items()
    }
    return league_plots.exploitability({"Exploitability of the population's equilibrium": each})


@styled
def _overview(records: Sequence[Record]) -> bytes:
    """For several runs, it also has their speeds."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    if len(records) == 1:
        score = figure.subplots()
    else:
        score, speed = figure.subplots(1, 2, width_ratios=(3, 2))
        _speeds(speed, records)
    metric, title = next(iter(curves.headlines(records)), ("", ""))
    if lines := _curves(score, records, metric):
        score.legend(list(lines.values()), list(lines), frameon=False)
    else:
        score.text(0.5, 0.5, "Nothing has been measured.", ha="center", transform=score.transAxes)
    score.set(title=title, xlabel="agent steps")
    if metric == "nash_conv":
        league_plots.logarithmic(score)
    return png(figure)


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
