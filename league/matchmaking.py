"""Who plays whom, and what the league learns from it. The same for every scheme."""

from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike

from league.state import League, Role, updated


class Matches(NamedTuple):
    """G games. In an asymmetric game, each player takes the seat of its side.

    Attributes:
        home: `[G]` learners, which learn from their games.
        away: `[G]` opponents.
        away_learns: `[G]`, whether the opponent is to learn from the game too.
    """

    home: np.ndarray
    away: np.ndarray
    away_learns: np.ndarray


def match(state: League, key: jax.Array, learners: ArrayLike) -> Matches:
    """Draws an opponent for each entry of `learners`, from the scheme's last plan."""
    home = np.atleast_1d(learners)
    if home.dtype.kind not in "iu" or ((home < 0) | (home >= len(state.opponents))).any():
        raise ValueError(f"The learners are 0 to {len(state.opponents) - 1}, got {home}.")
    draws, away = generator(key).random(len(home)), np.zeros(len(home), int)
    for learner in np.unique(home):
        chances = state.opponents[learner].cumsum()
        if not chances[-1]:
            raise ValueError("There is no plan yet; call the scheme's `plan` first.")
        games = home == learner
        away[games] = chances.searchsorted(draws[games] * chances[-1], side="right")
    return Matches(home, away, _learns_away(state, home, away))


def shortlist(state: League, key: jax.Array, size: int) -> np.ndarray:
    """`[L, N]`: the plan, with at most `size` frozen opponents for each learner.

    They are drawn by systematic sampling, and each is weighted by the inverse of its chance of
    being drawn. So the shortlist's mean is the plan, and a plan that fits is kept as it is.
    """
    opponents, first = state.opponents.copy(), len(state.opponents)
    for row, offset in zip(opponents[:, first:], generator(key).random(first), strict=True):
        if np.count_nonzero(row) > size:
            rest = np.sort(row).cumsum()[::-1][:size]  # without the 0, 1, … likeliest
            drawn_with = np.minimum(row * ((size - np.arange(size)) / rest).max(), 1)
            drawn = drawn_with.cumsum().searchsorted(offset + np.arange(size), side="right")
            drawn = drawn.clip(max=np.flatnonzero(row)[-1])
            weights = row[drawn] / drawn_with[drawn]
            row[:] = np.bincount(drawn, weights, len(row))
    return opponents


def favour_fixed(state: League, share: float) -> League:
    """Gives this share of each main agent's planned matches to the fixed players, evenly."""
    opponents = state.opponents.copy()
    for learner in np.flatnonzero(~state.frozen & (state.players.role == Role.MAIN)).tolist():
        if (fixed := state.fixed & state.rivals(learner)).any():
            opponents[learner] = (1 - share) * opponents[learner] + share * fixed / fixed.sum()
    return state._replace(opponents=opponents)


def record(
    state: League, home: ArrayLike, away: ArrayLike, outcome: ArrayLike, steps: ArrayLike = 0
) -> League:
    """Enters finished games, whose `outcome` is home's, from −1 to 1.

    `steps` is the length of each training game, and counts for all who learn from it. Leave it
    at 0 for evaluation.
    """
    state = state._replace(table=state.table.record(home, away, outcome))
    home, away = np.atleast_1d(home).astype(int), np.atleast_1d(away).astype(int)
    if not state.symmetric and (state.players.side[home] == state.players.side[away]).any():
        raise ValueError("Two players of one side cannot meet in an asymmetric game.")
    if not np.any(steps):
        return state
    steps, shared = np.broadcast_to(steps, home.shape), _learns_away(state, home, away)
    return trained(state, np.append(home, away[shared]), np.append(steps, steps[shared]))


def trained(state: League, learners: ArrayLike, steps: ArrayLike) -> League:
    """Counts steps of training that are not tied to a recorded game."""
    total = state.learners.steps.copy()
    np.add.at(total, np.asarray(learners, int), np.asarray(steps, int))
    return updated(state, np.arange(len(total)), steps=total)


def experience(state: League) -> np.ndarray:
    """`[L, N]`: against whom each learner's data is played."""
    games, count = state.shares[:, None] * state.opponents, len(state.opponents)
    home, away = np.indices((count, count))
    games[:, :count] += (games[:, :count] * _learns_away(state, home, away)).T
    return games / games.sum(axis=1, keepdims=True).clip(1e-300)


def unplayed(state: League, *, among_frozen: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """The `(home, away)` pairs that could meet and have no result, each once."""
    played = state.table.played() if among_frozen else state.table.live.any(axis=0)
    home, away = np.nonzero(~played)
    side = state.players.side
    wanted = (home < away) & ((side[home] != side[away]) | state.symmetric)
    return home[wanted], away[wanted]


def generator(key: jax.Array) -> np.random.Generator:
    """NumPy's generator for a key. Draws of changing shapes then compile nothing."""
    data = key if isinstance(key, np.ndarray) else jax.random.key_data(key)
    return np.random.default_rng(np.asarray(data))


def _learns_away(state: League, home: np.ndarray, away: np.ndarray) -> np.ndarray:
    sharing = np.append(state.learners.learns_away, False)  # the last stands for all the frozen
    return (away == home) | sharing[np.minimum(away, len(sharing) - 1)]
