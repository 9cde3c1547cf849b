"""The statistic z on minicraft: its first constructions, and all that a player has had."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from games import strategy
from games.minicraft import rules
from games.minicraft.rules import MAKE, Do, Thing
from games.minicraft.side import Side
from games.strategy import LENGTH, ORDER, Named, Z, coach
from games.strategy.coach import Progress

CONSTRUCTIONS = (Thing.BARRACKS, Thing.TECH, Thing.TURRET, Thing.LIGHT, Thing.HEAVY, Thing.SPECIAL)
"""The kinds of a build order, which leaves out workers and supply."""

_BUILDINGS = 3
# AlphaStar's first 4 minutes, and the 8 after which the Hamming rewards halve, at our pace.
_OPENING, _HALF_LIFE = 25, 50


def blank() -> Z:
    sizes = {"built": rules.ROLES, "upgrades": 2, "effects": 1}
    order = jnp.zeros((LENGTH, len(CONSTRUCTIONS) + 2), jnp.float16)
    return {ORDER: order} | {name: jnp.zeros(size, bool) for name, size in sizes.items()}


def in_words(z: Z) -> Named:
    """For NumPy arrays."""
    order = strategy.order_in_words(z[ORDER], [x.name.lower() for x in CONSTRUCTIONS], _BUILDINGS)
    names = np.array([thing.name.lower() for thing in Thing])
    built, upgrades = names[: rules.ROLES][z["built"]], names[rules.ROLES :][z["upgrades"]]
    return Named(order, built.tolist(), upgrades.tolist(), ["boost"] * int(z["effects"][0]))


def follow(old: Progress, me: Side, do: jax.Array, cell: jax.Array, steps: jax.Array) -> Progress:
    """After a command. A thing counts from when it is paid for, and only buildings have a place."""
    kind = do - MAKE == np.array(CONSTRUCTIONS)
    place = jnp.asarray(rules.CENTRES / strategy.MAP_UNIT)[cell] * kind[:_BUILDINGS].any()
    statistics = {
        "built": old.so_far["built"] | (me.owned[: rules.ROLES] > 0),
        "upgrades": old.so_far["upgrades"] | (me.owned[rules.ROLES :] > 0),
        "effects": old.so_far["effects"] | (do == Do.BOOST),
    }
    return coach.follow(old, jnp.append(kind, place), statistics, 0.5 ** (steps // _HALF_LIFE))


def observe(progress: Progress, steps: jax.Array) -> dict[str, Any]:
    return coach.observe(progress, steps < _OPENING)
