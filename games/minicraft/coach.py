"""Gives a player a strategy z to follow, keeps its own, and pays the pseudo-rewards."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from games import strategy
from games.minicraft import rules
from games.minicraft.rules import MAKE, Do, Thing
from games.minicraft.side import Side
from games.strategy import LENGTH, ORDER, Library, Named, Z

CONSTRUCTIONS = (Thing.BARRACKS, Thing.TECH, Thing.TURRET, Thing.LIGHT, Thing.HEAVY, Thing.SPECIAL)
"""The kinds of a build order, which leaves out workers and supply."""

ACTIVE = 0.25
# AlphaStar's first 4 minutes, and the 8 after which the Hamming rewards halve, at our pace.
_OPENING, _HALF_LIFE = 25, 50
_DRAWS = 512  # a match-up draws from this many of the library's strategies at most


class Progress(NamedTuple):
    """One player's.

    Attributes:
        row: Of the edit distance from `so_far` to `z`.
        active: For each part of z, whether its pseudo-reward is on.
        rewards: For each, that of the last step.
    """

    z: Z
    so_far: Z
    row: jax.Array
    active: dict[str, jax.Array]
    rewards: dict[str, jax.Array]


@dataclasses.dataclass(frozen=True, eq=False)
class Coach:
    """Draws a z from games between the same races, or failing those, of the player's race.

    Attributes:
        library: None gives no z.
        share: The chance that a guided player gets one.
        whole: Keeps all its parts. Otherwise they are dropped as in imitation.
    """

    library: Library | None = None
    share: float = 1.0
    whole: bool = False

    def start(self, races: jax.Array, guided: jax.Array, key: jax.Array) -> Progress:
        """`races` holds the player's and the opponent's."""
        z, luck = blank(), jax.random.uniform(key, (8,))
        if self.library is not None:
            index = jnp.asarray(self._table)[races[0], races[1], jnp.int32(luck[2] * _DRAWS)]
            given = guided & (index >= 0) & (luck[3] < self.share)
            z = {name: jnp.asarray(part)[index] * given for name, part in self.library.z.items()}
            z = z if self.whole else strategy.thinned(z, luck)
        active = {
            name: z[ORDER if name == ORDER else "built"].any() & (draw < ACTIVE)
            for name, draw in zip(sorted(z), luck[4:], strict=True)
        }
        return Progress(z, blank(), strategy.first_row(), active, dict.fromkeys(z, jnp.float32(0)))

    @functools.cached_property
    def _table(self) -> np.ndarray:
        """`[R, R, 512]` places in the library, or −1."""
        assert self.library is not None
        table = np.full((len(rules.RACES),) * 2 + (_DRAWS,), -1, np.int32)
        for pair in np.ndindex(table.shape[:2]):
            same = self.library.races == pair
            fitting = np.flatnonzero(same.all(axis=1) if same.all(axis=1).any() else same[:, 0])
            if len(fitting):
                table[pair] = fitting[np.arange(_DRAWS) * len(fitting) // _DRAWS]
        return table


def blank() -> Z:
    sizes = {"built": rules.ROLES, "upgrades": 2, "effects": 1}
    order = jnp.zeros((LENGTH, len(CONSTRUCTIONS) + 2), jnp.float16)
    return {ORDER: order} | {name: jnp.zeros(size, bool) for name, size in sizes.items()}


def in_words(z: Z) -> Named:
    """For NumPy arrays."""
    order: list[tuple[str, float | None, float | None]] = []
    for row in z[ORDER][: strategy.length(z[ORDER])]:
        thing, (x, y) = CONSTRUCTIONS[row[:-2].argmax()], (strategy.MAP_UNIT * row[-2:]).tolist()
        name = thing.name.lower()
        order.append((name, x, y) if thing < Thing.WORKER else (name, None, None))
    names = np.array([thing.name.lower() for thing in Thing])
    built, upgrades = names[: rules.ROLES][z["built"]], names[rules.ROLES :][z["upgrades"]]
    return Named(order, built.tolist(), upgrades.tolist(), ["boost"] * int(z["effects"][0]))


def follow(old: Progress, me: Side, do: jax.Array, cell: jax.Array, steps: jax.Array) -> Progress:
    """After a command. A thing counts from when it is paid for, and only buildings have a place.

    A pseudo-reward is the fall in a distance, over 20, so that a return lies within ±1.
    """
    count = strategy.length(old.so_far[ORDER])
    kind = (do - MAKE == np.array(CONSTRUCTIONS)) & (count < LENGTH)
    place = jnp.asarray(rules.CENTRES / strategy.MAP_UNIT)[cell] * kind[:3].any()
    construction = jnp.float16(jnp.append(kind, place))
    so_far = {
        ORDER: old.so_far[ORDER] + (np.arange(LENGTH) == count)[:, None] * construction,
        "built": old.so_far["built"] | (me.owned[: rules.ROLES] > 0),
        "upgrades": old.so_far["upgrades"] | (me.owned[rules.ROLES :] > 0),
        "effects": old.so_far["effects"] | (do == Do.BOOST),
    }
    row = strategy.next_row(old.row, construction, old.z[ORDER])
    before = strategy.distances(old.so_far, old.row, old.z)
    after, fading = strategy.distances(so_far, row, old.z), 0.5 ** (steps // _HALF_LIFE)
    rewards = {
        name: (before[name] - after[name]) / LENGTH * (1 if name == ORDER else fading)
        for name in before
    }
    return old._replace(so_far=so_far, row=row, rewards=rewards)


def observe(progress: Progress, steps: jax.Array) -> dict[str, Any]:
    """The `z`, `so_far` and `coaching` of `games.commands`."""
    opening = (steps < _OPENING) & (progress.z[ORDER].any() | progress.z["built"].any())
    coaching = {"rewards": progress.rewards, "active": progress.active, "opening": opening}
    return {"z": progress.z, "so_far": progress.so_far, "coaching": coaching}
