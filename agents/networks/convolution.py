"""The Nature CNN's convolutions, in the forms in which a CPU computes their gradients fastest."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from games.cpu import barrier

_IMAGES_IN_CACHE = 4


def folded_conv(
    x: jax.Array, kernel: jax.Array, strides: Sequence[int], padding: str, **options: Any
) -> jax.Array:
    """An unpadded convolution whose strides divide its kernel, computed at stride 1.

    Each stride's block of pixels becomes channels. On a CPU, a strided gradient is much slower.
    """
    assert padding == "VALID"
    down, across = strides

    def fold(images: jax.Array) -> jax.Array:
        rows, columns = images.shape[1] // down, images.shape[2] // across
        whole = images[:, : rows * down, : columns * across]
        blocks = whole.reshape(len(images), rows, down, columns, -1).swapaxes(2, 3)
        return blocks.reshape(len(images), rows, columns, -1)

    def plain(images: jax.Array, weights: jax.Array) -> jax.Array:
        return jax.lax.conv_general_dilated(images, weights, (1, 1), padding, **options)

    kernel = jnp.moveaxis(fold(jnp.moveaxis(kernel, -1, 0)), 0, -1)
    if jax.default_backend() != "cpu" or x.dtype != jnp.float32:
        return plain(fold(x), kernel)
    conv = jax.custom_jvp(plain)
    conv.defjvps(
        lambda tangent, _, images, weights: plain(tangent, weights),
        lambda tangent, _, images, weights: _by_patches(images, tangent),
    )
    return conv(barrier(fold(x)), kernel)  # or it would be folded twice


def _by_patches(images: jax.Array, kernel: jax.Array) -> jax.Array:
    """An unpadded convolution as matrix products, on so few images that their patches stay cached.

    Its transpose gives the kernel's gradient in two thirds of the time of XLA's own.
    """
    down, across, _, channels = kernel.shape
    rows, columns = images.shape[1] - down + 1, images.shape[2] - across + 1

    @jax.checkpoint
    def product(few: jax.Array) -> jax.Array:
        shifts = [few[:, i : i + rows, j : j + columns] for i in range(down) for j in range(across)]
        return jnp.concatenate(shifts, axis=-1) @ kernel.reshape(-1, channels)

    parts = images.reshape(-1, math.gcd(len(images), _IMAGES_IN_CACHE), *images.shape[1:])
    return jax.lax.map(product, parts).reshape(len(images), rows, columns, channels)
