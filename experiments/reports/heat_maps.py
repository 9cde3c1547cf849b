"""Draws who beats whom."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from experiments.reports.canvas import png, styled

_COLOURS = mpl.colormaps["RdBu"].with_extremes(bad="0.8")
_MAX_LABELLED = 16


@styled
def win_rates(title: str, table: ArrayLike, names: Sequence[str]) -> bytes:
    """A matrix with a row and a column for each name."""
    side = min(2.5 + 0.35 * len(names), 10)
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    labels = [name if len(name) <= 28 else f"…{name[-27:]}" for name in names]
    axes = figure.add_subplot(title=title)
    axes.imshow(table, cmap=_COLOURS, vmin=0, vmax=1)
    axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), labels)
    for (row, column), rate in np.ndenumerate(np.asarray(table)):
        if row != column and len(names) <= _MAX_LABELLED and not np.isnan(rate):
            colour = "white" if abs(rate - 0.5) > 0.3 else "black"
            axes.text(column, row, f"{100 * rate:.0f}", ha="center", va="center", color=colour)
    return png(figure)
