"""Draws a battle from above."""

import jax
import jax.numpy as jnp

from games.ministar.combat import Units
from games.ministar.spawn import SIZE
from games.ministar.units import Stats

PIXELS = 448
_GROUND, _TEAMS = (28, 31, 36), ((70, 140, 255), (255, 90, 70))
_HEALTH, _SHIELD, _LOST = (90, 220, 110), (170, 220, 255), (70, 70, 70)


def draw(stats: Stats, units: Units, target: jax.Array) -> jax.Array:
    """Blue is the first seat. The three kinds are a disc, a square and a ring.

    A bar shows health and shield, and a line leads to each unit's target.
    """
    axis = (jnp.arange(PIXELS) + 0.5) * SIZE / PIXELS
    x, y = axis[None], axis[::-1, None]
    colours = jnp.array(_TEAMS, jnp.float32)[units.team]

    def paint(picture: jax.Array, where: jax.Array, colour: object) -> jax.Array:
        return jnp.where(where[..., None], jnp.asarray(colour, jnp.float32), picture)

    def line(i: jax.Array, picture: jax.Array) -> jax.Array:
        dx, dy = x - units.x[i], y - units.y[i]
        to_x, to_y = units.x[target[i]] - units.x[i], units.y[target[i]] - units.y[i]
        part = ((dx * to_x + dy * to_y) / (to_x**2 + to_y**2 + 1e-6)).clip(0, 1)
        near = jnp.hypot(dx - part * to_x, dy - part * to_y) < 0.05
        return paint(picture, near & (target[i] >= 0) & units.alive[i], 0.7 * colours[i])

    def body(i: jax.Array, picture: jax.Array) -> jax.Array:
        dx, dy = (x - units.x[i]) / stats.radius[i], (y - units.y[i]) / stats.radius[i]
        round_, square = jnp.hypot(dx, dy), jnp.maximum(jnp.abs(dx), jnp.abs(dy))
        shapes = jnp.stack([round_ < 1, square < 0.85, (round_ < 1) & (round_ > 0.55)])
        picture = paint(picture, shapes[units.kind[i]] & units.alive[i], colours[i])
        bar = (
            units.alive[i] & (jnp.abs(dx) < 1) & (jnp.abs((dy - 1) * stats.radius[i] - 0.2) < 0.08)
        )
        level = (dx + 1) / 2 * (stats.health[i] + stats.shield[i])
        picture = paint(picture, bar, _LOST)
        picture = paint(picture, bar & (level < units.health[i] + units.shield[i]), _SHIELD)
        return paint(picture, bar & (level < units.health[i]), _HEALTH)

    picture = jnp.full((PIXELS, PIXELS, 3), jnp.array(_GROUND, jnp.float32))
    for layer in (line, body):
        picture = jax.lax.fori_loop(0, len(target), layer, picture)
    return picture.astype(jnp.uint8)
