"""What a player sees. Its own slots are the first 16 entities, and the enemy's the others."""

import enum

import jax
import jax.numpy as jnp
import numpy as np

from games.contract import Array
from games.minicraft import economy, rules
from games.minicraft.entry import WINDOW
from games.minicraft.interface import Limits
from games.minicraft.rules import CELLS, SIZE, Do, Thing
from games.minicraft.side import Side, tally

_ORDERS = (Do.NOTHING, Do.MOVE, Do.ATTACK_MOVE, Do.ATTACK, Do.HARVEST)

Entity = enum.IntEnum(
    "Entity",
    "PRESENT ENEMY X Y HEALTH UNBUILT BOOSTED BASE SUPPLY BARRACKS TECH TURRET WORKER LIGHT HEAVY "
    "SPECIAL IDLE MOVE ATTACK_MOVE ATTACK HARVEST TO_X TO_Y QUEUED MAKING",
    start=0,
)
"""All 0 for an empty slot or an enemy out of view. From `IDLE` on, 0 for any enemy."""

Layer = enum.IntEnum("Layer", "SIGHT SCREEN SCOUTED ENEMIES SITES FIELDS", start=0)
"""`SCOUTED` and `ENEMIES` are the minimap: buildings as last seen, and all that is in sight."""

HEALTH_UNIT = 100.0


def observe(me: Side, foe: Side, steps: jax.Array, limits: Limits) -> dict[str, Array]:
    """The `entities`, `cells`, `map` and `scalars` of `games.strategy.commands`."""
    shown, foe_cells = limits.shown(me, foe), CELLS - 1 - foe.cells
    busy = me.order.do != Do.NOTHING
    private = [
        *(me.order.do == do for do in _ORDERS),
        *((2 * v / SIZE - 1) * busy * (me.order.do != Do.ATTACK) for v in me.order[1:3]),
        me.queued.do != Do.NOTHING,
        (me.queue >= 0).sum(axis=1),
    ]
    own = _rows(_public(me, 1) + private, me.units.alive)
    theirs = _rows(_public(foe, -1) + [0 * x for x in private], shown)

    there = (foe_cells[:, None] == np.arange(CELLS)) & foe.units.alive[:, None]
    fields = np.isin(np.arange(CELLS), (rules.FIELD, CELLS - 1 - rules.FIELD))
    layers = [me.sight, limits.screen(me), me.scouted, there.any(axis=0) & me.sight]
    used, cap = economy.supply(me)
    amounts = [
        jnp.sqrt(me.minerals / 100),
        economy.income(me) / (rules.YIELD * rules.MINERS),
        used / 10,
        me.wait / rules.DELAYS,
        limits.actions_left(me) / WINDOW,
        steps / rules.MAX_STEPS,
    ]
    return {
        "entities": jnp.concatenate([own, theirs]),
        "cells": jnp.int8(jnp.append(me.cells * me.units.alive, foe_cells * shown)),
        "map": jnp.stack([*layers, rules.SITES, fields], -1).reshape(rules.SIDE, rules.SIDE, -1),
        "scalars": {
            "amounts": jnp.stack(amounts, dtype=jnp.float32),
            "room": _thermometer(jnp.stack([cap - used, economy.free_slots(me)]), 4),
            "time": _thermometer(steps // 10, rules.MAX_STEPS // 10),
            "races": jnp.stack([me.race, foe.race])[:, None] == np.arange(len(rules.RACES)),
            "owned": _thermometer(me.owned, 8),
            "finished": me.finished > 0,
            "army": _thermometer(me.finished[Thing.LIGHT : rules.ROLES].sum(), 10),
            "enemies": _thermometer(tally(foe.units.kind, shown)[: rules.ROLES], 4),
        },
    }


def _public(side: Side, way: int) -> list[Array]:
    """`way` is −1 for the enemy, whose frame is turned."""
    units = side.units
    return [
        units.alive,
        units.alive & (way < 0),
        *(way * (2 * v / SIZE - 1) for v in side.places),
        (units.health + units.shield) / HEALTH_UNIT,
        side.unbuilt > 0,
        side.boost > 0,
        *(units.kind == role for role in range(rules.ROLES)),
    ]


def _rows(features: list[Array], present: jax.Array) -> jax.Array:
    return jnp.stack([jnp.where(present, x, 0) for x in features], axis=1, dtype=jnp.float16)


def _thermometer(count: jax.Array, most: int) -> jax.Array:
    """A count as that many ones, from which a network reads a threshold at once."""
    return count[..., None] > np.arange(most)
