"""The scripted opponent. It sees and acts as an agent does, and is never trained against."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from games.ministar import view
from games.ministar.units import Stats, stats_of
from games.ministar.view import Own, Seen


def choose(
    kinds: Sequence[Stats], own: jax.Array, others: jax.Array, legal: jax.Array
) -> jax.Array:
    """One unit's action: focus fire on the weakest in reach, or else close in on the nearest.

    A healer treats the ally that misses most of its health. With no target on offer, a unit
    walks toward the nearest that it could attack or heal, or if it sees none, to the centre.
    """
    offered = legal[view.FIRST_TARGET :]
    targets = others[: len(offered)]
    me = stats_of(kinds, own[Own.KIND_0 :].argmax())
    them = stats_of(kinds, targets[:, Seen.KIND_0 :].argmax(axis=-1))
    distance = targets[:, Seen.DISTANCE] * view.DISTANCE_UNIT
    strength = (targets[:, Seen.HEALTH] + targets[:, Seen.SHIELD]) * view.HEALTH_UNIT

    # Among equals the first is taken, so that all choose the same one.
    cost = jnp.where(targets[:, Seen.IN_REACH] > 0, strength, 1000 + distance)
    cost = jnp.where(me.heals > 0, strength / them.health, cost)
    target = jnp.where(offered, cost, jnp.inf).argmin()

    suits = jnp.where(me.heals > 0, them.biological, me.hits_air | ~them.flies)
    wanted = suits & (targets[:, Seen.PRESENT] > 0)
    nearest = targets[jnp.where(wanted, distance, jnp.inf).argmin()]
    east = jnp.where(wanted.any(), nearest[Seen.EAST], -own[Own.X])
    north = jnp.where(wanted.any(), nearest[Seen.NORTH], -own[Own.Y])
    appeal = jnp.stack([-3.0, -2.0, north, -north, east, -east])
    move = jnp.where(legal[: view.FIRST_TARGET], appeal, -jnp.inf).argmax()
    return jnp.where(offered.any(), view.FIRST_TARGET + target, move).astype(jnp.int32)
