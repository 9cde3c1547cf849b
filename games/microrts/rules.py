"""The engine's default rules, and the orders that a unit can be given."""

import enum
import itertools
from typing import NamedTuple

_TICKS = {8: 3000, 16: 4000, 24: 5000, 32: 6000, 64: 8000}


def max_ticks(width: int) -> int:
    """After so many, the competitions call a game on a map of this width a draw."""
    return next((ticks for most, ticks in _TICKS.items() if width <= most), 12_000)


class Kind(enum.IntEnum):
    """Of a unit, with the engine's numbers."""

    RESOURCE = 0
    BASE = 1
    BARRACKS = 2
    WORKER = 3
    LIGHT = 4
    HEAVY = 5
    RANGED = 6


class Do(enum.IntEnum):
    """The kind of an order, with the engine's numbers."""

    WAIT = 0
    MOVE = 1
    HARVEST = 2
    RETURN = 3
    PRODUCE = 4
    ATTACK = 5


class UnitType(NamedTuple):
    """A row of the engine's table. Times are in ticks, and distances are Euclidean."""

    cost: int
    hp: int
    attack_range: int
    sight_radius: int
    produce_time: int
    move_time: int
    produces: tuple[Kind, ...] = ()


TYPES = (
    UnitType(1, 1, 1, 0, 10, 10),
    UnitType(10, 10, 1, 5, 250, 10, (Kind.WORKER,)),
    UnitType(5, 4, 1, 3, 200, 10, (Kind.LIGHT, Kind.HEAVY, Kind.RANGED)),
    UnitType(1, 1, 1, 3, 50, 10, (Kind.BASE, Kind.BARRACKS)),
    UnitType(2, 4, 1, 2, 80, 8),
    UnitType(2, 4, 1, 2, 120, 12),
    UnitType(2, 1, 3, 3, 100, 10),
)
"""By kind. A worker and all the kinds after it can move and attack."""

NAMES = tuple(kind.name.title() for kind in Kind)
DIRECTIONS = ((0, -1), (1, 0), (0, 1), (-1, 0))
_TIMES = {Do.WAIT: 0, Do.HARVEST: 20, Do.RETURN: 10, Do.ATTACK: 5}


class Order(NamedTuple):
    """What to do with the cell that is `dx` to the right of a unit and `dy` below it."""

    do: int = Do.WAIT
    dx: int = 0
    dy: int = 0
    made: int = Kind.RESOURCE

    @property
    def cost(self) -> int:
        return TYPES[self.made].cost if self.do == Do.PRODUCE else 0

    @property
    def claims(self) -> bool:
        """Whether it needs the cell to itself."""
        return self.do in (Do.MOVE, Do.PRODUCE)

    def ticks(self, kind: int) -> int:
        """How long a unit of this kind takes for it."""
        if self.do == Do.PRODUCE:
            return TYPES[self.made].produce_time
        return TYPES[kind].move_time if self.do == Do.MOVE else _TIMES[Do(self.do)]


ORDERS = (
    Order(),
    *(Order(do, *step) for do in (Do.MOVE, Do.HARVEST, Do.RETURN) for step in DIRECTIONS),
    *(Order(Do.PRODUCE, *step, made) for made in [*Kind][1:] for step in DIRECTIONS),
    *(
        Order(Do.ATTACK, dx, dy)
        for dy, dx in itertools.product(range(-3, 4), repeat=2)
        if 0 < dx**2 + dy**2 <= TYPES[Kind.RANGED].attack_range ** 2
    ),
)
"""The 65 choices of a head, on the map as its player sees it."""
