"""Everyone plays everyone."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from tqdm import tqdm

import league
from experiments.evaluation import scores
from experiments.evaluation.estimates import wilson
from experiments.evaluation.matches import Engine, seed_for
from experiments.evaluation.players import Contestant
from games import Spec
from league.ratings import elo_with_seats

MAX_ENTRANTS = 64


def play(
    engine: Engine, entrants: Mapping[str, Contestant], spec: Spec, seed: int
) -> dict[str, Any]:
    """Matrices of each row's results against each column, and Elo ratings.

    In `win_rates` a draw is half a win, and a poker hand counts by the share of the stakes won.
    """
    contestants, size = list(entrants.values()), len(entrants)
    games, points, draws, returns = np.zeros((4, size, size))
    steps, seated = 0, np.zeros((3, size, size))
    for i, j in tqdm(list(itertools.combinations(range(size), 2)), unit="pair"):
        totals, played = engine.play(contestants[i], contestants[j], seed_for(seed, i, j))
        outcome, both = scores.outcome(totals, spec), ([i, j], [j, i])
        games[both], draws[both] = len(outcome), (outcome == 0).mean()
        points[both] = (1 + outcome).sum() / 2, (1 - outcome).sum() / 2
        returns[both] = totals[:, :2].mean(axis=0)
        # i has the first seat in every other episode. A small stake won is nearly a draw.
        for cell, won in (((i, j), outcome[::2]), ((j, i), -outcome[1::2])):
            seated[:, *cell] = np.sum([(1 + won) / 2, (1 - won) / 2, 1 - won**2], axis=1)
        steps += played
    rates = np.where(games, points / games.max(), 0.5)
    intervals = np.where(games[..., None], wilson(rates, games.max()), 0.5)
    elo, first_move = elo_with_seats(*seated)
    return {
        "agents": list(entrants),
        "episodes": int(games.max()),
        "steps": steps,
        "win_rates": rates.tolist(),
        "intervals": intervals.tolist(),
        "draw_rates": draws.tolist(),
        "mean_returns": returns.tolist(),
        "elo": elo.rating.tolist(),
        "elo_intervals": np.column_stack([elo.low, elo.high]).tolist(),
        "first_move": dict(zip(("elo", "low", "high"), map(float, first_move), strict=True)),
        "nash_averages": league.nash_average(2 * rates - 1).tolist(),
    }
