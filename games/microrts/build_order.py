"""The statistic z on MicroRTS: the first 20 units that a player orders, and their kinds."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from games import strategy
from games.microrts.rules import NAMES, Kind
from games.strategy import LENGTH, ORDER, Named, Z, coach
from games.strategy.coach import Progress

_MADE = np.arange(1, len(Kind))
_OPENING, _HALF_LIFE = 250, 500  # in ticks: AlphaStar's 4 and 8 minutes, at this game's pace


def blank() -> Z:
    order = jnp.zeros((LENGTH, len(_MADE) + 2), jnp.float16)
    return {ORDER: order, "built": jnp.zeros(len(_MADE), bool)}


def follow(old: Progress, made: jax.Array, place: jax.Array, tick: jax.Array) -> Progress:
    """After ordering a unit of this kind, or with 0 none. Only a building has a place."""
    kind = made == _MADE
    place = place / strategy.MAP_UNIT * kind[: Kind.WORKER - 1].any()
    built = {"built": old.so_far["built"] | kind}
    return coach.follow(old, jnp.append(kind, place), built, 0.5 ** (tick // _HALF_LIFE))


def observe(progress: Progress, tick: jax.Array) -> dict[str, Any]:
    return coach.observe(progress, tick < _OPENING)


def in_words(z: Z) -> Named:
    """For NumPy arrays."""
    names = [name.lower() for name in NAMES[1:]]
    order = strategy.order_in_words(z[ORDER], names, buildings=Kind.WORKER - 1)
    return Named(order, np.array(names)[z["built"]].tolist(), [], [])
