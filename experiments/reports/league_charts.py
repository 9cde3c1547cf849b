"""A league's payoffs, matches, ratings and family tree as charts."""

import numpy as np

import league
from experiments.reports import charts
from experiments.reports.charts import Chart, Trace, axis, colour, numbers
from experiments.reports.standings import rated_players, role_name
from experiments.runs.league_files import SampledLeague, StoredLeague

MOST_PLAYERS = 500
"""Of a larger league, the tables show the newest."""

_MOST_LINKS, _NAMED_STRATEGIES = 1000, 8


def payoffs(stored: StoredLeague | SampledLeague) -> Chart:
    """With the frozen players from the oldest on, and then the learners."""
    shown, table = _in_order(stored), stored.payoffs
    rows, columns = (shown[stored.side[shown] == side] for side in (0, stored.side.max()))
    title = "Each row's payoff against each column. Blue wins, and red loses."
    if isinstance(stored, SampledLeague):
        table = np.where(stored.games + np.eye(len(table)) > 0, table, np.nan)
        title += " Grey pairs have not met."
    scale: dict = {"colorscale": [[0, "#b91c1c"], [0.5, "#ffffff"], [1, "#1d4ed8"]], "zmid": 0}
    names = _names(stored, rows), _names(stored, columns)
    return charts.heat_map(title, table[np.ix_(rows, columns)], *names, **scale)


def opponents(stored: StoredLeague | SampledLeague) -> Chart | None:
    if stored.opponents is None:
        return None
    shown, learners = _in_order(stored), np.arange(len(stored.opponents))
    return charts.heat_map(
        "The chance that each learner meets each player, as last planned.",
        stored.opponents[:, shown],
        _names(stored, learners),
        _names(stored, shown),
        colorscale=[[0, "#ffffff"], [1, "#15803d"]],
        zmin=0,
    )


def ratings(stored: SampledLeague) -> Chart | None:
    if not len(players := rated_players(stored)):
        return None
    pairs, data = np.ix_(players, players), []
    elo = league.elo(stored.games[pairs] * (1 + stored.payoffs[pairs]) / 2)
    for role in np.unique(stored.role[players]):
        own = stored.role[players] == role
        error = {"array": numbers((elo.high - elo.rating)[own].round()), "thickness": 1, "width": 0}
        data.append(_dots(stored, players[own], elo.rating[own].round()) | {"error_y": error})
    title = "The Elo of each frozen player, with its 95% interval."
    return Chart(title, data, {"xaxis": axis("frozen at step"), "showlegend": True})


def family_tree(stored: SampledLeague, steps: float) -> Chart:
    """A lane for each learner, with its snapshots and the origins of each of its fresh starts."""
    everyone, born = np.arange(len(stored.learner)), stored.born
    learners, end = everyone[stored.learner == everyone], max(steps, born.max())
    line = {"mode": "lines", "hoverinfo": "skip", "showlegend": False}
    data: list[Trace] = [
        line | {"x": [0, end], "y": [lane] * 2, "line": {"color": colour(stored.role[lane])}}
        for lane in learners.tolist()
    ]
    starts = stored.orders[stored.orders[:, 1] < len(learners)]
    new, links = starts[starts[:, 2] < 0], starts[starts[:, 2] >= 0]
    when, lane, source, _ = links[np.argsort(links[:, 3])[-_MOST_LINKS:]].T
    is_live, gaps = (source := source.astype(int)) < len(learners), np.nan * when
    x = np.stack([np.where(is_live, when, born[source]), when, gaps], axis=1)
    y = np.stack([stored.learner[source] - 0.2 * ~is_live, lane, gaps], axis=1)
    thin = {"name": "a start from others", "line": {"color": "#6b7280", "width": 1}}
    data.append(
        line | thin | {"x": numbers(x.ravel()), "y": numbers(y.ravel()), "showlegend": True}
    )
    cross = {
        "name": "a new start",
        "mode": "markers",
        "marker": {"symbol": "x", "color": "#374151"},
    }
    data.append(cross | {"x": numbers(new[:, 0]), "y": numbers(new[:, 1]), "hoverinfo": "x+name"})
    for lane in learners:
        if len(own := everyone[(stored.learner == lane) & (everyone != lane)]):
            dots = _dots(stored, own, 0 * own + lane - 0.2)
            dots["marker"]["size"] = numbers((8 + 16 * stored.mixture[own] ** 0.5).round())
            data.append(dots | {"hoverinfo": "x+text", "showlegend": False})
    lanes = {"tickvals": learners.tolist(), "ticktext": _names(stored, learners), "zeroline": False}
    layout = {"xaxis": axis("steps"), "yaxis": lanes | {"range": [len(learners) - 0.6, -0.6]}}
    title = "Each dot is a snapshot, and grows with its share of the population."
    return Chart(title, data, layout | {"height": min(140 + 50 * len(learners), 700)})


def strategies(stored: StoredLeague) -> Chart:
    history = stored.history / (1 + stored.side.max())
    top = np.argsort(-(history.mean(axis=0) + history[-1]))[:_NAMED_STRATEGIES]
    steps = np.arange(len(history)) + 1
    each = (charts.Line(stored.labels[index], steps, history[:, index]) for index in top)
    chart = charts.lines("The equilibrium's main strategies.", each, "iterations", range=[0, 1])
    return chart._replace(data=[x | {"stackgroup": "all", "mode": "lines"} for x in chart.data])


def _in_order(stored: StoredLeague | SampledLeague) -> np.ndarray:
    everyone = np.arange(len(stored.learner))
    return np.roll(everyone, -(stored.learner == everyone).sum())[-MOST_PLAYERS:]


def _names(stored: StoredLeague | SampledLeague, players: np.ndarray) -> list[str]:
    return [
        f"{role_name(stored.role[n])} {n}" if stored.learner[n] == n else f"{n}" for n in players
    ]


def _dots(stored: SampledLeague, players: np.ndarray, y: np.ndarray) -> Trace:
    """Of frozen players of one role."""
    role, names = stored.role[players[0]], [f"player {player}" for player in players]
    style = {"mode": "markers", "name": role_name(role), "marker": {"color": colour(role)}}
    return style | {"x": numbers(stored.born[players]), "y": numbers(y), "text": names}
