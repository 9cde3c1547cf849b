"""Gives a player a strategy z to follow, keeps its own, and pays the pseudo-rewards."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from games import strategy
from games.strategy import LENGTH, ORDER, Library, Z

ACTIVE = 0.25
"""The chance that a pseudo-reward counts in an episode."""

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
        races: How many the game has.
    """

    library: Library | None = None
    share: float = 1.0
    whole: bool = False
    races: int = 1

    def start(self, blank: Z, races: jax.Array, guided: jax.Array, key: jax.Array) -> Progress:
        """`blank` is the game's z of zeros, and `races` holds the player's and the opponent's."""
        z, luck = blank, jax.random.uniform(key, (4 + len(blank),))
        if self.library is not None:
            index = jnp.asarray(self._table)[races[0], races[1], jnp.int32(luck[2] * _DRAWS)]
            given = guided & (index >= 0) & (luck[3] < self.share)
            z = {name: jnp.asarray(part)[index] * given for name, part in self.library.z.items()}
            z = z if self.whole else strategy.thinned(z, luck)
        active = {
            name: z[ORDER if name == ORDER else "built"].any() & (draw < ACTIVE)
            for name, draw in zip(sorted(z), luck[4:], strict=True)
        }
        return Progress(z, blank, strategy.first_row(), active, dict.fromkeys(z, jnp.float32(0)))

    @functools.cached_property
    def _table(self) -> np.ndarray:
        """`[R, R, 512]` places in the library, or −1."""
        assert self.library is not None
        table = np.full((self.races, self.races, _DRAWS), -1, np.int32)
        for pair in np.ndindex(table.shape[:2]):
            same = self.library.races == pair
            fitting = np.flatnonzero(same.all(axis=1) if same.all(axis=1).any() else same[:, 0])
            if len(fitting):
                table[pair] = fitting[np.arange(_DRAWS) * len(fitting) // _DRAWS]
        return table


def follow(old: Progress, construction: jax.Array, statistics: Z, fading: jax.Array) -> Progress:
    """After a construction, which may be zeros, and with the new cumulative statistics.

    A pseudo-reward is the fall in a distance, over 20, so that a return lies within ±1. Those of
    the statistics are multiplied by `fading`.
    """
    count = strategy.length(old.so_far[ORDER])
    construction = jnp.float16(construction) * (count < LENGTH)
    order = old.so_far[ORDER] + (np.arange(LENGTH) == count)[:, None] * construction
    so_far, row = (
        {ORDER: order} | statistics,
        strategy.next_row(old.row, construction, old.z[ORDER]),
    )
    before = strategy.distances(old.so_far, old.row, old.z)
    after = strategy.distances(so_far, row, old.z)
    rewards = {
        name: (before[name] - after[name]) / LENGTH * (1 if name == ORDER else fading)
        for name in before
    }
    return old._replace(so_far=so_far, row=row, rewards=rewards)


def observe(progress: Progress, early: jax.Array) -> dict[str, Any]:
    """The `z`, `so_far` and `coaching` of `games.strategy.commands`."""
    opening = early & (progress.z[ORDER].any() | progress.z["built"].any())
    coaching = {"rewards": progress.rewards, "active": progress.active, "opening": opening}
    return {"z": progress.z, "so_far": progress.so_far, "coaching": coaching}
