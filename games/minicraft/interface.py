"""What a player may command, and what a command does."""

import jax
import jax.numpy as jnp
import numpy as np

from games.contract import Action
from games.cpu import barrier
from games.minicraft import economy, rules
from games.minicraft.entry import WINDOW, Options
from games.minicraft.rules import MAKE, SLOTS, Do, Thing
from games.minicraft.side import Order, Side, choose
from games.strategy import commands

_TYPES = np.arange(len(Do))
_ORDERS = np.isin(_TYPES, (Do.MOVE, Do.ATTACK_MOVE, Do.ATTACK, Do.HARVEST))
_BUILDS = (_TYPES > MAKE) & (_TYPES < MAKE + Thing.WORKER)


class Limits(Options):
    """What makes a player more like a person."""

    def screen(self, me: Side) -> jax.Array:
        """`[64]`: the cells that the camera shows."""
        offsets = np.abs(rules.CENTRES[:, None] - rules.CENTRES).max(axis=-1) / rules.CELL
        return jnp.asarray(offsets <= (self.camera or rules.SIDE))[me.camera]

    def shown(self, me: Side, foe: Side) -> jax.Array:
        """`[S]`: the enemies that are in sight and on the screen."""
        return foe.units.alive & (me.sight & self.screen(me))[::-1][foe.cells]

    def actions_left(self, me: Side) -> jax.Array:
        return (self.max_actions or WINDOW) - jax.lax.population_count(me.recent)

    def may_act(self, me: Side) -> jax.Array:
        return (me.wait == 0) & (self.actions_left(me) > 0)


def offer(me: Side, foe: Side, limits: Limits) -> tuple[jax.Array, dict[str, jax.Array]]:
    """The `[A]` types that could be carried out, and the masks of `games.strategy.commands`."""
    alive, kind, screen = me.units.alive, me.units.kind, limits.screen(me)
    mobile, nobody = alive & (kind >= Thing.WORKER), jnp.zeros(SLOTS, bool)
    boosts = alive & (kind > Thing.WORKER) & (me.boost == 0) & (me.finished[Thing.TECH] > 0)
    boosts &= me.units.health > rules.BOOST_HEALTH
    actors = [nobody, nobody, mobile, mobile, mobile, alive & (kind == Thing.WORKER), boosts]
    select = jnp.concatenate([jnp.stack(actors), economy.makers(me)[1:]])

    taken = ((me.cells == np.arange(rules.CELLS)[:, None]) & me.buildings).any(axis=1)
    goes = np.isin(_TYPES, (Do.MOVE, Do.ATTACK_MOVE))[:, None]
    point = (goes | (_BUILDS[:, None] & rules.SITES & ~taken)) & screen
    point |= ((_TYPES == Do.CAMERA) & bool(limits.camera))[:, None]
    target = (_TYPES == Do.ATTACK)[:, None] & limits.shown(me, foe)

    types = select.any(axis=1) | (_TYPES <= Do.CAMERA)
    types &= point.any(axis=1) | ~(goes[:, 0] | _BUILDS | (_TYPES == Do.CAMERA))
    types &= target.any(axis=1) | (_TYPES != Do.ATTACK)
    # Fused with the padding, each mask would be computed again, and one entry at a time.
    select, target = barrier((select, target))
    return types, {
        "select": jnp.pad(select, [(0, 0), (0, SLOTS)]),
        "target": jnp.pad(target, [(0, 0), (SLOTS, 0)]),
        "point": jnp.asarray(point),
        "several": jnp.asarray(_ORDERS | (_TYPES == Do.BOOST)),
        "queued": jnp.asarray(_ORDERS),
    }


def issue(me: Side, action: Action, limits: Limits) -> tuple[Side, Action]:
    """Keeps the player's clocks. One who must wait commands nothing."""
    do = action[commands.TYPE] * limits.may_act(me)
    recent = (me.recent << 1 | (do != Do.NOTHING)) & (2 ** (WINDOW - 1) - 1)
    wait = jnp.where(me.wait > 0, me.wait - 1, action[commands.DELAY])
    return me._replace(wait=wait, recent=recent), action | {commands.TYPE: do}


def obey(me: Side, foe: Side, action: Action, limits: Limits) -> tuple[Side, jax.Array, jax.Array]:
    """Carries out a command. Returns also its type, `NOTHING` if it did not fit, and its cell."""
    types, masks = offer(me, foe, limits)
    do, masks = action[commands.TYPE], {k: mask[action[commands.TYPE]] for k, mask in masks.items()}
    cell, enemy = action[commands.TARGET_POINT] - 1, action[commands.TARGET_UNIT] - 1

    picks = jnp.stack([action[head] for head in commands.selections(action)])
    counted = ((picks == 0).cumsum() == 0) & (masks["several"] | (np.arange(len(picks)) == 0))
    chosen = ((picks == np.arange(1, SLOTS + 1)[:, None]) & counted).any(axis=1)
    chosen &= masks["select"][:SLOTS]
    fits = types[do] & (chosen.any() | (do == Do.CAMERA))
    for choice, mask in ((cell, masks["point"]), (enemy, masks["target"])):
        fits &= ~mask.any() | ((choice >= 0) & mask[choice])
    do, chosen = do * fits, chosen & fits

    order = Order.to(do, jnp.where(do == Do.HARVEST, rules.FIELD, cell), enemy - SLOTS)
    ordered = chosen & masks["queued"]
    later = ordered & (action[commands.QUEUED] > 0) & (me.order.do != Do.NOTHING)
    boosted = chosen & (do == Do.BOOST)
    me = me._replace(
        order=choose(ordered & ~later, order, me.order),
        queued=choose(ordered, order._replace(do=order.do * later), me.queued),
        boost=jnp.where(boosted, rules.BOOST_STEPS, me.boost),
        units=me.units._replace(health=me.units.health - rules.BOOST_HEALTH * boosted),
        camera=jnp.where(do == Do.CAMERA, cell, me.camera),
    )
    return economy.buy(me, jnp.maximum(do - MAKE, 0), chosen & (do > MAKE), cell), do, cell
