"""The spatial encoder: scatter connections put the entities on the map, and a ResNet reads it."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from agents.networks.alphastar.layers import Conv, flat, fold
from agents.networks.alphastar.sizes import Size
from games.cpu import barrier


def scatter(embeddings: jax.Array, cells: jax.Array, height: int, width: int) -> jax.Array:
    """`[M, H, W, C]`: in each cell, the sum of the `[M, N, C]` embeddings that are there."""
    summed = jax.vmap(lambda x, at: jax.ops.segment_sum(x, at, height * width))(embeddings, cells)
    return summed.reshape(len(cells), height, width, -1)


class SpatialEncoder(nn.Module):
    """Gives the map's `[M, D]` embedding, and the skip connections from the largest down."""

    size: Size

    @nn.compact
    def __call__(
        self, layers: jax.Array, entities: jax.Array, cells: jax.Array, present: jax.Array
    ) -> tuple[jax.Array, list[jax.Array]]:
        size, skips = self.size, []
        embeddings = jnp.where(present[..., None], nn.relu(nn.Dense(size.scatter)(entities)), 0)
        scattered = scatter(embeddings, jnp.int32(cells), *layers.shape[1:3])
        x = jnp.concatenate([jnp.float32(layers), scattered], axis=-1)
        for channels in size.channels:
            skips.append(fold(barrier(x)))  # fused, it is not vectorised
            x = nn.relu(nn.Dense(channels)(skips[-1]))
        for _ in range(size.map_blocks):
            x = nn.relu(x + nn.Dense(x.shape[-1])(nn.relu(Conv(x.shape[-1])(x))))
        return nn.relu(nn.Dense(size.hidden // 2)(flat(x))), [*skips, x]
