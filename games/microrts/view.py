"""What one player sees and may order, in the form of `strategy.orders`. It is computed in JAX."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from games.microrts.rules import DIRECTIONS, ORDERS, TYPES, Do, Kind, UnitType
from games.microrts.snapshot import Snapshot
from games.strategy import orders

_TYPES: Any = UnitType._make([*np.array([each[:-1] for each in TYPES]).T, None])
_DO, _DX, _DY, _MADE = np.array(ORDERS).T
_COSTS = np.array([order.cost for order in ORDERS], np.int8)
_CLAIMS = np.array([order.claims for order in ORDERS])
_ABLE = np.array(
    [
        (_DO == Do.PRODUCE) & np.isin(_MADE, each.produces)
        | np.isin(_DO, (Do.HARVEST, Do.RETURN)) & (kind == Kind.WORKER)
        | np.isin(_DO, (Do.MOVE, Do.ATTACK))
        & (kind >= Kind.WORKER)
        & (each.attack_range**2 >= _DX**2 + _DY**2)
        for kind, each in enumerate(TYPES)
    ]
)
_FAR = 16  # the longest walk that is measured
_WORTH = 20.0  # the lead in resources' worth that makes a potential of 1


class Frame(NamedTuple):
    """The sizes of an observation and an action. Any map that fits into them can be played.

    Attributes:
        entities: The length of the list of entities. Further units show on the map alone.
        heads: The most units that take orders in one step.
    """

    height: int
    width: int
    entities: int
    heads: int

    @classmethod
    def around(cls, starts: Sequence[Snapshot], side: int = 0) -> "Frame":
        """The smallest that holds these maps, and a square of this side."""
        sizes = np.max([(side, side), *(_walls(start).shape for start in starts)], axis=0)
        height, width = (sizes + -sizes % 8).tolist()
        # Bots on 16 × 16 have up to 23 units between them, and seldom more than 4 idle ones.
        side = max(height, width)
        return cls(height, width, min(8 + 2 * side, 192), int(np.clip(side // 4, 4, 16)))


class Board(NamedTuple):
    """A map as each seat sees it: mirrored so that it starts in the top left, and walled in.

    Attributes:
        walls: `[2, H, W]`, with the frame's height and width.
        signs: `[2, 2]`, for each seat, −1 where x or y is mirrored.
        size: The map's own width and height.
    """

    walls: Any
    signs: Any
    size: Any

    @classmethod
    def of(cls, start: Snapshot, frame: Frame) -> "Board":
        size, signs = np.array((walls := _walls(start)).shape[::-1]), np.ones((2, 2), int)
        for seat in range(2):
            places = np.array([(u.x, u.y) for u in start.units if u.owner == seat]).reshape(-1, 2)
            signs[seat, (2 * places + 1 - size).sum(axis=0) > 0] = -1
        padding = [(0, frame.height - size[1]), (0, frame.width - size[0])]
        each = [np.pad(walls[::y, ::x], padding, constant_values=True) for x, y in signs]
        return cls(np.stack(each), signs, size)


def _walls(start: Snapshot) -> np.ndarray:
    return np.array([*start.terrain]).reshape(-1, start.width) == "1"


class Facts(NamedTuple):
    """The numbers of a `match.Side`, and of its game."""

    seat: Any
    tick: Any
    asked: Any
    budget: Any
    enemy_stock: Any


def observe(
    frame: Frame, board: Board, units: Any, facts: Facts
) -> tuple[dict[str, Any], dict, jax.Array]:
    """The observation without z, the legal orders and the potential.

    `units` is a `Unit` of arrays, with those that are asked first.
    """
    units = _mirrored(board, units, facts.seat)
    walls, present = board.walls[facts.seat], units.hp > 0
    own, enemy = present & (units.owner == facts.seat), present & (units.owner == 1 - facts.seat)
    grid = _grid(walls, units, own, enemy)
    walks = _walks(jnp.stack([grid[name] for name in ("enemy", "resource", "base")]), grid["free"])
    layers = jnp.stack([*grid.values(), *(walks / _FAR)], axis=-1, dtype=jnp.float16)

    listed, ours, theirs = jax.tree.map(lambda x: x[: frame.entities], (units, own, enemy))
    legal, targets = _offers(frame.heads, grid, units, facts)
    observation = {
        "entities": _entities(board, listed, ours, theirs, walks, facts.asked),
        "cells": jnp.int16(listed.y * walls.shape[1] + listed.x),
        "map": layers,
        "scalars": _scalars(units, own, enemy, facts),
        "masks": {"cell": jnp.int16(targets), "claims": _CLAIMS, "cost": _COSTS}
        | {"budget": jnp.int16(facts.budget)},
    }
    cost, hp = (jnp.asarray(column)[units.kind] for column in (_TYPES.cost, _TYPES.hp))
    making = jnp.asarray(_TYPES.cost)[units.made] * (units.do == Do.PRODUCE)
    worth = cost * units.hp / hp + units.resources / 2
    lead = (own * (worth + making) - enemy * worth).sum() + facts.budget - facts.enemy_stock
    return observation, dict(zip(orders.names(frame.heads), legal, strict=True)), lead / _WORTH


def _mirrored(board: Board, units: Any, seat: jax.Array) -> Any:
    (x, y), (width, height) = board.signs[seat], board.size
    return units._replace(
        x=jnp.where(x < 0, width - 1 - units.x, units.x) * (units.hp > 0),
        y=jnp.where(y < 0, height - 1 - units.y, units.y) * (units.hp > 0),
        dx=x * units.dx,
        dy=y * units.dy,
    )


def _grid(walls: jax.Array, units: Any, own: jax.Array, enemy: jax.Array) -> dict[str, jax.Array]:
    """The layers that say what is in each cell, and what is about to be."""

    def drawn(x: jax.Array, y: jax.Array, values: dict[str, jax.Array]) -> dict[str, jax.Array]:
        rows = jnp.stack([*values.values()], axis=-1, dtype=jnp.float32)
        summed = jnp.zeros((*walls.shape, len(values))).at[y, x].add(rows)
        return dict(zip(values, jnp.moveaxis(summed, -1, 0), strict=True))

    soon, armed = units.left.clip(0, 12) / 12, enemy & (units.kind >= Kind.WORKER)
    here = {"own": own, "enemy": enemy, "resource": (units.hp > 0) & (units.kind == Kind.RESOURCE)}
    here |= {"base": own & (units.kind == Kind.BASE), "armed": armed, "busy": armed * soon}
    moves = units.do == Do.MOVE
    claims = moves | (units.do == Do.PRODUCE)
    there = {"claimed": claims, "coming": enemy & moves, "arrival": claims * soon}
    there["attacked"] = units.do == Do.ATTACK
    grid = drawn(units.x, units.y, here) | drawn(units.x + units.dx, units.y + units.dy, there)
    taken = sum(grid[name] for name in ("own", "enemy", "resource", "claimed"))
    return grid | {"wall": walls, "free": ~walls & (taken == 0)}


def _walks(goals: jax.Array, free: jax.Array) -> jax.Array:
    """`[G, H, W]`: the steps from each cell to the nearest of each kind of goal, by free cells."""

    def spread(_: int, steps: jax.Array) -> jax.Array:
        passing = jnp.where(free | (goals > 0), steps, _FAR)
        return jnp.minimum(steps, functools.reduce(jnp.minimum, _neighbours(passing, _FAR)) + 1)

    return jax.lax.fori_loop(1, _FAR, spread, jnp.where(goals > 0, 0, _FAR).astype(jnp.int8))


def _neighbours(layers: jax.Array, outside: int) -> list[jax.Array]:
    """For each direction, the `[G, H, W]` values of the next cell."""
    wide = jnp.pad(layers, [(0, 0), (1, 1), (1, 1)], constant_values=outside)
    height, width = layers.shape[1:]
    return [wide[:, 1 + y : 1 + y + height, 1 + x : 1 + x + width] for x, y in DIRECTIONS]


def _offers(heads: int, grid: dict, units: Any, facts: Facts) -> tuple[jax.Array, jax.Array]:
    """`[K, A]`: the legal orders, and the cell of each."""
    units, (height, width) = jax.tree.map(lambda x: x[:heads], units), grid["free"].shape
    x, y = units.x[:, None] + _DX, units.y[:, None] + _DY
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    cells, carries = (y * width + x) * inside, units.resources[:, None] > 0
    needs = ("free", "free", "resource", "base", "free", "enemy")  # for each `Do`
    suits = jnp.stack([grid[name].ravel() > 0 for name in needs])[_DO, cells]
    suits &= jnp.where(carries, _DO != Do.HARVEST, _DO != Do.RETURN)
    suits &= inside & jnp.asarray(_ABLE)[units.kind] & (jnp.maximum(facts.budget, 0) >= _COSTS)
    return suits & (np.arange(heads) < facts.asked)[:, None] | (_DO == Do.WAIT), cells


def _entities(
    board: Board, units: Any, own: jax.Array, enemy: jax.Array, walks: jax.Array, asked: jax.Array
) -> jax.Array:
    present, kinds = units.hp > 0, np.arange(len(Kind))
    walk = walks[:, units.y, units.x].T
    beside = jnp.stack(_neighbours(walks, _FAR), axis=-1)[:, units.y, units.x].swapaxes(0, 1)
    offsets = jnp.stack([units.x - units.x[:, None], units.y - units.y[:, None]], axis=-1)
    nearest = jnp.where(enemy, abs(offsets).sum(axis=-1), 999).argmin(axis=1)
    to_enemy = jnp.take_along_axis(offsets, nearest[:, None, None], axis=1)[:, 0] * enemy.any()
    peers = (units.kind == units.kind[:, None]) & (units.owner == units.owner[:, None]) & present
    features = [
        *(present, own, enemy, np.arange(len(own)) < asked),
        *(units.kind[:, None] == kinds, units.hp / 10, units.hp == 1),
        *(units.resources > 0, units.resources.clip(max=40) / 20),
        *(units.x / board.size[0], units.y / board.size[1], to_enemy.clip(-4, 4) / 2),
        *(units.do[:, None] == np.arange(1, len(Do)), units.made[:, None] == kinds[1:]),
        *(units.dx, units.dy, units.left.clip(0, 12) / 12, units.left.clip(0) / 100),
        *(walk / 8, walk == 1, walk[:, 0] == 2, beside < walk[..., None]),
        # Its place among its like: by age, and by the way to the resources.
        (peers & (units.id < units.id[:, None])).sum(axis=1)[:, None] == np.arange(3),
        (peers & (walk[:, 1] < walk[:, 1:2])).sum(axis=1)[:, None] == np.arange(2),
    ]
    rows = jnp.concatenate([jnp.float32(x).reshape(len(own), -1) for x in features], axis=1)
    return jnp.float16(rows * present[:, None])


def _scalars(units: Any, own: jax.Array, enemy: jax.Array, facts: Facts) -> dict[str, jax.Array]:
    kinds, sides = np.arange(1, len(Kind)), jnp.float32(jnp.stack([own, enemy]))
    counts = sides @ (units.kind[:, None] == kinds)
    making = sides @ (units.made[:, None] == kinds)
    stocks = jnp.stack([facts.budget, facts.enemy_stock])[:, None]
    clock = facts.tick >= np.array([50, 100, 150, 200, 300, 400, 600, 1000])
    scalars = {
        "units": jnp.hstack([jnp.log1p(counts), counts > 0, jnp.log1p(making)]),
        "resources": jnp.hstack(
            [stocks >= np.array([1, 2, 3, 5, 6, 7, 10]), stocks.clip(0, 50) / 10]
        ),
        "clock": jnp.hstack([clock, facts.tick / 3000, facts.seat]),
    }
    return {name: jnp.float16(part) for name, part in scalars.items()}
