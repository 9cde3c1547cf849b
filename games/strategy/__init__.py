"""AlphaStar's statistic z, and how far a player's own lies from it.

Vinyals et al., "Grandmaster level in StarCraft II using multi-agent reinforcement learning".

A z is a dict. `order` is `[20, K + 2]`: the first constructions, each a one-hot kind and a
position, with rows of zeros after the last. The other parts are cumulative statistics: Boolean
vectors of what was ever `built`, and of the `upgrades` and `effects`. A part that is all zeros asks
for nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from games.contract import Array

type Z = dict[str, Array]

ORDER, LENGTH = "order", 20
MAP_UNIT = 32.0
"""Positions are divided by this."""

KEEP_ORDER, KEEP_STATISTICS = 0.8, 0.5
"""Independent chances, so that a tenth of the time nothing of z is kept."""

_MISPLACED, _FAR = 0.8, 6.0  # the most that a position costs, and from which distance on


class Library(NamedTuple):
    """M demonstrated strategies.

    Attributes:
        z: `[M, ...]`.
        races: `[M, 2]`, of the player and of the opponent.
    """

    z: Z
    races: np.ndarray


class Named(NamedTuple):
    """A z in words.

    Attributes:
        order: Each construction's kind and, for a building, its x and y on the map.
    """

    order: list[tuple[str, float | None, float | None]]
    built: list[str]
    upgrades: list[str]
    effects: list[str]


class Played(NamedTuple):
    """One player's side of a game.

    Attributes:
        result: `win`, `loss`, `draw` or `unknown`.
        rating: In StarCraft II, the MMR.
        z: `None` if the file does not record what was built.
        note: The reason why z, or a part of it, is missing.
    """

    race: str
    result: str
    rating: float | None
    z: Named | None
    note: str | None = None


def thinned(z: Z, luck: Array) -> Z:
    """Drops the order, the statistics, both or neither, by two uniform draws."""
    order, statistics = luck[0] < KEEP_ORDER, luck[1] < KEEP_STATISTICS
    return {name: part * (order if name == ORDER else statistics) for name, part in z.items()}


def length(order: Array) -> Array:
    """The number of constructions."""
    return (order[..., :-2] != 0).sum(axis=(-2, -1))


def order_in_words(
    order: np.ndarray, names: Sequence[str], buildings: int
) -> list[tuple[str, float | None, float | None]]:
    """The `order` of a `Named`. The first kinds are `buildings`, which have a place."""
    rows = [(row[:-2].argmax(), (MAP_UNIT * row[-2:]).tolist()) for row in order[: length(order)]]
    return [(names[i], x, y) if i < buildings else (names[i], None, None) for i, (x, y) in rows]


def first_row() -> jax.Array:
    """`[21]`: the edit distances from an empty order to each beginning of a target."""
    return jnp.arange(LENGTH + 1, dtype=jnp.float32)


def next_row(row: Array, construction: Array, target: Array) -> jax.Array:
    """The same distances after one more construction; a row of zeros is none.

    To insert, to delete and to change the kind cost 1. The right kind in the wrong place costs
    up to 0.8, with the square of the distance.
    """
    construction, target = jnp.float32(construction), jnp.float32(target)
    gap = ((target[:, -2:] - construction[-2:]) ** 2).sum(axis=-1) * (MAP_UNIT / _FAR) ** 2
    same = (target[:, :-2] * construction[:-2]).any(axis=-1)
    change = jnp.where(same, _MISPLACED * jnp.minimum(gap, 1), 1)
    best = jnp.minimum(row + 1, jnp.append(jnp.inf, row[:-1] + change))
    return jnp.where(construction.any(), first_row() + jax.lax.cummin(best - first_row()), row)


@jax.jit
def edit_distance(order: Array, target: Array) -> jax.Array:
    """Between two build orders."""
    row, _ = jax.lax.scan(lambda row, x: (next_row(row, x, target), None), first_row(), order)
    return row[length(target)]


def distances(so_far: Z, row: Array, z: Z) -> Z:
    """For each part of z: the edit distance that `row` holds, or the Hamming distance."""
    hamming = {name: jnp.float32((so_far[name] != z[name]).sum()) for name in z if name != ORDER}
    return hamming | {ORDER: row[length(z[ORDER])]}
