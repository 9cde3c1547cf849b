"""Units follow their orders, pick their own targets, and fight by MiniStar's rules."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from games.cpu import barrier
from games.minicraft import rules
from games.minicraft.rules import SIZE, SLOTS, Do
from games.minicraft.side import Order, Side, choose, other
from games.ministar import combat
from games.ministar.batching import batch_last
from games.ministar.combat import Units
from games.ministar.units import Stats, stats_of

_ALERT, _ARRIVED = 8.0, 2.0


def on_map(sides: Side, races: Sequence[str]) -> tuple[list[Stats], Units]:
    """The kinds in play, and the `[2 S]` units of both sides in the first seat's frame."""
    kinds = [kind for race in races for kind in rules.KINDS[race]]
    first_kind = np.zeros(len(rules.RACES), np.int32)
    first_kind[[rules.RACES.index(race) for race in races]] = rules.ROLES * np.arange(len(races))
    units = _turned(sides.units)._replace(
        kind=sides.units.kind + jnp.asarray(first_kind)[sides.race][:, None],
        team=sides.units.team + np.arange(2, dtype=np.int32)[:, None],
    )
    return kinds, jax.tree.map(jnp.ravel, units)


def fight(sides: Side, races: Sequence[str]) -> Side:
    """One step of both sides."""
    kinds, units = on_map(sides, races)
    upgrades = sides.upgrades[..., None].repeat(SLOTS, axis=-1)
    might = (sides.unbuilt == 0) * jnp.where(upgrades[:, 0], rules.WEAPON_GAIN, 1)
    gains = might, rules.ARMOUR_GAIN * upgrades[:, 1], jnp.where(sides.boost, rules.BOOST_GAIN, 1)
    flat = jax.tree.map(jnp.ravel, (_turned(sides.order), _turned(sides.queued), gains))
    after = batch_last(functools.partial(_loops, kinds))(units, *flat)
    units, order, queued = map(_turned, jax.tree.map(lambda x: x.reshape(2, SLOTS), after))
    units = units._replace(kind=sides.units.kind, team=sides.units.team)
    return sides._replace(units=units, order=order, queued=queued)


def targets(stats: Stats, units: Units, sides: Side) -> jax.Array:
    """`[2 S]`: whom each of the units `on_map` is after, or −1."""
    return _intentions(stats, units, jax.tree.map(jnp.ravel, _turned(sides.order)))[0].target


def look(sides: Side) -> Side:
    """Lifts the fog around each side, which remembers the buildings that it finds."""

    def one(me: Side, foe: Side) -> Side:
        x, y = rules.CENTRES.T
        near = (me.units.x[:, None] - x) ** 2 + (me.units.y[:, None] - y) ** 2 <= rules.SIGHT**2
        sight = (near & me.units.alive[:, None]).any(axis=0)
        there = foe.cells[:, None] == np.arange(rules.CELLS)[::-1]
        built = (there & foe.buildings[:, None]).any(axis=0)
        return me._replace(sight=sight, scouted=jnp.where(sight, built, me.scouted))

    return jax.vmap(one)(sides, other(sides))


def _turned[T: (Units, Order)](both: T) -> T:
    second = np.arange(2)[:, None] == 1
    x, y = (jnp.where(second, SIZE - v, v) for v in (both.x, both.y))
    return both._replace(x=x, y=y)


def _loops(
    kinds: Sequence[Stats], units: Units, order: Order, queued: Order, gains: Sequence[jax.Array]
) -> tuple[Units, Order, Order]:
    stats, (might, armour, haste) = stats_of(kinds, units.kind), gains
    # Without the barrier, each pair of units would look its figures up anew. Constants stay so.
    stats = Stats._make(
        barrier(field) if len({*values}) > 1 else field
        for field, *values in zip(stats, *kinds, strict=True)
    )
    stats = stats._replace(
        damage=stats.damage * might,
        armour=stats.armour + armour,
        speed=stats.speed * haste,
        cooldown=stats.cooldown / haste,
    )

    def loop(_: int, now: tuple[Units, Order, Order]) -> tuple[Units, Order, Order]:
        units, order, queued = now
        orders, done = _intentions(stats, units, order)
        units = combat.loop(stats, units, orders, SIZE, rules.LOOP_SECONDS)
        return units, choose(done, queued, order), queued._replace(do=queued.do * ~done)

    return jax.lax.fori_loop(0, rules.LOOPS, loop, (units, order, queued))


def _intentions(stats: Stats, units: Units, order: Order) -> tuple[combat.Orders, jax.Array]:
    """What each unit does in this loop, and whether its order is over.

    One that is idle or on an attack-move takes on the nearest within 8, armed ones first.
    """
    index = jax.lax.broadcasted_iota(jnp.int32, units.x.shape, 0)
    squared = (units.x - units.x[:, None]) ** 2 + (units.y - units.y[:, None]) ** 2
    alert = (order.do == Do.NOTHING) | (order.do == Do.ATTACK_MOVE)
    named = jnp.where(order.do == Do.ATTACK, order.target + SLOTS * (1 - units.team), -1)
    worth_it = (stats.heals == 0)[:, None] | (units.health < stats.health)
    notices = alert[:, None] & worth_it & (squared <= _ALERT**2)
    follows = (named[:, None] == index) & (squared <= rules.SIGHT**2)
    # The index rides in the low bits, because only a minimum of floats is vectorised.
    rank = jnp.int32(16 * squared) * 2 * SLOTS + (index + 2**20 * (stats.damage == 0))
    wanted = combat.can_target(stats, units) & (notices | follows)
    best = jnp.where(wanted, jnp.float32(rank), jnp.inf).min(axis=1)
    target = jnp.where(best < jnp.inf, jnp.int32(best) % (2 * SLOTS), -1)

    dx, dy = order.x - units.x, order.y - units.y
    distance = jnp.sqrt(dx**2 + dy**2) + 1e-9
    travels = (order.do == Do.MOVE) | (order.do == Do.ATTACK_MOVE)
    walks = (travels | (order.do == Do.HARVEST)) & (distance > _ARRIVED)
    done = (travels & ~walks) | ((order.do == Do.ATTACK) & (target < 0))
    return combat.Orders(target, walks * dx / distance, walks * dy / distance), done
