"""The one tally of episodes' scores, in NumPy or in JAX, and what is read from it.

The totals of an episode are a reward for each of its P players. In a judged game, P more columns
hold the potential of its last step.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from games import Spec, TimeStep
from games.contract import Array

WINDOW = 50
"""Training reports on this many of the latest episodes, as Kabaghe and Roy do."""


def zeros(games: int, spec: Spec) -> np.ndarray:
    return np.zeros((games, spec.players * (1 + spec.judged)))


def tally(totals: Array, step: TimeStep) -> Array:
    """The totals of N episodes after one more step. An episode's first row starts them anew."""
    gains, xp = step.reward, step.reward.__array_namespace__()
    if totals.shape[-1] > gains.shape[-1]:
        gains = xp.concatenate([gains, step.potential * step.last[:, None]], axis=-1)
    return xp.where(step.valid[:, None], totals + gains, 0)


def by_game(steps: TimeStep, players: int) -> TimeStep:
    """The `[T + 1, N]` rewards and flags of an unroll's `[T + 1, N·P]` steps.

    Its first row was the last of the unroll before, so here it pays nothing and ends nothing.
    """
    new = np.arange(len(steps.valid))[:, None] > 0
    return TimeStep(
        observation=None,
        reward=(steps.reward * new).reshape(len(new), -1, players),
        terminated=steps.terminated[:, ::players] & new,
        truncated=steps.truncated[:, ::players] & new,
        legal={},
        valid=steps.valid[:, ::players],
        potential=steps.potential.reshape(len(new), -1, players),
    )


class Scoreboard(NamedTuple):
    """The game's own scores during training.

    Attributes:
        running: The totals of N episodes in progress.
        recent: Those of the latest `WINDOW` finished episodes, newest last.
        episodes: How many have finished.
    """

    running: jax.Array
    recent: jax.Array
    episodes: jax.Array

    @classmethod
    def empty(cls, games: int, spec: Spec) -> "Scoreboard":
        return cls(*jax.device_put((zeros(games, spec), zeros(WINDOW, spec), np.int32(0))))

    @functools.partial(jax.jit, static_argnames="players")
    def record(self, steps: TimeStep, players: int) -> "Scoreboard":
        """Adds the steps of an unroll."""
        steps = by_game(steps, players)
        running, totals = jax.lax.scan(lambda x, step: (tally(x, step),) * 2, self.running, steps)
        rows = jnp.concatenate([self.recent, totals.reshape(steps.last.size, -1)])
        ended = jnp.append(jnp.ones(WINDOW, bool), steps.last).cumsum()
        newest = jnp.searchsorted(ended, ended[-1] + jnp.arange(1 - WINDOW, 1))
        return Scoreboard(running, rows[newest], self.episodes + steps.last.sum())

    def figures(self, spec: Spec) -> dict[str, Any]:
        """The first seat's results over the window. They are NaN until an episode has finished."""
        xp, counted = self.recent.__array_namespace__(), np.arange(WINDOW)[::-1] < self.episodes
        found = results(self.recent, spec, counted).items()
        return {"episodes": self.episodes} | {
            k: xp.where(counted.any(), x, np.nan) for k, x in found
        }


def lead(totals: Array, spec: Spec) -> Array:
    """Player 0's over the best other, in what decides a match. A lone player has to beat 0."""
    deciding = totals[..., -spec.players :]
    return deciding[..., 0] - (deciding[..., 1:].max(axis=-1) if spec.players > 1 else 0)


def outcome(totals: np.ndarray, spec: Spec) -> np.ndarray:
    """From −1 to 1: who scored more, or with stakes, the share of them that was won."""
    ahead = lead(totals, spec)
    return (ahead / (2 * spec.stakes)).clip(-1, 1) if spec.stakes else np.sign(ahead)


def from_seat(totals: np.ndarray, seat: int, players: int) -> np.ndarray:
    """One game's totals with that seat's columns first."""
    return np.roll(totals.reshape(-1, players), -seat, axis=1).ravel()


def results(totals: Array, spec: Spec, counted: Array | None = None) -> dict[str, Any]:
    """Sums up for player 0 the totals of whole episodes, or of those that are `counted`."""
    own, counted = 1.0 * totals[:, 0], np.ones(len(totals), bool) if counted is None else counted

    def mean(values: Array) -> Array:
        return (values * counted).sum() / counted.sum().clip(1)

    figures = {"mean_return": mean(own)}
    figures["max_return"] = own.max(where=counted, initial=-np.inf)
    figures["min_return"] = own.min(where=counted, initial=np.inf)
    if spec.has_winner:
        ahead = lead(totals, spec)
        outcomes = {"win_rate": ahead > 0, "draw_rate": ahead == 0, "loss_rate": ahead < 0}
        figures |= {name: mean(happened) for name, happened in outcomes.items()}
    for bit, name in enumerate(spec.milestones):
        figures[f"{name}_rate"] = mean(own.astype(int) >> bit & 1)
    return {k: x.item() if isinstance(x, np.generic) else x for k, x in figures.items()}
