"""The mixtures that stand for a league, and the games that would make them better known."""

import numpy as np

from league import matchmaking
from league.equilibria import linear_nash
from league.schemes.base import Scheme
from league.solvers import linear
from league.state import League, Role, spread


def equilibrium(
    state: League, among: np.ndarray | None = None, guess: np.ndarray | None = None
) -> np.ndarray:
    """`[N]`: each player's share of its side's Nash equilibrium.

    Args:
        state: The league.
        among: `[N]`, who may be in it. By default they are frozen players who have all met each
            other, because an unplayed cell would read as a draw.
        guess: `[N]` weights from which to start; by default the learners' opponents.
    """
    among = established(state) if among is None else among
    guess = state.opponents.sum(axis=0) if guess is None else guess
    side = state.players.side
    rows, columns = (np.flatnonzero(among & (side == seat)) for seat in (0, side.max()))
    if not len(rows) or not len(columns):
        return np.zeros(len(side))
    payoffs = state.table.payoffs()[np.ix_(rows, columns)]
    row, column = linear_nash(payoffs, guess=(guess[rows], guess[columns]))
    mixture = spread(state, rows, row)
    mixture[columns] = column
    return mixture


def average(state: League, among: np.ndarray | None = None) -> np.ndarray:
    """`[N]`: each side's average policy, in which its k-th main snapshot has a weight of k.

    It needs no payoffs. Self-play circles round an equilibrium, and its average lies nearer to it.
    The weights are those of Brown and Sandholm, "Solving Imperfect-Information Games via
    Discounted Regret Minimization".
    """
    mains, mixture = state.frozen & (state.players.role == Role.MAIN), np.zeros(len(state.frozen))
    for side in np.unique(state.players.side):
        own = mains & (state.players.side == side) & (True if among is None else among)
        mixture[own] = linear(own.sum())
    return mixture


def established(state: League) -> np.ndarray:
    """`[N]`: some of the league's own frozen players, who have all met each other.

    They join from the oldest on. A newcomer need only have met those in the equilibrium so far,
    and the others whom it has not met then leave. So a table that outgrows its games does not
    hold the population back at its first players.
    """
    side, played, known = state.players.side, state.table.played(), np.zeros_like(state.frozen)
    support = None
    for player in np.flatnonzero(state.frozen & ~state.fixed).tolist():
        unmet = known & state.rivals(player) & ~played[player]
        if unmet.any() and known[side == side[player]].any():
            support = equilibrium(state, known) > 1e-9 if support is None else support
            if (unmet & support).any():
                continue
            known &= ~unmet
        known[player], support = True, None
    return known


def lags(state: League, known: np.ndarray) -> bool:
    """Whether `known` has none of the newer half of the league's own frozen players.

    An equilibrium of those would stand for the start of the run, or for its untrained first player.
    """
    own = np.flatnonzero(state.frozen & ~state.fixed)
    return not known[own[len(own) // 2 :]].any()


def most_needed(scheme: Scheme, state: League) -> np.ndarray:
    """`[K, 2]` unplayed pairs: those that the scheme wants, then the frozen ones, for ratings.

    Within each, pairs with a likely opponent in them come first, since an equilibrium can be
    checked against its support alone. Then the newest.
    """
    wanted = np.stack(scheme.wanted(state), axis=1)
    unplayed = np.stack(matchmaking.unplayed(state), axis=1)
    frozen = unplayed[state.frozen[unplayed].all(axis=1)]
    size = len(state.frozen)
    frozen = frozen[~np.isin(frozen @ (size, 1), wanted @ (size, 1))]
    weight = state.opponents.sum(axis=0)
    return np.concatenate(
        [
            pairs[np.lexsort((-pairs[:, 0], -pairs[:, 1], -weight[pairs].sum(axis=1).round(6)))]
            for pairs in (wanted, frozen)
        ]
    )
