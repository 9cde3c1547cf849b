"""A league's ratings, as a report lists them."""

from typing import Any, NamedTuple

import numpy as np

import league
from experiments.runs.league_files import SampledLeague, StoredLeague
from league.ratings import completed

MAX_PLAYERS = 200
_GAMES_PER_CELL = 1000  # exact payoffs stand for so many games that the prior hardly counts


class Standings(NamedTuple):
    """The rated players, best first; how many the league has; and how cyclic their table is."""

    rows: list[dict[str, Any]]
    players: int
    cyclicity: float | None
    exact: bool


def rated_players(stored: StoredLeague | SampledLeague) -> np.ndarray:
    """Those with results. Of a large league, the learners, the equilibrium and then the newest."""
    everyone = np.arange(len(stored.side))
    rated = np.lexsort((everyone, stored.mixture, stored.learner == everyone))
    if isinstance(stored, SampledLeague):  # a learner's results are those of its earlier selves
        rated = rated[stored.learner[rated] != rated]
        rated = rated[stored.games[np.ix_(rated, rated)].any(axis=1)]
    return np.sort(rated[-MAX_PLAYERS:])


def role_name(role: int) -> str:
    return league.Role(role).name.lower().replace("_", " ")


def standings(stored: StoredLeague | SampledLeague, names: Any = None) -> Standings:
    """An unplayed cell counts for nothing in Elo, and in the Nash average as Elo expects it.

    `names` may hold those of some players, under their numbers as text.
    """
    names = names if isinstance(names, dict) else {}
    learning = np.flatnonzero(stored.learner == np.arange(len(stored.learner)))
    names = {str(player): "learning" for player in learning} | names
    rated, symmetric = rated_players(stored), not stored.side.any()
    exact = isinstance(stored, StoredLeague)
    if not len(rated):
        return Standings([], len(stored.side), None, exact)
    payoffs, side = stored.payoffs[np.ix_(rated, rated)], stored.side[rated]
    met = ~np.eye(len(rated), dtype=bool) if symmetric else side[:, None] != side
    games = _GAMES_PER_CELL * met
    if isinstance(stored, SampledLeague):
        games = stored.games[np.ix_(rated, rated)]

    elo = league.elo(games * (1 + payoffs) / 2)
    payoffs = completed(payoffs, games)
    rows, columns, mass = side == 0, side == side.max(), np.zeros(len(rated))
    mass[rows], mass[columns] = league.nash(payoffs[np.ix_(rows, columns)])
    average, seats = payoffs @ mass, ("row", "column") if exact else ("first", "second")
    table = [
        {
            "player": f"{player} ({names[str(player)]})" if str(player) in names else str(player),
            "role": role_name(stored.role[player]),
            "race": int(stored.race[player]),
            "seat": "either" if symmetric else seats[stored.side[player]],
            "Elo": round(elo.rating[index]),
            **({} if exact else {"95% interval": f"±{(elo.high - elo.rating)[index]:.0f}"}),
            "Nash average": f"{round(average[index], 4) + 0:.4f}",
            "share of the population": f"{stored.mixture[player]:.3f}",
        }
        for index, player in sorted(enumerate(rated), key=lambda pair: -elo.rating[pair[0]])
    ]
    complete = symmetric and games[met].all()
    return Standings(
        table, len(stored.side), league.cyclicity(payoffs) if complete else None, exact
    )
