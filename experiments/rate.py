"""Rates the players in a table of results: Elo, Nash averages and the strongest cycles.

python experiments/rate.py --results=matches.csv
python experiments/rate.py --results=win_rates.xlsx --games_per_pair=100 --workdir=runs/ladder
"""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy

import league
from experiments.data.tables.game import MatrixGame
from experiments.errors import UserError
from experiments.flags import matrix_source, script
from experiments.flags.options import option
from experiments.reports import heat_maps, page, spreadsheet
from league.ratings import completed, elo_with_seats

MAX_PLAYERS = 1000
_DRAWN = 30  # players in the heat map
_RATINGS = ("name", "elo", "low", "high", "nash_weight", "nash_average")
_CYCLES = ("first", "second", "third", "margin")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(matrix_source.Reading):
    """The flags of this script; `--help` explains each."""

    results: str = option("", "The file with a matrix or a list of results, which must be given.")
    workdir: str = option("", "The folder to write to; empty means runs/ratings-FILE.")
    games_per_pair: int = option(
        0,
        "The number of games behind each win rate, for a table without counts; 0 means unknown, "
        "and gives the widest intervals, those of one game.",
        low=0,
        high=10**9,
    )
    cycles: int = option(10, "The greatest number of cycles to list.", low=0, high=1000)


def run(config: Config) -> script.Summary:
    """Writes ratings.csv, cycles.csv and the page. Nash averages are in the table's payoffs."""
    game = _tournament(config)
    folder = Path(config.workdir or f"runs/ratings-{game.name}").expanduser()
    payoff, names, met, notes = game.payoff, game.rows, game.games > 0, [*game.notes]
    if (reach := max(np.abs(payoff).max(), 1)) > 1:
        notes.append(f"For Elo, the largest payoff, {reach:g}, stands for a sure win.")
    rates, first_move = (1 + payoff / reach) / 2, None
    if (
        game.seats is not None
        and _tells_apart(game.seats.sum(axis=0))
        and not config.games_per_pair
    ):
        elo, advantage = elo_with_seats(*game.seats)
        first_move = dict(zip(_RATINGS[1:], map(float, advantage), strict=False))
        payoff = completed(_seats_evened(game.seats, first_move["elo"]), game.games)
        notes.append("The first seat is worth {:.0f} points ({:.0f} to {:.0f}).".format(*advantage))
    else:
        elo = _elo(game, rates, config.games_per_pair, notes)
    weights = league.nash(payoff)[0]
    figures = (np.column_stack([*elo, weights, payoff @ weights]).round(6) + 0).tolist()
    if (groups := scipy.sparse.csgraph.connected_components(met)[0]) > 1:
        notes.append(f"No games link {groups} groups of players, so compare only within a group.")
        figures = [[*row[:3], None, None] for row in figures]
    print(*notes, sep="\n", file=sys.stderr)

    order = np.argsort(-elo.rating, kind="stable")
    ratings = [dict(zip(_RATINGS, (names[i], *figures[i]), strict=True)) for i in order]
    cycles = [
        dict(
            zip(
                _CYCLES,
                (*(names[i] for i in ring), payoff[ring, np.roll(ring, -1)].min().item()),
                strict=True,
            )
        )
        for ring in league.strongest_cycles(payoff * met, config.cycles)
    ]
    summary = {"players": len(names), "cyclicity": league.cyclicity(payoff, met), "notes": notes}
    summary |= {"ratings": ratings, "cycles": cycles, "first_move": first_move}
    best, caption = order[:_DRAWN], "Win rate of each row's player, in percent"
    shown = np.where(met, (1 + payoff / reach) / 2, np.nan)[np.ix_(best, best)]
    picture = heat_maps.win_rates(caption, shown, [names[i] for i in best])
    content = {"title": f"Ratings of {game.name}", "picture": picture}
    sheets = {"ratings.csv": spreadsheet.of(_RATINGS, ratings)}
    sheets["cycles.csv"] = spreadsheet.of(_CYCLES, cycles)
    page.conclude_results(folder, "rate", summary, sheets, **content)
    return summary


def _tells_apart(games: np.ndarray) -> bool:
    """Whether no differences of skill could stand in for the first seat's advantage."""
    played = 1 * (games > 0)
    swapped = bool((played & played.T).any())
    return swapped or league.cyclicity(played - played.T, played | played.T) > 1e-9


def _seats_evened(seats: np.ndarray, advantage: float) -> np.ndarray:
    """Payoffs in which both seats count alike. A seat not played is inferred from the other."""
    (first, second, _), odds = seats, 10 ** (2 * advantage / 400)
    first, second = np.where(first + second > 0, [first, second], [odds * second.T, first.T])
    payoff = (first - second) / np.where(first + second > 0, first + second, 1)
    return (payoff - payoff.T) / 2


def _tournament(config: Config) -> MatrixGame:
    if not config.results:
        raise UserError("Give --results=FILE, a matrix or a list of results.")
    game = matrix_source.read(config.results, config)
    if not game.symmetric:
        raise UserError(
            f"{config.results} is not one population's results. If its rows and columns are the "
            "same players, --populations=1 averages the two seats."
        )
    if not 2 <= len(game.rows) <= MAX_PLAYERS:
        raise UserError(f"Ratings take 2 to {MAX_PLAYERS:,} players, not {len(game.rows):,}.")
    return game


def _elo(game: MatrixGame, rates: np.ndarray, games_per_pair: int, notes: list[str]) -> league.Elo:
    counted = game.games.dtype != bool
    if counted and games_per_pair:
        raise UserError("The table counts its games, so --games_per_pair has no effect.")
    if counted or games_per_pair:
        games = game.games * (games_per_pair or 1)
        return league.elo(games * rates, draws=games * game.draws)
    notes.append(
        "The table has no counts, so the intervals are the widest possible, those of one game a "
        "pair. Set --games_per_pair for the true ones."
    )
    return league.elo_without_counts(rates, game.games)


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
