"""What there is to make and to do, and what it costs. Times are steps of two game seconds."""

import enum

import numpy as np

from games.ministar.units import UNITS, Stats

SLOTS = 16
"""A player's units and buildings, those in production included."""

SIDE, CELL = 8, 4.0
SIZE, CELLS = SIDE * CELL, SIDE**2
LOOPS, LOOP_SECONDS = 4, 0.5
MAX_STEPS = 150

Thing = enum.IntEnum(
    "Thing", "BASE SUPPLY BARRACKS TECH TURRET WORKER LIGHT HEAVY SPECIAL WEAPONS ARMOUR", start=0
)
"""Every race has these five buildings, four units and two upgrades."""

ROLES = Thing.WEAPONS
"""How many of them stand on the map."""

Do = enum.IntEnum(
    "Do",
    "NOTHING CAMERA MOVE ATTACK_MOVE ATTACK HARVEST BOOST MAKE_SUPPLY MAKE_BARRACKS MAKE_TECH "
    "MAKE_TURRET MAKE_WORKER MAKE_LIGHT MAKE_HEAVY MAKE_SPECIAL MAKE_WEAPONS MAKE_ARMOUR",
    start=0,
)
"""The action types. `MAKE + thing` makes a thing."""

MAKE = Do.BOOST
DELAYS, SELECTIONS, QUEUE = 4, 6, 3

MAKER = np.array([-1] + [Thing.WORKER] * 4 + [Thing.BASE] + [Thing.BARRACKS] * 3 + [Thing.TECH] * 2)
NEEDS = np.array(
    [Thing.BASE] * 3 + [Thing.BARRACKS] * 2 + [Thing.BASE, Thing.BARRACKS] + [Thing.TECH] * 4
)
"""The finished building without which a thing cannot be made."""

FEEDS = np.array([6, 8, 0, 0, 0, 0, 0, 0, 0, 0, 0])
EATS = np.array([0, 0, 0, 0, 0, 1, 1, 2, 2, 0, 0])

# In its own frame, each player starts in the corner at the origin.
CENTRES = (np.stack(np.divmod(np.arange(CELLS), SIDE)[::-1], axis=1, dtype=np.float32) + 0.5) * CELL
FIELD, HOME = 0, SIDE + 1
SITES = (CENTRES.max(axis=1) < 3 * CELL) & ~np.isin(np.arange(CELLS), (FIELD, HOME))
FIRST_WORKERS, FIRST_MINERALS = 2, 100
YIELD, MINERS = 7, 6  # minerals for each worker and step, and how many workers the field holds

SIGHT = 11.0
"""A cell and all in it are seen from this close to its centre."""

WEAPON_GAIN, ARMOUR_GAIN = 1.25, 1.0
BOOST_STEPS, BOOST_GAIN, BOOST_HEALTH = 5, 1.5, 10.0


def _building(health: float, **more: float) -> Stats:
    figures: dict = {"speed": 0.0, "radius": 1.25, "reach": 0.0, "armoured": True} | more
    return Stats(health, **figures, biological=False)


_COMMON = (
    _building(400),
    _building(120),
    _building(250),
    _building(150),
    _building(200, reach=7, damage=14, cooldown=1.0, hits_air=True),
    Stats(40, 2.8, 0.375, 0.1, damage=3, cooldown=1.5, light=True),
)
_ARMIES = {
    "terran": ("marine", "marauder", "medivac"),
    "zerg": ("zergling", "hydralisk", "baneling"),
    "protoss": ("zealot", "stalker", "colossus"),
}
RACES = tuple(_ARMIES)
KINDS = {race: (*_COMMON, *(UNITS[name] for name in army)) for race, army in _ARMIES.items()}
NAMES = {
    race: (*(thing.name.lower() for thing in Thing if thing <= Thing.WORKER), *army)
    for race, army in _ARMIES.items()
}

_PRICES = {"terran": (40, 80, 80), "zerg": (22, 75, 35), "protoss": (85, 95, 230)}
_TIMES = {"terran": (3, 4, 4), "zerg": (2, 4, 2), "protoss": (5, 5, 9)}
PRICES = np.array([[0, 50, 100, 100, 90, 50, *_PRICES[race], 100, 100] for race in RACES])
TIMES = np.array([[0, 3, 6, 6, 4, 3, *_TIMES[race], 8, 8] for race in RACES])
