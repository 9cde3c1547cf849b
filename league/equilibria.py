"""Nash equilibria of zero-sum matrix games. The row player maximises `payoff`."""

import numpy as np
import scipy
from numpy.typing import ArrayLike

from league import checks
from league.max_entropy import most_even

type Mixtures = tuple[np.ndarray, np.ndarray]

# As shares of the payoffs' range.
_SOLVED, _TIED, _ACCEPTED = 1e-9, 1e-7, 1e-6


def nash_conv(payoff: ArrayLike, row: ArrayLike, column: ArrayLike) -> float:
    """What the two players would gain by best replies, in sum; 0 at an equilibrium.

    Eq. 3 of "Efficient Parallel Design for Self-Play in Two-Player Zero-Sum Games".
    """
    payoff = checks.matrix(payoff)
    row = checks.mixture(row, "row", payoff.shape[0])
    column = checks.mixture(column, "column", payoff.shape[1])
    return max(_gap(payoff, row, column), 0.0)


def nash(payoff: ArrayLike) -> Mixtures:
    """The row and column mixtures of greatest entropy among the equilibria.

    They are unique, and copies of a strategy get equal shares (Balduzzi et al., "Re-evaluating
    Evaluation"). Payoffs within 1e-7 of the table's range may be taken for ties.
    """
    return widened(payoff, linear_nash(payoff))


def linear_nash(payoff: ArrayLike, *, guess: Mixtures | None = None) -> Mixtures:
    """An exact equilibrium, by HiGHS. Cheaper than `nash`, and any one of several.

    `guess` has weights for the rows and the columns, such as a similar game's solution. It is
    returned if it solves this game. Otherwise the program starts with the strategies that it
    uses, and takes in others as they prove better, which is fast if few are needed.
    """
    payoff = _normalised(checks.matrix(payoff))
    if guess is None or not all(np.any(weights) for weights in guess):
        return _linear_program(payoff)
    row, column = (np.asarray(weights) / np.sum(weights) for weights in guess)
    rows, columns, solved = row > 0, column > 0, 0
    while _gap(payoff, row, column) > _SOLVED:
        value = row @ payoff @ column
        rows |= _best(payoff @ column - value, rows)
        columns |= _best(value - row @ payoff, columns)
        if solved == (solved := rows.sum() + columns.sum()):
            break  # what is left is the program's own rounding
        row, column = np.zeros(len(rows)), np.zeros(len(columns))
        row[rows], column[columns] = _linear_program(payoff[np.ix_(rows, columns)])
    return row, column


def widened(payoff: ArrayLike, equilibrium: Mixtures) -> Mixtures:
    """From any equilibrium to the one of greatest entropy."""
    payoff, (row, column) = _normalised(checks.matrix(payoff)), equilibrium
    wide_row = _widened(payoff, row, column)
    symmetric = np.array_equal(payoff, -payoff.T)
    wide_column = wide_row.copy() if symmetric else _widened(-payoff.T, column, row)
    if not _gap(payoff, wide_row, wide_column) <= _ACCEPTED:
        raise ArithmeticError("The search for the equilibrium of greatest entropy failed.")
    return wide_row, wide_column


def _gap(payoff: np.ndarray, row: np.ndarray, column: np.ndarray) -> float:
    return float((payoff @ column).max() - (row @ payoff).min())


def _normalised(payoff: np.ndarray) -> np.ndarray:
    """The same game on [−1, 1]. An antisymmetric one stays so."""
    centred = payoff - (payoff.max() / 2 + payoff.min() / 2)
    # Not by half the range: if that is a rounding error, the centre may be off by as much.
    return centred / (np.abs(centred).max() or 1)


def _best(gains: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """The strategies to take in next: the best of the others, if any of them gains."""
    gains = np.where(taken, -np.inf, gains)
    chosen = np.zeros(len(gains), bool)
    if gains.max() > 0:
        chosen[np.argsort(-gains)[: 16 + taken.sum() // 4]] = True
    return chosen


def _linear_program(payoff: np.ndarray) -> Mixtures:
    """With payoffs made positive, min Σp subject to pᵀA ≥ 1. The duals are the column's mixture."""
    rows, columns = payoff.shape
    tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    # The simplex method is the fastest on small programs; near-copies of a strategy can stall it.
    methods = ("highs-ds", "highs-ipm") if min(rows, columns) < 200 else ("highs-ipm", "highs-ds")
    for options in (tight | {"presolve": False}, {}):
        for method in methods:
            result = scipy.optimize.linprog(
                np.ones(rows), -(payoff.T + 2), -np.ones(columns), method=method, options=options
            )
            if result.success:
                row, column = result.x.clip(min=0), (-result.ineqlin.marginals).clip(min=0)
                row, column = row / row.sum(), column / column.sum()
                if _gap(payoff, row, column) <= _ACCEPTED / 2:
                    return row, column
    raise ArithmeticError(f"HiGHS found no equilibrium of a {rows}×{columns} game.")


def _widened(payoff: np.ndarray, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    # Every equilibrium plays only best replies to `column`, and ties with all that it plays.
    value = (row @ payoff).min()
    replies = (payoff @ column >= value - _TIED) | (row > 0)
    ties = np.column_stack([payoff[np.ix_(replies, column > _TIED)], np.ones(replies.sum())])
    if np.linalg.matrix_rank(ties, tol=_TIED) == len(ties):
        return row  # the only one
    wide = np.zeros(len(row))
    wide[replies] = most_even(payoff[replies] - value, row[replies])
    return wide
