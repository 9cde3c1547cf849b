"""Draws who beats whom."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import ArrayLike

from experiments.reports.canvas import png, styled
from experiments.runs.league_files import SampledLeague, StoredLeague

_COLOURS = mpl.colormaps["RdBu"].with_extremes(bad="0.8")
_MAX_LABELLED = 16


def payoffs(axes: Axes, stored: StoredLeague | SampledLeague) -> None:
    """A league's table, with the frozen players from the oldest on, and then the learners."""
    everyone = np.arange(len(stored.learner))
    order = np.roll(everyone, -(stored.learner == everyone).sum())
    rows, columns = (order[stored.side[order] == side] for side in (0, stored.side.max()))
    table, title = stored.payoffs, "Payoff of each row's player"
    if isinstance(stored, SampledLeague):
        table = np.where(stored.games + np.eye(len(table)) > 0, table, np.nan)
        title += "; grey is unplayed"
    table = table[np.ix_(rows, columns)]
    reach = np.abs(np.nan_to_num(table)).max() or 1
    image = axes.imshow(table, cmap=_COLOURS, vmin=-reach, vmax=reach, aspect="auto")
    axes.figure.colorbar(image, cax=axes.inset_axes((1.015, 0, 0.03, 1)))
    axes.set(title=title, xlabel="players, oldest first")
    for axis, players in ((axes.xaxis, columns), (axes.yaxis, rows)):
        axis.set_major_locator(MaxNLocator(8, integer=True))
        names = dict(enumerate(players))
        axis.set_major_formatter(FuncFormatter(lambda x, _, n=names: str(n.get(x, ""))))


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
