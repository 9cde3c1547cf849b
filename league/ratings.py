"""How strong players and populations are, and how far one number can say so."""

import heapq
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from league import checks
from league.equilibria import linear_nash, nash

_POINTS = 400 / np.log(10)  # Elo points per unit of log-odds
_Z_95 = 1.959964
_WIDEST_PRIOR = 1e6  # in points; a wider one is lost in rounding, and changes no finite rating


class Elo(NamedTuple):
    """Ratings with a mean of 0. A lead of 400 points means odds of 10 to 1.

    Attributes:
        rating: `[N]`.
        low: `[N]`, the lower end of a 95% interval.
        high: `[N]`, its upper end.
    """

    rating: np.ndarray
    low: np.ndarray
    high: np.ndarray


def elo(wins: ArrayLike, *, prior_points: float = 1000.0) -> Elo:
    """The Bradley-Terry fit to `wins[i, j]`, the wins of i over j plus half of their draws.

    Pairs may be unplayed. A normal prior with the deviation `prior_points` keeps an unbeaten
    player's rating finite; above a million it counts as a million. Intervals come from the
    curvature at the fit, and take games to be independent and the model true; see `cyclicity`.
    """
    wins = checks.matrix(wins, "wins", square=True)
    if wins.min() < 0 or not prior_points > 0:
        raise ValueError("wins must be counts of 0 or more, and prior_points must be positive.")
    wins = wins - np.diag(wins.diagonal())
    games, size = wins + wins.T, len(wins)
    precision = (_POINTS / min(prior_points, _WIDEST_PRIOR)) ** 2

    def cost(skill: np.ndarray) -> float:
        surprise = -wins * scipy.special.log_expit(skill[:, None] - skill)
        return surprise.sum() + precision * skill @ skill / 2

    skill = np.zeros(size)
    for _ in range(200):  # Newton's method, with its step halved until the cost falls
        chance = scipy.special.expit(skill[:, None] - skill)
        gradient = (wins.T * chance - wins * chance.T).sum(axis=1) + precision * skill
        information = games * chance * chance.T
        # Games say nothing of a shift common to all. Curvature along it keeps the system regular.
        hessian = np.diag(information.sum(axis=1) + precision) - information + 1 / size
        step, before = np.linalg.solve(hessian, gradient), cost(skill)
        while np.abs(step).max() > 1e-7 and cost(skill - step) > before:
            step /= 2
        skill -= step
        if np.abs(step).max() <= 1e-7:
            break
    variance = np.linalg.inv(hessian).diagonal() - 1 / ((1 + precision) * size)  # less the shift's
    rating, margin = _POINTS * (skill - skill.mean()), _POINTS * _Z_95 * variance.clip(0) ** 0.5
    return Elo(rating, rating - margin, rating + margin)


def elo_without_counts(win_rates: ArrayLike, met: ArrayLike) -> Elo:
    """Elo from the `win_rates[i, j]` of the pairs that `met`, in an unknown number of games.

    The ratings take the rates for exact. The intervals are those of one game a pair, the least
    that there can have been, so they are upper bounds.
    """
    wins = checks.matrix(win_rates, "win_rates", square=True) * np.asarray(met, bool)
    rating, widest = elo(1000 * wins).rating, elo(wins)
    margin = widest.high - widest.rating
    low, high = np.minimum(rating, widest.rating), np.maximum(rating, widest.rating)
    return Elo(rating, low - margin, high + margin)


def strongest_cycles(payoff: ArrayLike, count: int = 10) -> np.ndarray:
    """`[K, 3]` players i, j, k of whom i beats j, j beats k and k beats i, with K up to `count`.

    A cycle is as strong as the least of its three payoffs, and the strongest comes first.
    """
    payoff = checks.matrix(payoff, square=True)
    best: list[tuple] = []
    for i in range(len(payoff)):  # the cycle's lowest index, so that each is found once
        j, k = (i + 1 + np.flatnonzero(wins[i + 1 :] > 0) for wins in (payoff[i], payoff[:, i]))
        least = np.minimum(np.minimum.outer(payoff[i, j], payoff[k, i]), payoff[np.ix_(j, k)])
        floor = -best[-1][0] if len(best) == count > 0 else 0
        found = [(-least[a, b], i, j[a], k[b]) for a, b in np.argwhere(least > floor)]
        best = heapq.nsmallest(count, best + found)
    return np.array([players for _, *players in best], int).reshape(-1, 3)


def nash_average(payoff: ArrayLike) -> np.ndarray:
    """Each row's payoff against the maximum-entropy equilibrium. Copies do not sway it.

    Balduzzi et al., "Re-evaluating Evaluation".
    """
    return checks.matrix(payoff) @ nash(payoff)[1]


def relative_population_performance(payoff: ArrayLike) -> float:
    """What the rows' population gets against the columns' when both play their equilibrium.

    Balduzzi et al., "Open-ended Learning in Symmetric Zero-sum Games".
    """
    row, column = linear_nash(payoff)
    return float(row @ checks.matrix(payoff) @ column)


def cyclicity(payoff: ArrayLike) -> float:
    """The share of an antisymmetric table's sum of squares that differences of skill leave out.

    It is 0 if payoff[i, j] = skill[i] − skill[j], and 1 for rock-paper-scissors. This is the
    cyclic part of the Hodge decomposition in Balduzzi et al., "Re-evaluating Evaluation".
    """
    payoff = checks.matrix(payoff, square=True)
    if np.abs(payoff + payoff.T).max() > 1e-6 * np.abs(payoff).max():
        raise ValueError("payoff must be antisymmetric; for win rates w, pass 2 w − 1.")
    skill = payoff.mean(axis=1)
    cycles = payoff - (skill[:, None] - skill)
    return float((cycles**2).sum() / ((payoff**2).sum() or 1))
