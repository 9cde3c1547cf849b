"""The figures of nine StarCraft II units, without upgrades. Times are game seconds."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp

from games.contract import Array


class Stats(NamedTuple):
    """One kind of unit, or with arrays in its fields, the kinds of several units.

    Attributes:
        damage: Of each of an attack's `hits`.
        against_light: Added to each hit on a light unit; likewise `against_armoured`.
        reach: Of the weapon or the healing beam, from edge to edge.
        blast: The radius of the burst in which it dies.
        sweep: The length of the strip that it burns across its line of fire.
        heals: Health per second, given to a biological ally.
        regrows: Health per second, regained.
    """

    health: Array
    speed: Array
    radius: Array
    reach: Array
    shield: Array = 0.0
    armour: Array = 0.0
    damage: Array = 0.0
    hits: Array = 1.0
    cooldown: Array = 0.0
    against_light: Array = 0.0
    against_armoured: Array = 0.0
    blast: Array = 0.0
    sweep: Array = 0.0
    heals: Array = 0.0
    regrows: Array = 0.0
    light: Array = False
    armoured: Array = False
    biological: Array = True
    flies: Array = False
    hits_air: Array = False


# fmt: off
UNITS = {
    "marine": Stats(45, 2.25, 0.375, 5, damage=6, cooldown=0.861, light=True, hits_air=True),
    "marauder": Stats(125, 2.25, 0.5625, 6, armour=1, damage=10, against_armoured=10,
                      cooldown=1.5, armoured=True),
    "medivac": Stats(150, 2.5, 0.75, 4, armour=1, heals=9, armoured=True, biological=False,
                     flies=True),
    "zergling": Stats(35, 2.953, 0.375, 0.1, damage=5, cooldown=0.696, regrows=0.27, light=True),
    "hydralisk": Stats(90, 2.25, 0.625, 5, damage=12, cooldown=0.825, regrows=0.27, light=True,
                       hits_air=True),
    "baneling": Stats(30, 2.5, 0.375, 0.25, damage=20, against_light=15, blast=2.2, regrows=0.27),
    "stalker": Stats(80, 2.953, 0.625, 6, shield=80, armour=1, damage=13, against_armoured=5,
                     cooldown=1.87, armoured=True, biological=False, hits_air=True),
    "zealot": Stats(100, 2.25, 0.5, 0.1, shield=50, armour=1, damage=8, hits=2, cooldown=1.2,
                    light=True),
    "colossus": Stats(200, 2.25, 1.0, 7, shield=150, armour=1, damage=10, hits=2, against_light=5,
                      cooldown=1.5, sweep=2.8, armoured=True, biological=False),
}
# fmt: on

RACES = {
    "terran": ("marine", "marauder", "medivac"),
    "zerg": ("zergling", "hydralisk", "baneling"),
    "protoss": ("stalker", "zealot", "colossus"),
}


def stats_of(kinds: Sequence[Stats], kind: Array) -> Stats:
    """The figures of units whose `kind` indexes `kinds`, each field shaped like `kind`.

    A figure that all the kinds share stays a constant, so that a race without splash or healing
    compiles to a program without them.
    """

    def column(*values: float) -> Array:
        dtype = bool if isinstance(values[0], bool) else jnp.float32
        chosen = jnp.full(kind.shape, values[0], dtype)
        for index, value in enumerate(values):
            if value != values[0]:
                chosen = jnp.where(kind == index, jnp.asarray(value, dtype), chosen)
        return chosen

    return Stats(*map(column, *kinds))
