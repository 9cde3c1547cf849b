"""Draws the exploitability of runs on matrix games as PNG pictures."""

from collections.abc import Mapping, Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from experiments.evaluation.estimates import iqm
from experiments.reports.canvas import png, styled
from experiments.reports.records import Curve

FLOOR = 1e-6
"""Smaller NashConv is drawn at this value, because a logarithmic axis has no 0."""


@styled
def exploitability(panels: Mapping[str, Mapping[str, Sequence[Curve]]]) -> bytes:
    """A row of two plots for each title, with the IQM and the range of each label's runs."""
    height = 3.6 * len(panels)
    figure = Figure(figsize=(10, height))
    margins = {"left": 0.075, "right": 0.78, "top": 1 - 0.35 / height, "bottom": 0.5 / height}
    grid = figure.subplots(
        len(panels),
        2,
        squeeze=False,
        sharey="row",
        gridspec_kw=margins | {"wspace": 0.06, "hspace": 0.32},
    )
    for (by_updates, by_iterations), (title, groups) in zip(grid, panels.items(), strict=True):
        _bands(by_updates, groups, "updates")
        lines = _bands(by_iterations, groups, "iterations")
        by_updates.set(xlabel="oracle updates", ylabel=f"NashConv, drawn down to {FLOOR:g}")
        by_updates.set_title(title, loc="left")
        by_iterations.set(xlabel="iterations")
        labels = [label[:28] for label in groups]
        by_iterations.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return png(figure)


def _bands(axes: Axes, groups: Mapping[str, Sequence[Curve]], x: str) -> list:
    lines, colours = [], mpl.color_sequences["tab10"]
    for index, curves in enumerate(groups.values()):
        length = min(len(curve[x]) for curve in curves)
        values = np.maximum([curve["nash_conv"][:length] for curve in curves], FLOOR)
        steps, colour = curves[0][x][:length], colours[index % len(colours)]
        style = ("-", "--", ":")[index // len(colours) % 3] + "o" * (length == 1)
        lines += axes.plot(steps, iqm(values), style, color=colour, lw=1.3)
        if len(curves) > 1:
            axes.fill_between(steps, values.min(0), values.max(0), color=colour, alpha=0.15, lw=0)
    logarithmic(axes)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.grid(alpha=0.25)
    return lines


def logarithmic(axes: Axes) -> None:
    """Gives a drawn plot a y axis of whole powers of ten."""
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_locator(NullLocator())
    low, high = 10 ** np.floor(np.log10(axes.dataLim.intervaly.clip(FLOOR, 1e100)))
    axes.set_ylim(low * 0.8, high * 10)
