"""StarCraft II's combat, one game loop at a time. It knows units and orders, and no game.

A field of U units is `[U, ...]` and a relation is `[U, U, ...]`, from the actor to the other.
Further axes are separate battles. All that happens in a loop happens at once, so no unit and no
team acts first. Shots land instantly.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from games.cpu import barrier
from games.ministar.units import Stats, stats_of

LOOP = 1 / 16
"""Game seconds."""

SHIELD_DELAY, SHIELD_RATE = 10.0, 2.0
FIRST_ENERGY, MAX_ENERGY, ENERGY_RATE, HEALTH_PER_ENERGY = 50.0, 200.0, 0.5625, 3.0
SWEEP_WIDTH = 0.3


class Units(NamedTuple):
    """All that changes in a battle.

    Attributes:
        health: 0 once dead.
        cooldown: Seconds until it can attack.
        calm: Seconds since it was last hit.
        burst: Whether a unit with a blast has spent it.
    """

    kind: jax.Array
    team: jax.Array
    x: jax.Array
    y: jax.Array
    health: jax.Array
    shield: jax.Array
    energy: jax.Array
    cooldown: jax.Array
    calm: jax.Array
    burst: jax.Array

    @classmethod
    def fresh(
        cls, kinds: Sequence[Stats], kind: jax.Array, team: jax.Array, x: jax.Array, y: jax.Array
    ) -> "Units":
        stats, zeros = stats_of(kinds, kind), jnp.zeros_like(x)
        energy = FIRST_ENERGY * (stats.heals > 0).astype(x.dtype)
        return cls(kind, team, x, y, stats.health, stats.shield, energy, zeros, zeros, zeros > 0)

    @property
    def alive(self) -> jax.Array:
        return self.health > 0


class Orders(NamedTuple):
    """What each unit is to do.

    Attributes:
        target: The unit to chase and to attack or heal, or −1.
        east: With `north`, the direction of a unit without a target; of length 1, or 0.
    """

    target: jax.Array
    east: jax.Array
    north: jax.Array


def fight(kinds: Sequence[Stats], units: Units, orders: Orders, loops: int, size: float) -> Units:
    """Carries out the orders for some game loops, on a square map."""
    stats = stats_of(kinds, units.kind)
    allowed = ((orders.target[:, None] == _index(units)) & can_target(stats, units)).any(axis=1)
    orders = orders._replace(target=jnp.where(allowed, orders.target, -1))
    return jax.lax.fori_loop(0, loops, lambda _, now: loop(stats, now, orders, size), units)


def can_target(stats: Stats, units: Units) -> jax.Array:
    """`[U, U]`: whom each unit could attack or heal, at any distance."""
    hostile = units.team[:, None] != units.team
    # Fused with the pairs, these comparisons would not be vectorised.
    armed, healer = barrier((stats.damage > 0, stats.heals > 0))
    attacks = armed[:, None] & hostile & (stats.hits_air[:, None] | ~stats.flies)
    heals = healer[:, None] & ~hostile & stats.biological
    return (attacks | heals) & units.alive[:, None] & units.alive


def about_to_burst(stats: Stats, units: Units) -> jax.Array:
    """Those that were killed in the last loop, and explode in the next."""
    return (stats.blast > 0) & ~units.alive & ~units.burst


def loop(stats: Stats, units: Units, orders: Orders, size: float, seconds: float = LOOP) -> Units:
    """One game loop, for orders whose targets are allowed. A weapon fires once in it at most."""
    dx, dy = units.x - units.x[:, None], units.y - units.y[:, None]
    aim = orders.target[:, None] == _index(units)
    at_x, at_y, girth, health, whole = (
        _of_target(orders.target, x)
        for x in (units.x, units.y, stats.radius, units.health, stats.health)
    )
    to_x, to_y = at_x - units.x, at_y - units.y
    engaged = units.alive & (orders.target >= 0) & (health > 0)
    distance = jnp.sqrt(to_x**2 + to_y**2) + 1e-9
    east, north = to_x / distance, to_y / distance
    short = distance - stats.radius - girth - stats.reach
    in_reach = engaged & (short <= 0)

    fires = in_reach & (stats.damage > 0) & (units.cooldown <= 0)
    bursts = (fires & (stats.blast > 0)) | about_to_burst(stats, units)
    along = dx * east[:, None] + dy * north[:, None] - distance[:, None]
    across = dx * north[:, None] - dy * east[:, None]
    swept = (fires & (stats.sweep > 0))[:, None] & (
        (jnp.abs(along) <= SWEEP_WIDTH / 2 + stats.radius)
        & (jnp.abs(across) <= stats.sweep[:, None] / 2 + stats.radius)
    )
    blasted = bursts[:, None] & (dx**2 + dy**2 <= (stats.blast[:, None] + stats.radius) ** 2)
    exposed = (units.team[:, None] != units.team) & ~stats.flies
    struck = (fires[:, None] & aim) | ((swept | blasted) & exposed)

    # A weapon that fires as soon as it can keeps the part of a loop that it had to wait.
    cooldown = jnp.where(units.cooldown > 0, units.cooldown, seconds)
    cooldown = jnp.where(fires, units.cooldown + stats.cooldown, cooldown) - seconds

    # A chaser goes a little further than it must, so that rounding cannot leave it short.
    stride = stats.speed * seconds * units.alive
    chase = jnp.where(engaged & ~in_reach, jnp.minimum(stride, short + 0.05), 0)
    push_x, push_y = _push(stats, units, dx, dy)
    x = units.x + push_x + jnp.where(engaged, chase * east, stride * orders.east)
    y = units.y + push_y + jnp.where(engaged, chase * north, stride * orders.north)

    units = _mend(stats, units, aim, in_reach * (whole - health), seconds)
    units = _wound(stats, units, struck, seconds)
    return units._replace(
        x=x.clip(stats.radius, size - stats.radius),
        y=y.clip(stats.radius, size - stats.radius),
        health=jnp.where(bursts, 0, units.health),
        cooldown=cooldown,
        burst=units.burst | bursts,
    )


def _mend(stats: Stats, units: Units, aim: jax.Array, need: jax.Array, seconds: float) -> Units:
    """Healing of what targets `need`, and what comes back: Zerg health, shields and energy."""
    given = jnp.minimum(jnp.minimum(stats.heals * seconds, HEALTH_PER_ENERGY * units.energy), need)
    gain = (
        _sum(aim & (stats.heals > 0)[:, None], given[:, None], 0) + stats.regrows * seconds
    ) * units.alive
    energy = units.energy - given / HEALTH_PER_ENERGY + ENERGY_RATE * seconds
    recharge = SHIELD_RATE * seconds * (units.alive & (units.calm >= SHIELD_DELAY))
    return units._replace(
        health=jnp.minimum(units.health + gain, stats.health),
        shield=jnp.minimum(units.shield + recharge, stats.shield),
        energy=jnp.minimum(energy, MAX_ENERGY) * (stats.heals > 0),
    )


def _wound(stats: Stats, units: Units, struck: jax.Array, seconds: float) -> Units:
    """Shields absorb first. Armour is taken off each hit that passes them.

    The hits that a unit takes in one loop count as equally hard. That matters only if they
    differ and break its shield.
    """
    bonus = stats.against_light[:, None] * stats.light
    bonus += stats.against_armoured[:, None] * stats.armoured
    damage = _sum(struck, stats.hits[:, None] * (stats.damage[:, None] + bonus), 0)
    count = _sum(struck, stats.hits[:, None], 0)
    absorbed = jnp.minimum(units.shield, damage)
    each = jnp.maximum(damage, 1) / jnp.maximum(count, 1)
    touched = jnp.ceil(absorbed / each - 1e-4)  # the hits that met the shield
    breaking = jnp.maximum(touched * each - absorbed - stats.armour, 0)
    loss = breaking + damage - touched * each - (count - touched) * stats.armour
    return units._replace(
        health=jnp.maximum(units.health - loss, 0),
        shield=units.shield - absorbed,
        calm=jnp.where(count > 0, 0, units.calm + seconds),
    )


def _push(stats: Stats, units: Units, dx: jax.Array, dy: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Two that overlap, both on the ground or both in the air, each give way by half.

    What has no speed stands firm.
    """
    index = _index(units).astype(dx.dtype)
    dx += ((dx == 0) & (dy == 0)) * 1e-3 * (index - index[:, None])
    solid = units.alive[:, None] & units.alive & (stats.flies[:, None] == stats.flies)
    overlap = (stats.radius[:, None] + stats.radius) / jnp.sqrt(dx**2 + dy**2 + 1e-12) - 1
    share = -jnp.maximum(overlap, 0) / 2
    yields = stats.speed > 0
    return yields * _sum(solid, share * dx, 1), yields * _sum(solid, share * dy, 1)


def _of_target(target: jax.Array, field: jax.Array) -> jax.Array:
    """Without a target, the first unit's."""
    return jnp.take_along_axis(
        field, target.clip(0), 0, mode="promise_in_bounds", wrap_negative_indices=False
    )


def _index(units: Units) -> jax.Array:
    return jax.lax.broadcasted_iota(jnp.int32, units.x.shape, 0)


def _sum(where: jax.Array, relation: jax.Array, axis: int) -> jax.Array:
    """On a CPU, a sum straight over a product is fifty times slower than one over a `where`."""
    return jnp.where(where, relation, 0).sum(axis)
