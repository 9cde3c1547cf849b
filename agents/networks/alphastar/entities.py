"""The entity encoder: a transformer over the list, blind to its order and to its padding."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from agents.networks.alphastar.layers import OUT_OF_PLAY, Quiet, mean_of
from agents.networks.alphastar.sizes import Size
from games.cpu import barrier


class EntityEncoder(nn.Module):
    """From `[M, N, F]`: each entity's embedding, and one `[M, D]` for them all."""

    size: Size

    @nn.compact
    def __call__(self, entities: jax.Array, present: jax.Array) -> tuple[jax.Array, jax.Array]:
        size = self.size
        x = nn.relu(nn.Dense(size.entity)(jnp.float32(entities)))
        for _ in range(size.transformer_layers):
            x += _Attention(size.attention_heads)(x, present)
            x += Quiet(size.entity)(nn.relu(nn.Dense(size.feed_forward)(x)))
        return x, nn.relu(nn.Dense(size.entity)(mean_of(nn.relu(x), present)))


class _Attention(nn.Module):
    heads: int

    @nn.compact
    def __call__(self, x: jax.Array, present: jax.Array) -> jax.Array:
        width, answers = x.shape[-1] // self.heads, []
        padding = jnp.where(present[:, None], 0, OUT_OF_PLAY)
        for _ in range(self.heads):
            query, key, value = (nn.Dense(width, use_bias=False)(x) for _ in range(3))
            scores = jnp.einsum("mik,mjk->mij", query / width**0.5, key)
            weights = barrier(nn.softmax(scores + padding))  # slower fused
            answers.append(weights @ value)
        return Quiet(x.shape[-1])(jnp.concatenate(answers, axis=-1))
