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


def elo(wins: ArrayLike, *, draws: ArrayLike = 0, prior_points: float = 1000.0) -> Elo:
    """The Bradley-Terry fit to `wins[i, j]`, the wins of i over j plus half of their draws.

    Pairs may be unplayed. A normal prior with the deviation `prior_points` keeps an unbeaten
    player's rating finite; above a million it counts as a million. Intervals take games to be
    independent and the model true; see `cyclicity`. They narrow with the `draws[i, j]` of a pair,
    since a draw varies less than a win or a loss.
    """
    wins = checks.matrix(wins, "wins", square=True)
    wins = wins - np.diag(wins.diagonal())
    return _fit(wins / 2, wins.T / 2, np.divide(draws, 2), prior_points, seated=False)[0]


def elo_with_seats(first: ArrayLike, second: ArrayLike, draws: ArrayLike = 0) -> tuple[Elo, Elo]:
    """The ratings, and the points that the first seat is worth, fitted together.

    Of the games with i in the first seat and j in the second, `first[i, j]` are i's wins plus half
    of the `draws[i, j]`, and `second[i, j]` are j's.
    """
    first, second = (checks.matrix(each, "wins", square=True) for each in (first, second))
    return _fit(first, second, np.asarray(draws), 1000.0, seated=True)


def _fit(
    first: np.ndarray, second: np.ndarray, draws: np.ndarray, prior_points: float, seated: bool
) -> tuple[Elo, Elo]:
    """Fits log-odds of skill[i] − skill[j] + skill[−1], where the last is the first seat's."""
    if min(first.min(), second.min(), draws.min()) < 0 or not prior_points > 0:
        raise ValueError("wins must be counts of 0 or more, and prior_points must be positive.")
    size, precision = len(first), (_POINTS / min(prior_points, _WIDEST_PRIOR)) ** 2
    shift = np.append(np.ones(size), 0) / size**0.5

    def odds(skill: np.ndarray) -> np.ndarray:
        return skill[:-1, None] - skill[:-1] + seated * skill[-1]

    def cost(skill: np.ndarray) -> float:
        log_chance = scipy.special.log_expit(odds(skill))
        surprise = second * odds(skill) - (first + second) * log_chance
        return surprise.sum() + precision * skill @ skill / 2

    def curvature(weights: np.ndarray) -> np.ndarray:
        """The prior's, plus each cell's weight times the outer product of its odds' gradient."""
        both, seat = weights + weights.T, seated * (weights.sum(axis=1) - weights.sum(axis=0))
        players = np.column_stack([np.diag(both.sum(axis=1)) - both, seat])
        return np.vstack([players, [*seat, weights.sum()]]) + precision * np.eye(size + 1)

    skill = np.zeros(size + 1)
    for _ in range(200):  # Newton's method, with its step halved until the cost falls
        chance, against = scipy.special.expit(odds(skill)), scipy.special.expit(-odds(skill))
        error, information = second * chance - first * against, (first + second) * chance * against
        gradient = np.append(error.sum(axis=1) - error.sum(axis=0), seated * error.sum())
        # Games say nothing of a shift common to all. Curvature along it keeps the system regular.
        hessian = curvature(information) + np.outer(shift, shift)
        step, before = np.linalg.solve(hessian, gradient + precision * skill), cost(skill)
        while np.abs(step).max() > 1e-7 and cost(skill - step) > before:
            step /= 2
        skill -= step
        if np.abs(step).max() <= 1e-7:
            break
    # A game's variance is p (1 − p) less a quarter of the chance of a draw. A cell's share of that
    # is pulled toward the table's, and the table's toward 0, as by four games each.
    drawn, total = np.minimum(draws / 4, information), information.sum()
    share = (drawn * total + drawn.sum()) / ((information + 1) * (total + 1))
    spread = np.linalg.inv(hessian) - np.outer(shift, shift) / (1 + precision)  # less the shift's
    variance = (spread @ curvature(information * (1 - share)) * spread).sum(axis=1)  # the sandwich
    rating, margin = _POINTS * skill, _POINTS * _Z_95 * variance.clip(0) ** 0.5
    fit = np.stack([rating, rating - margin, rating + margin])
    return Elo(*fit[:, :-1] - rating[:-1].mean()), Elo(*fit[:, -1])


def completed(payoff: np.ndarray, games: np.ndarray) -> np.ndarray:
    """An antisymmetric table in which pairs without `games` get the payoff that Elo expects.

    A sure win pays 1, or the largest payoff if that is more. Boolean `games` tell only who has met.
    """
    if (met := (games > 0) | np.eye(len(games), dtype=bool)).all():
        return payoff
    reach, counts = (
        max(np.abs(payoff[met]).max(), 1),
        1000 * games if games.dtype == bool else games,
    )
    skill = elo(counts * (1 + payoff / reach) / 2).rating / _POINTS
    return np.where(met, payoff, reach * np.tanh((skill[:, None] - skill) / 2))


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


def cyclicity(payoff: ArrayLike, met: ArrayLike = True) -> float:
    """The share of an antisymmetric table's sum of squares that differences of skill leave out.

    It is 0 if payoff[i, j] = skill[i] − skill[j], and 1 for rock-paper-scissors. This is the
    cyclic part of the Hodge decomposition in Balduzzi et al., "Re-evaluating Evaluation". Only the
    pairs that have `met[i, j]` count.
    """
    met = np.broadcast_to(np.asarray(met, bool), np.shape(payoff))
    payoff = checks.matrix(payoff, square=True) * met
    if np.abs(payoff + payoff.T).max() > 1e-6 * np.abs(payoff).max():
        raise ValueError("payoff must be antisymmetric; for win rates w, pass 2 w − 1.")
    skill = np.linalg.lstsq(np.diag(met.sum(axis=1)) - met, payoff.sum(axis=1))[0]
    cycles = payoff - met * (skill[:, None] - skill)
    return float((cycles**2).sum() / ((payoff**2).sum() or 1))
