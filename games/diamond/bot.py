"""A scripted player of `obtain_diamond`.

It is a function of the present observation alone, with no map and no memory, so that an agent who
sees the same can imitate it. It crafts if it can, else goes for the best thing in view, else
explores.
"""

import types

import jax
import jax.numpy as jnp
import numpy as np

from games.diamond.symbols import FACING, MOVES, VIEW, VITALS, Act, Item, Tile

READS = ("view", "inventory", "status")

_NEVER = 1000.0
_ME = np.array(VIEW) // 2
_OFFSETS = np.moveaxis(np.indices(VIEW), 0, -1) - _ME
_DISTANCE, _AROUND = np.abs(_OFFSETS).sum(axis=-1), np.abs(_OFFSETS).max(axis=-1) == 1
_BESIDE = tuple((_ME + MOVES).T)
_AHEAD = np.einsum("rcx,dx->drc", _OFFSETS, MOVES)  # [4, 7, 9]: how far in each direction
_GROUND = (Tile.GRASS, Tile.PATH, Tile.SAND)
_ROCK = (Tile.STONE, Tile.COAL, Tile.IRON)
_CREATURES = (Tile.ZOMBIE, Tile.COW, Tile.SKELETON)


def choose(view: jax.Array, inventory: jax.Array, status: jax.Array) -> jax.Array:
    """The action for one player's observation."""
    me = _situation(view, inventory, status)
    free = _any(view, *_GROUND) & ~_any(view, *_CREATURES)
    toll = _tolls(view, me, free)
    routes = _routes(_prizes(view, me), toll) - 0.5 * me.facing
    way = jnp.where(routes.min() < 0, routes.argmin(), _explore(view, me, toll))

    room = (free[_BESIDE] & me.facing).any()
    needs_furnace = me.smelts & me.at_table & ~me.at_furnace
    # A step along the table keeps it in reach, and brings a new tile in front.
    along = (view[..., Tile.TABLE] & _AROUND & (_AHEAD >= 0)).any(axis=(1, 2))
    way = jnp.where(needs_furnace, (toll[_BESIDE] - 2 * along - 1.5 * me.facing).argmin(), way)
    foes = _any(view, Tile.ZOMBIE, Tile.SKELETON)
    fights = foes[_BESIDE].any()
    way = jnp.where(fights, (foes[_BESIDE] * (1 + me.facing)).argmax(), way)
    go = jnp.where(me.facing[way] & ~free[_BESIDE][way], Act.DO, Act.LEFT + way)

    at_rock = (view[..., Tile.STONE] & (_DISTANCE <= 2)).any()
    builds = me.crafts & (me.wood >= 3) & (me.wood_pickaxe | at_rock)
    rules: list[tuple[jax.Array, jax.Array | int]] = [
        (fights, go),
        (me.at_table & ~me.wood_pickaxe & (me.wood > 0), Act.WOOD_PICKAXE),
        (me.at_table & me.carves & ~me.stone_pickaxe, Act.STONE_PICKAXE),
        (me.at_table & me.carves & ~me.stone_sword, Act.STONE_SWORD),
        (me.at_table & me.at_furnace & me.smelts, Act.IRON_PICKAXE),
        (needs_furnace & room, Act.PLACE_FURNACE),
        (builds & room & ~(view[..., Tile.TABLE] & (_DISTANCE <= 3)).any(), Act.PLACE_TABLE),
        ((me.energy == 0) & ~foes.any() & (routes.min() >= 0), Act.SLEEP),
    ]
    return jnp.select([when for when, _ in rules], [act for _, act in rules], go).astype(jnp.int32)


def _situation(view: jax.Array, inventory: jax.Array, status: jax.Array) -> types.SimpleNamespace:
    """What the player has, feels and is ready to make."""
    held = jnp.rint(jnp.expm1(inventory))
    me = types.SimpleNamespace(**{item.name.lower(): held[item] > 0 for item in Item})
    me.wood, me.stone, me.facing = held[Item.WOOD], held[Item.STONE], status[FACING] > 0
    _, me.food, me.drink, me.energy = jnp.rint(10 * status[VITALS])
    me.at_table = (view[..., Tile.TABLE] & _AROUND).any()
    me.at_furnace = (view[..., Tile.FURNACE] & _AROUND).any()

    # Two for each table and one for each tool. The first table serves for three tools.
    wood_needed = jnp.select([~me.wood_pickaxe, ~me.stone_pickaxe, ~me.iron_pickaxe], [8, 3, 3], 0)
    me.lacks_wood = me.wood < wood_needed - 2 * view[..., Tile.TABLE].any()
    me.carves = (me.wood > 0) & (me.stone > 0) & (~me.stone_pickaxe | (me.wood > 3))
    ores = me.coal & me.iron & (me.stone >= 2 - me.at_furnace)
    me.smelts = ores & (me.wood > 0) & ~me.iron_pickaxe
    me.crafts = (~me.wood_pickaxe & ~me.lacks_wood) | (me.carves & ~me.stone_pickaxe) | me.smelts
    return me


def _tolls(view: jax.Array, me: types.SimpleNamespace, free: jax.Array) -> jax.Array:
    """`[7, 9]`: about how many steps it takes to enter each tile."""
    breaks = _any(view, Tile.TREE, *_CREATURES)
    breaks |= _any(view, Tile.STONE, Tile.COAL) & me.wood_pickaxe
    breaks |= view[..., Tile.IRON] & me.stone_pickaxe
    return jnp.select([free, breaks], [1.0, 2.0], _NEVER)


def _prizes(view: jax.Array, me: types.SimpleNamespace) -> jax.Array:
    """`[7, 9]`: how many steps it is worth to stand facing each tile."""
    drinking = (view[..., Tile.WATER][_BESIDE] & me.facing).any() & (me.drink < 9)
    wishes = {
        Tile.DIAMOND: 90 * me.iron_pickaxe,
        Tile.WATER: 60 * ((me.drink < 6) | drinking),
        Tile.TABLE: 50 * me.crafts,
        Tile.IRON: 40 * (me.stone_pickaxe & ~me.iron & ~me.iron_pickaxe),
        Tile.COAL: 40 * (me.wood_pickaxe & ~me.coal & ~me.iron_pickaxe),
        Tile.COW: 30 * (me.food < 6),
        Tile.TREE: 25 * me.lacks_wood,
        Tile.STONE: 20 * (me.wood_pickaxe & (me.stone < 2)),
    }
    return jnp.stack([view[..., tile] * wish for tile, wish in wishes.items()]).max(axis=0)


def _routes(prizes: jax.Array, toll: jax.Array) -> jax.Array:
    """`[4]`: the least steps less prize of a route that starts in each direction."""
    ends = jnp.where(prizes > 0, 1.0 - prizes, _NEVER)
    toll = toll.at[*_ME].set(_NEVER)

    def relax(_: int, best: jax.Array) -> jax.Array:
        wide = jnp.pad(best, 1, constant_values=_NEVER)
        onward = jnp.stack([wide[1:-1, :-2], wide[1:-1, 2:], wide[:-2, 1:-1], wide[2:, 1:-1]])
        return jnp.minimum(best, toll + onward.min(axis=0))

    return jax.lax.fori_loop(0, 8, relax, ends)[_BESIDE]


def _explore(view: jax.Array, me: types.SimpleNamespace, toll: jax.Array) -> jax.Array:
    """Keeps its heading, unless it is blocked or the right kind of land lies to one side."""
    thirsty = me.drink < 3
    wanted = jnp.select(
        [thirsty, me.lacks_wood],
        [view[..., Tile.SAND] + 0.3 * view[..., Tile.GRASS], 0.5 * view[..., Tile.GRASS]],
        1.0 * _any(view, *_ROCK),
    )
    wanted -= _any(view, Tile.OUTSIDE, Tile.LAVA)
    far = _AHEAD >= 2
    lure = (wanted * far).sum(axis=(1, 2)) / far.sum(axis=(1, 2))
    behind = me.facing[np.array([1, 0, 3, 2])]
    return (lure + 0.4 * me.facing - 0.4 * behind - 10 * (toll[_BESIDE] == _NEVER)).argmax()


def _any(view: jax.Array, *tiles: int) -> jax.Array:
    return view[..., np.array(tiles)].any(axis=-1)
