"""What each unit sees, and what it may do."""

import enum
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from games.cpu import barrier
from games.ministar import combat
from games.ministar.combat import Units
from games.ministar.spawn import SIZE
from games.ministar.units import Stats, stats_of

NO_OP, STOP, NORTH, SOUTH, EAST, WEST, FIRST_TARGET = range(7)
TARGET_RANGE = 6.0
"""A target can be chosen within this distance, from centre to centre, whatever the weapon."""

DISTANCE_UNIT, HEALTH_UNIT = 9.0, 100.0

Seen = enum.IntEnum(
    "Seen",
    "PRESENT ENEMY DISTANCE EAST NORTH IN_REACH HEALTH SHIELD COOLDOWN KIND_0 KIND_1 KIND_2",
    start=0,
)
"""What a unit knows of another; all 0 for one that is dead or out of sight."""

Own = enum.IntEnum(
    "Own", "ALIVE X Y ENERGY TIME HEALTH SHIELD COOLDOWN KIND_0 KIND_1 KIND_2", start=0
)
"""What a unit knows of itself; all 0 once it is dead."""


def look(
    kinds: Sequence[Stats], units: Units, time: jax.Array, sight: float
) -> tuple[dict[str, jax.Array], jax.Array]:
    """The observation of both teams of n units, and their `[2, n, 6 + n]` legal actions.

    `own` is `[2, n, Own]`. `others` is `[2, n, 2n, Seen]`, and starts with the n units that a
    unit's actions point at: the enemies, or for a healer its own team.
    """
    n, stats = len(units.x) // 2, stats_of(kinds, units.kind)
    points_at_first = (units.team == 1) ^ (stats.heals > 0)

    first = points_at_first[:, None]

    def arranged(x: jax.Array) -> jax.Array:
        """`[2n, 2n]` from `[2n]`, with each row's targets first."""
        rolled = barrier(jnp.roll(x, n, axis=0))  # fused, it runs as scalars
        return first * x + ~first * rolled  # as a `where`, so does this

    dx, dy = arranged(units.x) - units.x[:, None], arranged(units.y) - units.y[:, None]
    distance = jnp.sqrt(dx**2 + dy**2)
    present = units.alive[:, None] & arranged(units.alive) & (distance <= (sight or jnp.inf))
    gap = distance - stats.radius[:, None] - arranged(stats.radius)
    state = [
        units.health / HEALTH_UNIT,
        units.shield / HEALTH_UNIT,
        units.cooldown,
        *(units.kind == kind for kind in range(3)),
    ]
    others = [
        present,
        arranged(units.team) != units.team[:, None],
        distance / DISTANCE_UNIT,
        dx / (distance + 1e-6),
        dy / (distance + 1e-6),
        gap <= stats.reach[:, None],
        *map(arranged, state),
    ]
    own = [
        units.alive,
        2 * units.x / SIZE - 1,
        2 * units.y / SIZE - 1,
        units.energy / combat.FIRST_ENERGY,
        time,
        *state,
    ]
    observation = {
        "own": jnp.stack([x * units.alive for x in own], 1, dtype=jnp.float32),
        "others": jnp.stack([x * present for x in others], 2, dtype=jnp.float16),
    }

    suits = combat.can_target(stats, units)
    suits = jnp.where(points_at_first[:, None], suits[:, :n], suits[:, n:])
    targets = suits & (present & (distance <= TARGET_RANGE))[:, :n]
    room = [SIZE - units.y, units.y, SIZE - units.x, units.x]
    moves = [~units.alive, units.alive, *(units.alive & (r > stats.radius + 0.5) for r in room)]
    legal = jnp.concatenate([jnp.stack(moves, axis=1), targets], axis=1)
    return jax.tree.map(lambda x: x.reshape(2, n, *x.shape[1:]), (observation, legal))


def orders(stats: Stats, units: Units, action: jax.Array) -> combat.Orders:
    """From the `[2n]` actions of both teams."""
    n = len(action) // 2
    team = jnp.where(stats.heals > 0, units.team, 1 - units.team)
    return combat.Orders(
        target=jnp.where(action >= FIRST_TARGET, n * team + action - FIRST_TARGET, -1),
        east=jnp.float32(action == EAST) - (action == WEST),
        north=jnp.float32(action == NORTH) - (action == SOUTH),
    )
