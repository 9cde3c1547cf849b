"""What turn-based games share: how they show whose move it is, and random openings."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from games.capabilities import mover_of
from games.contract import Action, Array, JaxGame, Spec, TimeStep


def turn(mover: Array, players: int) -> Array:
    """`[P, P + 1]`: each player's seat, one-hot, and whether that player is to move."""
    xp = jnp if isinstance(mover, jax.Array) else np
    return xp.hstack([np.eye(players, dtype=bool), (np.arange(players) == mover)[:, None]])


class TurnBased:
    """A game that `TakesTurns`, whose observation has a part `turn` that begins as `turn` does."""

    def mover(self, step: TimeStep) -> Array:
        return step.observation["turn"][..., step.reward.shape[-1]].argmax(axis=-1)


@dataclasses.dataclass(frozen=True)
class RandomOpenings:
    """A turn-based JAX game whose episodes begin after 0 to `moves` random moves.

    A move that would end the game is left out, and what these moves pay is not counted.
    """

    game: JaxGame
    moves: int

    @property
    def spec(self) -> Spec:
        return self.game.spec

    def mover(self, step: TimeStep) -> Array:
        return mover_of(self.game, step)

    def init(self, key: jax.Array) -> tuple[Any, TimeStep]:
        start_key, count_key, key = jax.random.split(key, 3)
        count = jax.random.randint(count_key, (), 0, self.moves + 1)

        def move(index: jax.Array, now: tuple[Any, TimeStep]) -> tuple[Any, TimeStep]:
            step_key, *keys = jax.random.split(
                jax.random.fold_in(key, index), 1 + len(now[1].legal)
            )
            action = {
                head: jnp.where(legal, jax.random.uniform(own, legal.shape), -1).argmax(axis=-1)
                for (head, legal), own in zip(now[1].legal.items(), keys, strict=True)
            }
            after = self.game.step(now[0], action, step_key)
            keep = (index < count) & ~after[1].last
            return jax.tree.map(lambda new, old: jnp.where(keep, new, old), after, now)

        state, step = jax.lax.fori_loop(0, self.moves, move, self.game.init(start_key))
        return state, step._replace(reward=jnp.zeros_like(step.reward), valid=jnp.asarray(False))

    def step(self, state: Any, action: Action, key: jax.Array) -> tuple[Any, TimeStep]:
        return self.game.step(state, action, key)
