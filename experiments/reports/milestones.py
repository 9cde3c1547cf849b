"""Draws how far along a game's milestones agents get."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from experiments.reports.canvas import png, styled


@styled
def shares(groups: Mapping[str, Sequence[Mapping[str, float]]]) -> bytes:
    """For each group of runs, the mean share of episodes that reach each item, and its range.

    An agent that forgets gains on the early items and loses on the late ones.
    """
    names = list({name: None for group in groups.values() for run in group for name in run})
    figure = Figure(figsize=(10, 4), layout="constrained")
    axes, width, bars = figure.subplots(), 0.8 / len(groups), []
    for index, group in enumerate(groups.values()):
        rates = np.array([[run.get(name, np.nan) for name in names] for run in group])
        places = np.arange(len(names)) + (index + 0.5) * width - 0.4
        bars.append(axes.bar(places, rates.mean(axis=0), width, color=f"C{index}")[0])
        axes.vlines(places, rates.min(axis=0), rates.max(axis=0), color="black", lw=0.8)
    axes.set_xticks(range(len(names)), [name.replace("_", "\n") for name in names])
    axes.set(title="Episodes that reach each item", ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(bars, list(groups), loc="outside right upper", frameon=False)
    return png(figure)
