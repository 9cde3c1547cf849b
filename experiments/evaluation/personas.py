"""Plays the bots of a game that has several, each of which keeps a persona for an episode."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from agents.acting import by_player
from games.contract import Action, TimeStep

SCRIPTED = "scripted"


def is_scripted(name: object) -> bool:
    """Whether a contestant is `scripted`, or one such as `scripted:rush:expert`."""
    return isinstance(name, str) and name.partition(":")[0] == SCRIPTED


class Personas:
    """Chooses for every seat of every game, and draws a new persona when an episode starts."""

    def __init__(self, game: Any, name: str, seed: int) -> None:
        bot = game.bot(name.partition(":")[2])
        self._key, self._shape = jax.random.key(seed), (0, 0)
        self._who: Any = None

        def redraw(who: Any, valid: jax.Array, key: jax.Array) -> tuple[Any, jax.Array, jax.Array]:
            key, draw_key, act_key = jax.random.split(key, 3)
            new = jax.vmap(bot.draw)(jax.random.split(draw_key, len(valid)))
            keep = jax.vmap(jnp.where)
            return jax.tree.map(lambda a, b: keep(valid, a, b), who or new, new), key, act_key

        def act(step: TimeStep, who: Any, key: jax.Array) -> Action:
            keys = jax.random.split(key, step.reward.size)
            action = jax.vmap(bot.act)(by_player(step), who, keys)
            return {head: each.reshape(step.reward.shape) for head, each in action.items()}

        # Apart, so that all of a game's bots share the large program.
        self._redraw, self._act = jax.jit(redraw), jax.jit(act)

    def __call__(self, step: TimeStep) -> Action:
        self._shape = step.reward.shape
        valid = step.valid.repeat(self._shape[1])
        self._who, self._key, key = self._redraw(self._who, valid, self._key)
        return jax.device_get(self._act(step, self._who, key))

    @property
    def ratings(self) -> np.ndarray:
        """`[N, P]`, of those who chose last."""
        return np.asarray(self._who.rating).reshape(self._shape)
