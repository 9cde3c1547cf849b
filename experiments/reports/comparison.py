"""Draws a table of results over seeds, so that the picture ranks what the table ranks."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from experiments.evaluation.estimates import FEWEST_SEEDS, estimate
from experiments.reports import tables
from experiments.reports.canvas import Picture, png, styled
from experiments.reports.records import Record

_MOST_POINTS = 50


@styled
def picture(
    results: tables.Results,
    runs: Mapping[str, Sequence[Record]],
    metrics: Mapping[str, str],
    judged: str = "champion",
) -> Picture:
    """A row for each figure: the table's values, and the curves of any metric that logs it."""
    names, every = tables.figures(results), [run for each in runs.values() for run in each]
    height = max(0.6 + 0.25 * len(results), 2.4)
    figure = Figure(figsize=(10, 0.4 + height * len(names)), layout="constrained")
    figure.suptitle(tables.caption(results), fontsize="medium")
    for row, name in enumerate(names):
        title = tables.title(name, judged)
        ends = figure.add_subplot(len(names), 2, 2 * row + 1, title=title)
        _ends(ends, {variant: each.get(name, ()) for variant, each in results.items()})
        if name in metrics and any(len(run.curve(metrics[name])[0]) for run in every):
            axes = figure.add_subplot(len(names), 2, 2 * row + 2, xlabel="steps")
            axes.set_title(f"{title} in training")
            for index, variant in enumerate(results):
                _curves(axes, [run.curve(metrics[name]) for run in runs[variant]], f"C{index}")
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.grid(alpha=0.25)
    return png(figure)


def _ends(axes: Axes, column: Mapping[str, Sequence[float]]) -> None:
    axes.use_sticky_edges = False
    for index, values in enumerate(column.values()):
        if values:
            middle, low, high = estimate(values).values()
            axes.plot(values, [index] * len(values), "o", color=f"C{index}", ms=4, alpha=0.6)
            axes.plot(middle, index, "|", color="black", ms=12)
            if len(values) >= FEWEST_SEEDS:
                axes.barh(index, high - low, 0.5, low, color=f"C{index}", alpha=0.25)
    axes.set_yticks(range(len(column)), [name[-60:] for name in column])
    axes.set_ylim(len(column) - 0.5, -0.5)
    axes.grid(axis="x", alpha=0.25)


def _curves(axes: Axes, curves: Sequence[tuple[np.ndarray, np.ndarray]], colour: str) -> None:
    """Runs log at slightly different steps, so all are read at the same shares of their length."""
    if not (curves := [(steps, values) for steps, values in curves if len(steps)]):
        return
    first = curves[0][0]
    at = np.linspace(first[0], first[-1], min(len(first), _MOST_POINTS))
    seeds = np.array(
        [np.interp(at * steps[-1] / at[-1], steps, values) for steps, values in curves]
    )
    middle, low, high = np.array([[*estimate(values).values()] for values in seeds.T]).T
    axes.plot(at, middle, "o-", color=colour, ms=2)
    if len(curves) < FEWEST_SEEDS:
        axes.plot(at, seeds.T, color=colour, lw=0.5, alpha=0.5)
    else:
        axes.fill_between(at, low, high, color=colour, alpha=0.15, lw=0)
