"""Mining, paying, building and training."""

import jax
import jax.numpy as jnp
import numpy as np

from games.cpu import barrier
from games.minicraft import rules
from games.minicraft.rules import SLOTS, Do, Thing
from games.minicraft.side import Order, Side, choose, fresh

_AT_FIELD, _DOOR = 3.0, 1.5
_THINGS = np.arange(len(Thing))


def supply(me: Side) -> tuple[jax.Array, jax.Array]:
    """What is used, and what there is."""
    return (me.owned * rules.EATS).sum(), (me.finished * rules.FEEDS).sum()


def free_slots(me: Side) -> jax.Array:
    return SLOTS - me.owned[: rules.ROLES].sum()


def income(me: Side) -> jax.Array:
    """Of one step. Without a base, there is none."""
    x, y = rules.CENTRES[rules.FIELD]
    near = (me.units.x - x) ** 2 + (me.units.y - y) ** 2 < _AT_FIELD**2
    miners = (me.units.alive & near & (me.order.do == Do.HARVEST)).sum()
    return rules.YIELD * jnp.minimum(miners, rules.MINERS) * me.finished[Thing.BASE]


def makers(me: Side) -> jax.Array:
    """`[11, S]`: who could begin each thing now."""
    used, cap = supply(me)
    possible = (jnp.asarray(rules.PRICES)[me.race] <= me.minerals) & (me.finished[rules.NEEDS] > 0)
    possible &= (rules.EATS == 0) | (used + rules.EATS <= cap)
    possible &= jnp.where(_THINGS < rules.ROLES, free_slots(me) > 0, me.owned == 0)
    ready = me.units.alive & (me.unbuilt == 0) & (me.queue[:, -1] < 0)
    possible, ready = barrier((possible, ready))  # computed once, not per pair
    return possible[:, None] & ready & (me.units.kind == rules.MAKER[:, None])


def buy(me: Side, thing: jax.Array, maker: jax.Array, cell: jax.Array) -> Side:
    """Has the `[S]` maker, if there is one, begin a thing.

    A building rises by itself, while its worker walks there and back to the field.
    """
    builder, trainer = maker & (thing < Thing.WORKER), maker & (thing >= Thing.WORKER)
    place = (me.queue >= 0).sum(axis=1, keepdims=True) == np.arange(rules.QUEUE)
    site, empty = Order.to(Do.MOVE, cell), ~me.units.alive
    me = me._replace(
        minerals=me.minerals - jnp.asarray(rules.PRICES)[me.race, thing] * maker.any(),
        queue=jnp.where(trainer[:, None] & place, thing, me.queue),
        order=choose(builder, site, me.order),
        queued=choose(builder, Order.to(Do.HARVEST, rules.FIELD), me.queued),
    )
    slot = empty & (empty.cumsum() == 1) & builder.any()
    me = _fill(me, slot, thing, site.x, site.y)
    return me._replace(unbuilt=me.unbuilt + slot * jnp.asarray(rules.TIMES)[me.race, thing])


def work(me: Side) -> Side:
    """One step of mining, construction and production."""
    making = jnp.where(me.units.alive, me.queue[:, 0], -1)
    spent = (me.work + 1) * (making >= 0)
    done = (making >= 0) & (spent >= jnp.asarray(rules.TIMES)[me.race][making])
    moved_up = jnp.pad(me.queue[:, 1:], [(0, 0), (0, 1)], constant_values=-1)
    me = me._replace(
        minerals=me.minerals + income(me),
        unbuilt=jnp.maximum(me.unbuilt - 1, 0),
        boost=jnp.maximum(me.boost - 1, 0),
        queue=jnp.where(done[:, None], moved_up, me.queue),
        work=spent * ~done,
        upgrades=me.upgrades | (done & (making == _THINGS[rules.ROLES :, None])).any(axis=1),
    )
    # The k-th new unit takes the k-th empty slot. Workers step out towards the field.
    born, empty = done & (making < rules.ROLES), ~me.units.alive
    source = empty[:, None] & born & (empty.cumsum()[:, None] == born.cumsum())
    thing, x, y = (jnp.where(source, field, 0).sum(axis=1) for field in (making, *me.places))
    door = jnp.where(thing == Thing.WORKER, -_DOOR, _DOOR)
    return _fill(me, source.any(axis=1), thing, x + door, y + door)


def _fill(me: Side, slots: jax.Array, thing: jax.Array, x: jax.Array, y: jax.Array) -> Side:
    first = Order.to(Do.HARVEST, rules.FIELD)
    first = first._replace(do=first.do * (thing == Thing.WORKER))
    return me._replace(
        units=choose(slots, fresh(me.race, thing, x, y), me.units),
        order=choose(slots, first, me.order),
        queued=me.queued._replace(do=me.queued.do * ~slots),
        queue=jnp.where(slots[:, None], -1, me.queue),
        **{name: getattr(me, name) * ~slots for name in ("unbuilt", "work", "boost")},
    )
