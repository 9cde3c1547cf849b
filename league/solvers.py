"""Meta-solvers: from the payoffs among some players to the mixture that a learner should face."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from league import checks
from league.equilibria import Mixtures, linear_nash, widened

WEIGHTINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "hard": lambda x: (1 - x) ** 2,
    "variance": lambda x: x * (1 - x),
    "capped_linear": lambda x: np.minimum(0.5, 1 - x),
    "uniform": np.ones_like,
}


def pfsp(win_rates: ArrayLike, weighting: str = "hard") -> np.ndarray:
    """Prioritised fictitious self-play: how often to face each opponent, given the win rates x.

    `hard` weighs by (1 − x)², `variance` by x (1 − x), and `capped_linear` by min(0.5, 1 − x).
    If all the weights vanish, it is `uniform`. Vinyals et al., "Grandmaster level in StarCraft II
    using multi-agent reinforcement learning".
    """
    if weighting not in WEIGHTINGS:
        raise ValueError(f"There is no weighting {weighting!r}; choose from {list(WEIGHTINGS)}.")
    win_rates = checks.within(win_rates, "win_rates", 0, 1)
    if not len(win_rates):
        raise ValueError("win_rates is empty, so there is no opponent to choose.")
    weights = WEIGHTINGS[weighting](win_rates)
    return weights / weights.sum() if weights.sum() >= 1e-10 else _uniform(len(weights))


def linear(size: int) -> np.ndarray:
    """The mixture in which the k-th of so many players has a weight of k."""
    return np.arange(1, size + 1) / max(size * (size + 1) / 2, 1)


def fictitious_play(payoff: ArrayLike, steps: int = 1000) -> Mixtures:
    """The average play of two who start uniform, and best reply to each other's average so far."""
    payoff = checks.matrix(payoff)
    by_row, by_column = list(payoff), list(np.ascontiguousarray(payoff.T))
    row, column = map(_uniform, payoff.shape)
    row_gains, column_losses = payoff @ column, row @ payoff
    for _ in range(steps):
        i, j = row_gains.argmax(), column_losses.argmin()
        row_gains += by_column[j]
        column_losses += by_row[i]
        row[i] += 1
        column[j] += 1
    return row / row.sum(), column / column.sum()


def rectified(mixture: ArrayLike, payoffs: ArrayLike, value: float = 0.0) -> np.ndarray:
    """A mixture, cut down to the opponents that a policy with these `payoffs` beats or ties.

    To tie is to get the game's `value`. If no opponent is left, the mixture stays whole.
    Balduzzi et al., "Open-ended Learning in Symmetric Zero-sum Games".
    """
    payoffs = checks.within(payoffs, "payoffs", -np.inf, np.inf)
    mixture = checks.mixture(mixture, "mixture", len(payoffs))
    kept = np.where(payoffs >= value - 1e-9, mixture, 0)
    return kept / kept.sum() if kept.sum() > 1e-9 else mixture


class MetaGame(NamedTuple):
    """What a meta-solver is told.

    Attributes:
        payoff: `[R, C]`, of the players on the learner's side against its candidate opponents.
        learner: `[C]`, the learner's own payoffs against those opponents.
        guess: Weights for the rows and the columns, from an earlier solution; possibly zeros.
    """

    payoff: np.ndarray
    learner: np.ndarray
    guess: Mixtures


def _uniform(size: int) -> np.ndarray:
    return np.full(size, 1 / size)


def _nash(game: MetaGame) -> Mixtures:
    return linear_nash(game.payoff, guess=game.guess)


def _max_entropy_nash(game: MetaGame) -> Mixtures:
    return widened(game.payoff, _nash(game))


def _rectified_nash(game: MetaGame) -> Mixtures:
    row, column = _nash(game)
    return row, rectified(column, game.learner, row @ game.payoff @ column)


def _prioritised(weighting: str) -> Callable[[MetaGame], Mixtures]:
    return lambda game: (_uniform(len(game.payoff)), pfsp((1 + game.learner) / 2, weighting))


WHOLE_TABLE_SOLVERS: dict[str, Callable[[MetaGame], Mixtures]] = {
    "nash": _nash,
    "max_entropy_nash": _max_entropy_nash,
    "rectified_nash": _rectified_nash,
    "fictitious_play": lambda game: fictitious_play(game.payoff),
}
META_SOLVERS = WHOLE_TABLE_SOLVERS | {
    "uniform": _prioritised("uniform"),
    "linear": lambda game: (linear(len(game.payoff)), linear(len(game.learner))),
    "pfsp_hard": _prioritised("hard"),
    "pfsp_variance": _prioritised("variance"),
    "pfsp_capped_linear": _prioritised("capped_linear"),
}
"""Each gives the mixture of the learner's own side, which weighs a soup, and its opponents'."""


class SolverError(ArithmeticError):
    """A meta-solver of the user's gave no pair of mixtures."""


def solve(meta_solver: str | Callable[[np.ndarray], Mixtures], game: MetaGame) -> Mixtures:
    """By a name in `META_SOLVERS`, or by a function of the payoffs, whose answer is checked."""
    if isinstance(meta_solver, str):
        return META_SOLVERS[meta_solver](game)
    answer, (rows, columns) = meta_solver(game.payoff), game.payoff.shape
    try:
        row, column = answer
        return checks.mixture(row, "row", rows), checks.mixture(column, "column", columns)
    except (TypeError, ValueError) as error:
        raise SolverError(
            f"A meta-solver must return a mixture of the rows and one of the columns: {error}"
        ) from None
