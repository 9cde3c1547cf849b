"""The layers that several parts share."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from agents.networks.torsos import SMALL
from games.cpu import barrier

Quiet = functools.partial(nn.Dense, kernel_init=SMALL)
"""A layer that starts near 0: for outputs, and for the end of a residual branch."""

OUT_OF_PLAY = -1e9


class ResBlocks(nn.Module):
    """A layer to `width`, and residual pairs of layers."""

    width: int
    count: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = nn.Dense(self.width)(x)
        for _ in range(self.count):
            x += Quiet(self.width)(nn.relu(nn.Dense(self.width)(nn.relu(x))))
        return nn.relu(x)


class Gated(nn.Module):
    """AlphaStar's gated linear unit: a layer on x ⊙ σ(W context)."""

    width: int

    @nn.compact
    def __call__(self, x: jax.Array, context: jax.Array) -> jax.Array:
        return nn.Dense(self.width)(x * nn.sigmoid(nn.Dense(x.shape[-1])(context)))


class Conv(nn.Module):
    """3 × 3, as one matrix product.

    On a CPU, XLA's convolution is many times slower inside a scan or over stacked parameters,
    and a league acts in both.
    """

    channels: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        height, width = x.shape[1:3]
        wide = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
        shifts = [wide[:, i : i + height, j : j + width] for i in range(3) for j in range(3)]
        return nn.Dense(self.channels)(jnp.concatenate(shifts, axis=-1))


def fold(x: jax.Array) -> jax.Array:
    """`[M, H/2, W/2, 4 C]` from `[M, H, W, C]`. With a layer after it, a strided convolution."""
    count, height, width, _ = x.shape
    x = x.reshape(count, height // 2, 2, width // 2, -1).swapaxes(2, 3)
    return x.reshape(count, height // 2, width // 2, -1)


def unfold(x: jax.Array) -> jax.Array:
    """The inverse of `fold`."""
    count, height, width, _ = x.shape
    x = x.reshape(count, height, width, 2, -1).swapaxes(2, 3)
    return x.reshape(count, 2 * height, 2 * width, -1)


def flat(parts: Any) -> jax.Array:
    """`[M, D]` floats from a pytree of `[M, ...]`."""
    return jnp.concatenate([jnp.float32(x.reshape(len(x), -1)) for x in jax.tree.leaves(parts)], 1)


def mean_of(rows: jax.Array, present: jax.Array) -> jax.Array:
    """`[M, D]` from `[M, N, D]`, without the padding."""
    return jnp.einsum("mn,mnd->md", present / present.sum(axis=1, keepdims=True).clip(1), rows)


def choose(logits: jax.Array, offered: jax.Array, lead: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The masked logits and a choice: `lead` itself if it is one, or else the best with it added.

    Gumbel noise as `lead` samples from the logits.
    """
    logits = jnp.where(offered, logits, OUT_OF_PLAY)
    if jnp.issubdtype(lead.dtype, jnp.integer):
        return logits, lead
    return logits, barrier(logits + lead).argmax(axis=-1)


def or_none(mask: jax.Array) -> jax.Array:
    """A pointer's choices: those of the mask, or if there are none, choice 0."""
    return jnp.concatenate([~mask.any(axis=-1, keepdims=True), mask], axis=-1)
