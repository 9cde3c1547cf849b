"""The head that chooses a cell of the map."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from agents.networks.alphastar.layers import Conv, Quiet, choose, flat, or_none, unfold
from agents.networks.alphastar.sizes import Size


class TargetPointHead(nn.Module):
    """The embedding, shaped as a map, meets the smallest skip connection and is scaled back up."""

    size: Size

    @nn.compact
    def __call__(
        self, embedding: jax.Array, skips: list[jax.Array], allowed: jax.Array, lead: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        size, (*larger, smallest) = self.size, skips
        count, height, width, channels = smallest.shape
        as_map = nn.Dense(height * width * 4)(embedding).reshape(count, height, width, 4)
        x = nn.Dense(channels)(nn.relu(jnp.concatenate([as_map, smallest], axis=-1)))
        for _ in range(size.map_blocks):
            x = _GatedResBlock()(x, embedding)
        for skip, wanted in zip(larger[::-1], [*size.channels[-2::-1], 1], strict=True):
            x = nn.relu(x + nn.Dense(x.shape[-1])(skip))
            x = unfold((Quiet if wanted == 1 else nn.Dense)(4 * wanted)(x))
        return choose(jnp.pad(flat(x), [(0, 0), (1, 0)]), or_none(allowed), lead)


class _GatedResBlock(nn.Module):
    """The embedding gates the branch, and modulates it as in Perez et al.'s FiLM: (1 + γ) x + β."""

    @nn.compact
    def __call__(self, x: jax.Array, embedding: jax.Array) -> jax.Array:
        channels = x.shape[-1]
        gamma, beta, gate = (Quiet(channels)(embedding)[:, None, None] for _ in range(3))
        branch = nn.relu((1 + gamma) * Conv(channels)(nn.relu(x)) + beta)
        return x + nn.sigmoid(gate) * nn.Dense(channels)(branch)
