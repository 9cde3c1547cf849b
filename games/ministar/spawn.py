"""Draws the teams and their places, as SMACv2 does."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from games.ministar.combat import Units
from games.ministar.units import Stats

SIZE = 32.0
"""The side of the map."""

WEIGHTS = (0.45, 0.45, 0.1)
_SCATTER = 1.0  # units that spawn on one point are spread over a square of this side


def spawn(kinds: Sequence[Stats], team_size: int, key: jax.Array) -> Units:
    """Two equal teams, the first seat's units first. Half the time they change places."""
    draws = jax.random.uniform(key, (5 * team_size + 11,))
    per_unit, (reflect, swap, groups) = draws[11:].reshape(5, team_size), draws[:3]
    kind = (per_unit[0] >= WEIGHTS[0]).astype(jnp.int32) + (per_unit[0] >= sum(WEIGHTS[:2]))

    surrounded = _surrounded(per_unit[1:].reshape(2, 2, -1), groups, draws[3:7], draws[7:11])
    places = jnp.where(reflect < 0.5, _reflected(*per_unit[1:3]), surrounded)
    x, y = jnp.where(swap < 0.5, places[:, ::-1], places).reshape(2, -1)
    return Units.fresh(kinds, jnp.tile(kind, 2), jnp.arange(2).repeat(team_size), x, y)


def _reflected(u: jax.Array, v: jax.Array) -> jax.Array:
    """`[xy, team, unit]`: anywhere in the left half, facing a mirror image."""
    x, y = (SIZE / 2 - 1) * u, SIZE * v
    return jnp.array([[x, SIZE - x], [y, y]])


def _surrounded(
    scatter: jax.Array, groups: jax.Array, order: jax.Array, depth: jax.Array
) -> jax.Array:
    """`[xy, team, unit]`: at the centre, with 1 to 4 groups around on different diagonals."""
    team_size = scatter.shape[-1]
    group = jnp.arange(team_size) % (1 + jnp.floor(4 * groups).astype(jnp.int32))
    corner = (order[:, None] > order).sum(axis=1)[group]  # a random permutation
    signs = 2 * jnp.stack([corner % 2, corner // 2]) - 1
    outer = signs * (2 + (SIZE / 2 - 2) * depth[group])
    places = SIZE / 2 + jnp.stack([jnp.zeros_like(outer), outer], axis=1)
    return (places + _SCATTER * (scatter - 0.5)).clip(0, SIZE)
