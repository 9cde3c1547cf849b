"""Draws the court from the side."""

import jax
import jax.numpy as jnp

from games.slime_volley import physics
from games.slime_volley.physics import GROUND, NET_RADIUS, NET_TOP, SIDES, WALL, Court

_PIXELS = 10
"""For each unit of length."""

_SKY, _SAND, _BALL = (28, 31, 36), (150, 140, 110), (255, 220, 90)
_SLIMES = (70, 140, 255), (255, 90, 70)


def draw(court: Court, lives: jax.Array) -> jax.Array:
    """Blue is the first seat. The dots at the top are each side's lives."""
    x = jnp.arange(0.5, 2 * WALL * _PIXELS)[None] / _PIXELS - WALL
    y = jnp.arange(0.5, WALL * _PIXELS)[::-1, None] / _PIXELS

    def disc(centre_x: jax.Array | float, centre_y: jax.Array | float, radius: float) -> jax.Array:
        return jnp.hypot(x - centre_x, y - centre_y) < radius

    net = (jnp.abs(x) < NET_RADIUS) & (y < NET_TOP) | disc(0, NET_TOP, NET_RADIUS)
    layers = [(net | (y < GROUND), _SAND)]
    for seat, colour in enumerate(_SLIMES):
        foot, inwards = court.slimes.y[seat], WALL - SIDES[seat] * x
        slime = disc(court.slimes.x[seat], foot, physics.SLIME_RADIUS) & (y > foot)
        dots = (jnp.hypot(inwards % 2 - 1, y - WALL + 1) < 0.5) & (inwards < 2 * lives[seat])
        layers.append((slime | dots, colour))
    layers.append((disc(court.ball.x, court.ball.y, physics.BALL_RADIUS), _BALL))
    picture = jnp.array(_SKY, jnp.uint8)
    for shape, colour in layers:
        picture = jnp.where(shape[..., None], jnp.array(colour, jnp.uint8), picture)
    return picture
