"""A torso for Ice Hockey's `pixels`, which looks closely around the player's two skaters.

A dense layer on such a glimpse sees where the puck lies from the skater, wherever both are. It
costs far less than a convolution over the whole picture.
"""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from games.entry import Torso

# Stored agents depend on these. All are in rows and columns of the picture.
PICTURE = (84, 84, 4)
RINK = np.s_[10:76, 16:68]
_SKATER, _GLIMPSE, _APART = (3, 2), (24, 20), 7
_MARGIN = (5, 9)
"""From a glimpse's corner to its skater's. The puck is carried below the skater."""
_JERSEY = 64 / 255

_dense = functools.partial(nn.Dense, kernel_init=nn.initializers.he_normal())


def empty_rink() -> np.ndarray:
    """`[66, 52]`: the brightness of the ice and the goals with nobody there, from 0 to 1."""
    screen = np.zeros((210, 160), np.float32)
    screen[42:187, 32:128] = 192 / 255
    screen[42:46, 64:96] = screen[184:187, 64:96] = 0
    return screen.repeat(2, 0).repeat(21, 1).reshape(84, 5, 84, 40).mean(axis=(1, 3))[RINK]


def shade(pictures: jax.Array) -> jax.Array:
    """`[N, 66, 52, 4]`: how much darker the rink is than when it is empty; 3 is black on ice."""
    return 4 * (empty_rink()[..., None] - pictures[:, *RINK])


def skaters(shaded: jax.Array) -> jax.Array:
    """`[N, 2, 2]`: the row and column of the upper and the lower patch of the jerseys' grey.

    Each is on the head or the chest of the right skater about nine times in ten.
    """
    empty = empty_rink()
    cover = shaded[..., -1] / (4 * (empty - _JERSEY))
    mass = nn.relu(1 - jnp.abs(cover - 1) / 0.6) * ((empty > 0.59) | (empty == 0))
    for axis, size in enumerate(_SKATER, 1):
        length = mass.shape[axis] - size + 1
        mass = functools.reduce(
            jnp.add, (jax.lax.slice_in_dim(mass, i, i + length, axis=axis) for i in range(size))
        )
    by_row = mass.max(axis=2)
    first = by_row.argmax(axis=1)
    # The console draws a team with one sprite, so its skaters never share a row.
    second = (by_row * (jnp.abs(np.arange(by_row.shape[1]) - first[:, None]) > _APART)).argmax(1)
    rows = jnp.stack([jnp.minimum(first, second), jnp.maximum(first, second)], axis=1)
    columns = jnp.take_along_axis(mass, rows[..., None], axis=1).argmax(axis=2)
    return jnp.stack([rows, columns], axis=-1)


class Glimpses(nn.Module):
    """One layer on each glimpse and its place, one on the whole rink, and two on all of that."""

    width: int

    @nn.compact
    def __call__(self, pictures: jax.Array) -> jax.Array:
        count, half, shaded = len(pictures), max(self.width // 2, 1), shade(pictures)
        places = skaters(shaded)
        margins = np.stack([_MARGIN, np.subtract(_GLIMPSE, _MARGIN)], axis=1)
        wide = jnp.pad(shaded, [(0, 0), *margins.tolist(), (0, 0)])

        def glimpse(picture: jax.Array, place: jax.Array) -> jax.Array:
            return jax.lax.dynamic_slice(picture, (*place, 0), (*_GLIMPSE, PICTURE[2])).ravel()

        near = jax.vmap(jax.vmap(glimpse, (None, 0)))(wide, places)
        where = places / 32 - 1
        angles = (where[..., None] * np.pi * 2.0 ** np.arange(4)).reshape(count, 2, -1)
        where = jnp.concatenate([where, jnp.sin(angles), jnp.cos(angles)], axis=-1)
        near = _dense(half)(2 * near) + _dense(half)(where) / 2

        two = shaded[..., 1::2]
        coarse = two[:, ::2, ::2] + two[:, ::2, 1::2] + two[:, 1::2, ::2] + two[:, 1::2, 1::2]
        whole = _dense(half)(coarse.reshape(count, -1))
        x = nn.relu(jnp.concatenate([near.reshape(count, -1), whole], axis=-1))
        for _ in range(2):
            x = nn.relu(_dense(self.width)(x))
        return x


TORSO = Torso(
    suits=lambda seen: {x.shape for x in jax.tree.leaves(seen) if x.ndim == 3} == {PICTURE},
    needs="Ice Hockey with --observation=pixels",
    width=256,
    images=Glimpses,
)
