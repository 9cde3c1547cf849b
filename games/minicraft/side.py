"""All that one player has, in its own frame: the second seat's map is turned by half a circle."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from games.contract import Array
from games.minicraft import rules
from games.minicraft.rules import SLOTS, Do, Thing
from games.ministar.combat import Units
from games.ministar.units import Stats


class Order(NamedTuple):
    """What each of `[S]` units is doing.

    Attributes:
        do: `NOTHING`, `MOVE`, `ATTACK_MOVE`, `ATTACK` or `HARVEST`.
        x: With `y`, where it is going.
        target: For `ATTACK`, the enemy's slot.
    """

    do: Array
    x: Array
    y: Array
    target: Array

    @classmethod
    def to(cls, do: Array, cell: Array, target: Array = 0) -> "Order":
        """The same for all slots."""
        x, y = jnp.asarray(rules.CENTRES)[cell]
        fields = (jnp.int32(do), x, y, jnp.int32(target))
        return cls(*(jnp.broadcast_to(field, SLOTS) for field in fields))


class Side(NamedTuple):
    """One player, with S slots.

    Attributes:
        race: Of `rules.RACES`.
        units: Buildings too. Their `kind` is a `Thing`.
        queued: The order that follows `order`.
        unbuilt: `[S]`, the steps until a building is finished.
        queue: `[S, 3]`, the things that a building has been paid to make, or −1.
        work: `[S]`, the steps spent on the first of them.
        boost: `[S]`, the steps for which the ability lasts.
        upgrades: `[2]`.
        sight: `[64]`, the cells that it sees.
        scouted: `[64]`, those in which it last saw an enemy building.
        camera: The cell in the middle of its screen.
        wait: The steps until it may act again.
        recent: A bit for each of the last steps in which it acted.
    """

    race: jax.Array
    units: Units
    order: Order
    queued: Order
    unbuilt: jax.Array
    queue: jax.Array
    work: jax.Array
    boost: jax.Array
    minerals: jax.Array
    upgrades: jax.Array
    sight: jax.Array
    scouted: jax.Array
    camera: jax.Array
    wait: jax.Array
    recent: jax.Array

    @property
    def cells(self) -> jax.Array:
        """`[S]`: where each slot is."""
        column, row = (jnp.int32(v / rules.CELL).clip(0, rules.SIDE - 1) for v in self.places)
        return row * rules.SIDE + column

    @property
    def places(self) -> tuple[jax.Array, jax.Array]:
        return self.units.x, self.units.y

    @property
    def buildings(self) -> jax.Array:
        return self.units.alive & (self.units.kind < Thing.WORKER)

    @property
    def finished(self) -> jax.Array:
        """`[11]`: how many of each thing it has."""
        standing = tally(self.units.kind, self.units.alive & (self.unbuilt == 0))
        return standing + jnp.append(jnp.zeros(rules.ROLES, jnp.int32), self.upgrades)

    @property
    def owned(self) -> jax.Array:
        """`[11]`: the same with those that are being made."""
        rising = tally(self.units.kind, self.units.alive & (self.unbuilt > 0))
        waiting = tally(self.queue.ravel(), self.units.alive.repeat(rules.QUEUE))
        return self.finished + rising + waiting


def tally(things: Array, where: Array) -> jax.Array:
    """`[11]`: how often each `Thing` occurs. −1 is none."""
    return jnp.zeros(len(Thing), jnp.int32).at[things].add(where & (things >= 0))


def choose[T](where: Array, new: T, old: T) -> T:
    """`jnp.where` on pytrees."""
    return jax.tree.map(lambda a, b: jnp.where(where, a, b), new, old)


def other(sides: Any) -> Any:
    """Swaps the seats of a pytree of `[2, ...]`."""
    return jax.tree.map(lambda x: x[::-1], sides)


def fresh(race: Array, thing: Array, x: Array, y: Array) -> Units:
    """`[S]` new units or buildings."""
    kinds: Sequence[Stats] = [kind for army in rules.KINDS.values() for kind in army]
    thing, x, y = (jnp.broadcast_to(field, SLOTS) for field in (thing, x, y))
    units = Units.fresh(kinds, race * rules.ROLES + thing, jnp.zeros(SLOTS, jnp.int32), x, y)
    return units._replace(kind=jnp.int32(thing))


def start(race: Array, key: jax.Array) -> Side:
    """A base, and two workers at its field. A few minerals more or less make games differ."""
    slot, luck = np.arange(SLOTS), jax.random.uniform(key, (2 * SLOTS + 1,))
    at_field = rules.CENTRES[rules.FIELD][:, None] + luck[1:].reshape(2, -1)
    x, y = jnp.where(slot == 0, rules.CENTRES[rules.HOME][:, None], at_field)
    working = (slot > 0) & (slot <= rules.FIRST_WORKERS)
    units = fresh(race, np.where(working, Thing.WORKER, Thing.BASE), x, y)
    idle, zeros = Order.to(Do.NOTHING, 0), jnp.zeros(SLOTS, jnp.int32)
    return Side(
        race=race,
        units=units._replace(health=units.health * (slot <= rules.FIRST_WORKERS)),
        order=choose(working, Order.to(Do.HARVEST, rules.FIELD), idle),
        queued=idle,
        unbuilt=zeros,
        queue=jnp.full((SLOTS, rules.QUEUE), -1, jnp.int32),
        work=zeros,
        boost=zeros,
        minerals=rules.FIRST_MINERALS + jnp.int32(luck[0] * 20),
        upgrades=jnp.zeros(2, bool),
        sight=jnp.zeros(rules.CELLS, bool),
        scouted=jnp.zeros(rules.CELLS, bool),
        camera=jnp.int32(rules.HOME),
        wait=jnp.int32(0),
        recent=jnp.int32(0),
    )
