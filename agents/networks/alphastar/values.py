"""A value for winning and for each pseudo-reward. They alone see the opponent's observation."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from agents.networks.alphastar.layers import Quiet, ResBlocks, flat, mean_of
from agents.networks.alphastar.sizes import Size
from games.cpu import barrier

WIN = "win"


class Values(nn.Module):
    """Each is (2/π) atan(π b / 2) of a network's output b, and so within ±1.

    Without an opponent to see, its part of the input is zeros; the parameters are the same.
    """

    size: Size
    rewards: Sequence[str]

    @nn.compact
    def __call__(
        self, core: jax.Array, context: jax.Array, views: Sequence[dict[str, Any]]
    ) -> dict[str, jax.Array]:
        size, theirs = self.size, views[-1]
        # Fused with a league's change of seats, the conversion is not vectorised.
        entities = jnp.float32(barrier(theirs["entities"]))
        entities = mean_of(entities, entities[..., 0] != 0)
        statistics = {name: part for name, part in theirs["so_far"].items() if name != "order"}
        opponent = nn.Dense(size.hidden // 2)(flat((theirs["scalars"], statistics, entities)))
        x = jnp.concatenate([core, context, nn.relu(opponent) * (len(views) > 1)], axis=-1)

        def value(name: str) -> jax.Array:
            width = size.hidden if name == WIN else size.hidden // 4
            b = Quiet(1, name=name)(ResBlocks(width, size.blocks, name=f"{name}_blocks")(x))
            return 2 / jnp.pi * jnp.arctan(jnp.pi / 2 * b[:, 0])

        return {name: value(name) for name in (WIN, *self.rewards)}
