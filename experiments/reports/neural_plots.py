"""Draws a league of neural agents: its payoffs, its ratings over time and its family tree."""

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

import league
from experiments.reports import heat_maps
from experiments.reports.canvas import png, styled
from experiments.reports.standings import rated_players, role_name
from experiments.runs.league_files import SampledLeague

_STEPS = EngFormatter(sep="")


@styled
def population(stored: SampledLeague) -> bytes:
    """The payoff table, and each frozen player's rating against the time at which it froze."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    table, ratings = figure.subplots(1, 2)
    heat_maps.payoffs(table, stored)

    players = rated_players(stored)
    players = players[stored.learner[players] != players]
    pairs = np.ix_(players, players)
    if len(players):
        elo = league.elo(stored.games[pairs] * (1 + stored.payoffs[pairs]) / 2)
        for role in np.unique(stored.role[players]):
            own = stored.role[players] == role
            ratings.errorbar(
                stored.born[players[own]],
                elo.rating[own],
                (elo.high - elo.rating)[own],
                fmt="o",
                ms=4,
                lw=1,
                color=f"C{role}",
                label=role_name(role),
            )
        ratings.legend()
    else:
        ratings.text(0.5, 0.5, "No frozen players have met.", ha="center")
    ratings.set(title="Elo of the frozen players, with 95% intervals", xlabel="frozen at step")
    ratings.xaxis.set_major_formatter(_STEPS)
    ratings.grid(alpha=0.25)
    return png(figure)


@styled
def family_tree(stored: SampledLeague, steps: float) -> bytes:
    """A lane for each learner, with its snapshots and the origins of each of its fresh starts."""
    learners = int((stored.learner == np.arange(len(stored.learner))).sum())
    figure = Figure(figsize=(10, min(1.4 + 0.5 * learners, 12)), layout="constrained")
    axes = figure.subplots()
    steps = max(steps, stored.born.max(), 1)
    axes.hlines(range(learners), 0, steps, [f"C{role}" for role in stored.role[:learners]], lw=2)
    _starts(axes, stored, learners)

    frozen = np.arange(learners, len(stored.learner))
    x, y = stored.born[frozen], stored.learner[frozen] - 0.2
    colours = [f"C{role}" for role in stored.role[frozen]]
    axes.scatter(x, y, 14 + 150 * stored.mixture[frozen], colours, zorder=3)
    every = -(-len(frozen) // (20 * learners))
    for player, when, lane in list(zip(frozen, x, y, strict=True))[::every]:
        axes.annotate(str(player), (when, lane), (5, 2), textcoords="offset points", fontsize=7)

    names = [f"{role_name(role)} {learner}" for learner, role in enumerate(stored.role[:learners])]
    axes.set_yticks(range(learners), names)
    axes.set(title="Family tree", xlabel="steps", ylim=(learners - 0.6, -0.7))
    axes.xaxis.set_major_formatter(_STEPS)
    keys = {
        "a snapshot, larger with its share of the population": {"marker": "o", "lw": 0},
        "a start from new parameters": {"marker": "x", "lw": 0},
        "a start from others' parameters": {"lw": 1},
    }
    handles = [Line2D([], [], color="0.3", **style) for style in keys.values()]  # type: ignore
    figure.legend(handles, list(keys), loc="outside lower center", ncols=3, frameon=False)
    return png(figure)


def _starts(axes: Axes, stored: SampledLeague, learners: int) -> None:
    when, player, source, weight = stored.orders[stored.orders[:, 1] < learners].T
    new = source < 0
    axes.scatter(when[new], player[new], 30, "0.2", marker="x", zorder=3)
    source = source[~new].astype(int)
    live = source < learners
    origins = [
        np.where(live, when[~new], stored.born[source]),
        stored.learner[source] - 0.2 * ~live,
    ]
    lines = np.stack([np.column_stack(origins), np.column_stack([when, player])[~new]], axis=1)
    colours = mpl.colors.to_rgba_array("0.2", alpha=(0.15 + 0.6 * weight[~new]).clip(0, 1))
    axes.add_collection(LineCollection(list(lines), colors=colours, linewidths=1))
