"""The one tally of episodes' scores, in NumPy or in JAX, and what is read from it.

The totals of an episode are a reward for each of its P players. P more columns follow for each
figure of the game's `info`. In a judged game, the last P hold the potential of its last step.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from agents.acting import Record
from experiments.errors import UserError
from games import GameError, Spec, TimeStep, registry
from games.contract import Array, Game

WINDOW = 50
"""Training reports on this many of the latest episodes, as Kabaghe and Roy do."""


def zeros(games: int, spec: Spec) -> np.ndarray:
    return np.zeros((games, spec.players * groups(spec)))


def groups(spec: Spec) -> int:
    """How many columns each player has."""
    return 1 + len(spec.info) + spec.judged


def tally(totals: Array, step: TimeStep) -> Array:
    """The totals of N episodes after one more step. An episode's first row starts them anew."""
    xp = step.reward.__array_namespace__()
    return xp.where(step.valid[:, None], totals + _gains(totals, step), 0)


def follow(totals: jax.Array, record: Record) -> jax.Array:
    """`[T, N, ...]`: the totals after each step of an unroll."""

    def add(totals: jax.Array, row: tuple[TimeStep, jax.Array]) -> tuple[jax.Array, jax.Array]:
        totals = jnp.where(row[1][:, None], 0, totals) + _gains(totals, row[0])
        return totals, totals

    return jax.lax.scan(add, totals, (record.steps, record.first))[1]


def _gains(totals: Array, step: TimeStep) -> Array:
    info = [] if step.info is None else [step.info.swapaxes(1, 2).reshape(len(totals), -1)]
    gains = [step.reward, *info, step.potential * step.last[:, None]]
    return step.reward.__array_namespace__().concatenate(gains, axis=-1)[:, : totals.shape[-1]]


def check(game: Game, is_finite: Array, longest: Array, max_steps: int) -> None:
    """Raises an error if a reward was not finite, or if an episode has gone on too long."""
    if not is_finite:
        raise GameError(
            f"{registry.name_of(game)} paid a reward of NaN or infinity by step {longest:,} of an "
            "episode."
        )
    if longest > max_steps:
        raise UserError(
            f"An episode of {registry.name_of(game)} outlasted "
            f"--max_episode_steps={max_steps}. Give the game a time limit, or raise this one."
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

    def record(self, record: Record) -> "Scoreboard":
        """Adds the steps of an unroll."""
        steps, totals = record.steps, follow(self.running, record)
        rows = jnp.concatenate([self.recent, totals.reshape(steps.last.size, -1)])
        ended = jnp.append(jnp.ones(WINDOW, bool), steps.last).cumsum()
        newest = jnp.searchsorted(ended, ended[-1] + jnp.arange(1 - WINDOW, 1))
        return Scoreboard(totals[-1], rows[newest], self.episodes + steps.last.sum())

    def figures(self, spec: Spec) -> dict[str, Any]:
        """The first seat's results over the window. They are NaN until an episode has finished."""
        xp, counted = self.recent.__array_namespace__(), np.arange(WINDOW)[::-1] < self.episodes
        found = results(self.recent, spec, counted).items()
        return {"episodes": self.episodes} | {
            k: xp.where(counted.any(), x, np.nan) for k, x in found
        }


def lead(totals: Array, spec: Spec) -> Array:
    """Player 0's over the best other, in what decides a match. A lone player has to beat 0."""
    deciding = totals[..., -spec.players :] if spec.judged else totals[..., : spec.players]
    return deciding[..., 0] - (deciding[..., 1:].max(axis=-1) if spec.players > 1 else 0)


def outcome(totals: Array, spec: Spec) -> Array:
    """From −1 to 1: who scored more, or with stakes, the share of them that was won."""
    ahead, xp = lead(totals, spec), totals.__array_namespace__()
    return (ahead / (2 * spec.stakes)).clip(-1, 1) if spec.stakes else xp.sign(ahead)


def info(totals: Array, spec: Spec) -> dict[str, Array]:
    """Player 0's sums of the game's further figures, under their names as metrics."""
    return {f"info/{name}": totals[..., k * spec.players] for k, name in enumerate(spec.info, 1)}


def from_seat(totals: np.ndarray, seat: int | np.ndarray, players: int) -> np.ndarray:
    """The totals of one game or of many, with the columns of each one's own seat first."""
    columns = np.arange(totals.shape[-1])
    order = columns // players * players + (columns + np.asarray(seat)[..., None]) % players
    return np.take_along_axis(totals, order, axis=-1)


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
    figures |= {name: mean(column) for name, column in info(totals, spec).items()}
    for bit, name in enumerate(spec.milestones):
        figures[f"{name}_rate"] = mean(own.astype(int) >> bit & 1)
    return {k: x.item() if isinstance(x, np.generic) else x for k, x in figures.items()}
