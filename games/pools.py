"""Runs any game as a pool, with independent seeds."""

import functools
import os
from collections.abc import Sequence

import jax
import numpy as np

from games.contract import Action, Game, JaxGame, Pool, TimeStep, init_batch, step_batch


def open_pool(game: Game, count: int, seed: int | Sequence[int]) -> Pool:
    """Starts `count` games. Pools with different seeds share no random stream.

    Hashing gives each game a seed of its own. With `seed + i`, runs 0 and 1 would share all
    of their games but one.
    """
    seeds = [int(word) >> 1 for word in np.random.SeedSequence(seed).generate_state(count)]
    return _JaxPool(game, seeds) if isinstance(game, JaxGame) else game.open(seeds)


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _JaxPool:
    """Holds the state of JAX games, for callers that step from Python."""

    def __init__(self, game: JaxGame, seeds: Sequence[int]) -> None:
        self._game = game
        self._init = jax.jit(functools.partial(init_batch, game, count=len(seeds)))
        self._key = jax.random.key(seeds[0])
        self._step = jax.jit(functools.partial(step_batch, game))

    def reset(self) -> TimeStep:
        self._key, key = jax.random.split(self._key)
        self._state, step = self._init(key)
        self._last = step.last
        return jax.device_get(step)

    def step(self, action: Action) -> TimeStep:
        self._key, key = jax.random.split(self._key)
        self._state, step = self._step(self._state, self._last, action, key)
        self._last = step.last
        return jax.device_get(step)

    def render(self) -> np.ndarray | None:
        if not hasattr(self._game, "render"):
            return None
        return np.asarray(self._game.render(jax.tree.map(lambda leaf: leaf[0], self._state)))

    def close(self) -> None:
        """JAX games hold nothing but arrays."""
