"""Everyone plays everyone, or one plays all the others. `meet` plays two, by their places."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

import league
from experiments.evaluation import scores
from experiments.evaluation.estimates import independent, wilson
from experiments.evaluation.matches import Match
from games import Spec
from league.ratings import elo_with_seats

MAX_ENTRANTS = 64


def play(meet: Callable[[int, int], Match], names: Sequence[str], spec: Spec) -> dict[str, Any]:
    """Matrices of each row's results against each column, and Elo ratings.

    In `win_rates` a draw is half a win, and a poker hand counts by the share of the stakes won.
    """
    size, steps = len(names), 0
    rates, intervals = np.full((size, size), 0.5), np.full((size, size, 2), 0.5)
    (draws, returns), seated = np.zeros((2, size, size)), np.zeros((3, size, size))
    for i, j in tqdm(list(itertools.combinations(range(size), 2)), unit="pair"):
        totals, groups, played = meet(i, j)
        outcome, both = scores.outcome(totals, spec), ([i, j], [j, i])
        rates[both] = (1 + outcome.mean()) / 2, (1 - outcome.mean()) / 2
        intervals[both] = wilson(rates[both], games := independent(outcome, groups))
        draws[both], returns[both] = (outcome == 0).mean(), totals[:, :2].mean(axis=0)
        # i has the first seat in every other episode. A small stake won is nearly a draw.
        for cell, won in (((i, j), outcome[::2]), ((j, i), -outcome[1::2])):
            counts = np.sum([(1 + won) / 2, (1 - won) / 2, 1 - won**2], axis=1)
            seated[:, *cell] = counts * games / len(outcome)
        steps += played
    elo, first_move = elo_with_seats(*seated)
    return {
        "agents": [*names],
        "episodes": len(outcome),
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


def against_all(meet: Callable[[int, int], Match], names: Sequence[str], spec: Spec) -> dict:
    """The first player's results against each of the others, and their means.

    `aggregate` is the mean return, less the most that one of them wins. That is the score of
    Lanctot et al., "Population-based Evaluation in Repeated Rock-Paper-Scissors as a Benchmark for
    Multiagent Reinforcement Learning". The `interval` is the mean return's.
    """
    each = {names[j]: meet(0, j).summary(spec) for j in tqdm(range(1, len(names)), unit="opponent")}
    first, worst = next(iter(each.values())), min(each, key=lambda name: each[name]["mean_return"])
    figures = [name for name in first if name == "mean_return" or name.endswith("_rate")]
    found: dict[str, Any] = {n: float(np.mean([x[n] for x in each.values()])) for n in figures}
    found["interval"], intervals = None, [x["interval"] for x in each.values()]
    if all(intervals):
        margin = float(np.linalg.norm(np.ptp(intervals, axis=1)) / 2 / len(each))
        found["interval"] = [found["mean_return"] - margin, found["mean_return"] + margin]
    loss = -each[worst]["mean_return"]
    found |= {"worst_opponent": worst, "worst_loss": loss, "aggregate": found["mean_return"] - loss}
    return {"episodes": first["episodes"]} | found | {"opponents": each}
