"""Runs any game as a pool, with independent seeds."""

import functools
import os
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from games.capabilities import HasRaces, StepsSeparately, has
from games.contract import Action, Cast, Game, JaxGame, Pool, TimeStep, init_batch, step_each


def open_pool(game: Game, count: int, seed: int | Sequence[int]) -> Pool:
    """Starts `count` games. Pools with different seeds share no random stream.

    Hashing gives each game a seed of its own. With `seed + i`, runs 0 and 1 would share all
    of their games but one.
    """
    return open_with(game, seeds_from(seed, count))


def seeds_from(seed: int | Sequence[int], count: int) -> list[int]:
    """One for each of so many games."""
    return [int(word) >> 1 for word in np.random.SeedSequence(seed).generate_state(count)]


def open_with(game: Game, seeds: Sequence[int]) -> Pool:
    """Starts a game for each seed."""
    return JaxPool(game, seeds) if isinstance(game, JaxGame) else game.open(seeds)


def open_separable(game: Game, seeds: Sequence[int]) -> Any:
    """A pool with `step_only`: the game's own, or else one made of a pool for each game."""
    if isinstance(pool := open_with(game, seeds), StepsSeparately):
        return pool
    pool.close()
    return _Singles([open_with(game, [seed]) for seed in seeds])


def step_unfinished(pool: Any, action: Action, unfinished: np.ndarray) -> TimeStep:
    """Steps these `[N]` games. The others, which have ended for good, go on only if they must."""
    if isinstance(pool, StepsSeparately):
        return pool.step_only(action, unfinished)
    if has(pool, "retire"):
        pool.retire(~unfinished)
    return pool.step(action)


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _part_size(games: int) -> int:
    """So many games are computed at once, by one compiled program, if only some are needed."""
    return min(max(-(-games // 4), 16), games)


class JaxPool:
    """Holds the state of JAX games, for callers that step from Python."""

    _state: Any = None
    _cast: Cast | None = None

    def __init__(self, game: JaxGame, seeds: Sequence[int]) -> None:
        self._game: Any = game
        self._init = jax.jit(functools.partial(init_batch, game, count=len(seeds)))
        self._key = jax.random.key(seeds[0])
        self._step = jax.jit(functools.partial(_step_some, game))

    def reseed(self, seed: int) -> None:
        """From the next `reset` on, it plays as a new pool with this seed would."""
        self._key = jax.random.key(seeds_from(seed, 1)[0])

    def reset(self) -> TimeStep:
        if self._cast is not None:
            return self._reset_as_cast()
        self._key, key = jax.random.split(self._key)
        self._state, self._shown = self._init(key)
        self._last = self._shown.last
        return jax.device_get(self._shown)

    def step(self, action: Action) -> TimeStep:
        return self.step_only(action, np.ones(len(self._last), bool))

    def step_only(self, action: Action, moving: np.ndarray) -> TimeStep:
        games = self._state, self._last, self._shown
        self._key, (self._state, self._last, self._shown) = self._step(
            games, action, moving, self._key
        )
        return jax.device_get(self._shown)

    def recast(self, cast: Cast) -> None:
        if isinstance(self._game, HasRaces):
            self._cast = cast
            if self._state is not None:
                self._state = jax.vmap(self._game.recast)(self._state, cast)

    @property
    def states(self) -> Any:
        """Of all its games, on a first axis."""
        return self._state

    def position(self, index: int) -> Any:
        return jax.tree.map(lambda leaf: np.asarray(leaf)[index], self._state)

    def save(self, index: int) -> Any:
        return _spread((self._state, self._last), index)

    def restore(self, saved: Any) -> None:
        self._state, self._last = saved

    def render(self) -> np.ndarray | None:
        if not has(self._game, "render"):
            return None
        picture = self._game.render(jax.tree.map(lambda leaf: leaf[0], self._state))
        return None if picture is None else np.asarray(picture)

    def close(self) -> None:
        """JAX games hold nothing but arrays."""

    def _reset_as_cast(self) -> TimeStep:
        """A restart keeps nothing of a state but its cast, so `init` need not be compiled."""
        shapes = jax.eval_shape(self._init, self._key)
        blank, step = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
        self._state = jax.vmap(self._game.recast)(blank, self._cast)
        self._last, self._shown = np.ones(step.valid.shape, bool), step
        return self.step(self._game.spec.blank_action(*step.reward.shape))


class _Singles:
    def __init__(self, pools: Sequence[Pool]) -> None:
        self._pools, self.render = pools, pools[0].render

    def reset(self) -> TimeStep:
        self._rows = [pool.reset() for pool in self._pools]
        return self._joined()

    def step(self, action: Action) -> TimeStep:
        return self.step_only(action, np.ones(len(self._pools), bool))

    def step_only(self, action: Action, moving: np.ndarray) -> TimeStep:
        for index in np.flatnonzero(moving).tolist():
            own = {head: choice[index : index + 1] for head, choice in action.items()}
            self._rows[index] = self._pools[index].step(own)
        return self._joined()

    def close(self) -> None:
        for pool in self._pools:
            pool.close()

    def _joined(self) -> TimeStep:
        return jax.tree.map(lambda *leaves: np.concatenate(leaves), *self._rows)


def _step_some(game: JaxGame, games: Any, action: Action, moving: jax.Array, key: jax.Array) -> Any:
    """The next key, and the games' states, ends and steps. Only parts that move are computed."""
    count, size = len(moving), _part_size(len(moving))
    key, subkey = jax.random.split(key)
    keys = jax.random.split(subkey, count)
    order = jnp.flatnonzero(moving, size=count + -count % size, fill_value=count).reshape(-1, size)

    def step(part: jax.Array, games: Any) -> Any:
        rows = order[part]
        own = jax.tree.map(lambda x: x[rows.clip(max=count - 1)], (*games[:2], action, keys))
        state, shown = step_each(game, *own)
        after = state, shown.last, shown
        return jax.tree.map(lambda x, new: x.at[rows].set(new, mode="drop"), games, after)

    return key, jax.lax.fori_loop(0, -(-moving.sum() // size), step, games)


@jax.jit
def _spread(batch: Any, index: int) -> Any:
    return jax.tree.map(lambda x: jnp.broadcast_to(x[index], x.shape), batch)
