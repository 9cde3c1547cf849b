"""The generated matrix games in the registry. They are tables of payoffs, and have no steps."""

import dataclasses
import inspect
import math

import numpy as np

from games import matrix
from games.errors import GameError
from games.options import option

NAMES, _MAX_STRATEGIES = tuple(matrix.__all__), 5000
_STAND_IN = "spinning_top is a synthetic stand-in for AlphaStar888, and has none of its data."


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    size: int | None = option(
        None,
        "The number of strategies to generate; unset means 888 for spinning_top and random, and "
        "100 for the others.",
        low=1,
        high=_MAX_STRATEGIES,
    )
    noise: float | None = option(
        None,
        "The size of each pair's noise in elo and random_skill, in standard deviations of skill; "
        "unset means 0.5.",
        low=0,
        high=1e6,
    )
    coins: int | None = option(
        None, "The number of coins that each side has in blotto; unset means 10.", low=1, high=1000
    )
    fields: int | None = option(
        None, "The number of fields in blotto; unset means 4.", low=1, high=100
    )
    seed: int | None = option(
        None, "The seed of the generated game; unset means 0.", low=0, flag="game_seed"
    )

    def generate(self, name: str) -> tuple[np.ndarray, tuple[str, ...]]:
        """The payoffs, and what a user should know about them."""
        takes = inspect.signature(generator := getattr(matrix, name)).parameters
        given = {key: value for key, value in vars(self).items() if value is not None}
        for key in sorted(given.keys() - takes.keys()):
            raise GameError(f"--{'game_' * (key == 'seed')}{key} has no effect on {name}.")
        full = {key: parameter.default for key, parameter in takes.items()} | given
        coins, fields = full.get("coins", 0), full.get("fields", 1)
        if math.comb(coins + fields - 1, coins) > _MAX_STRATEGIES:
            raise GameError(f"This Blotto has over the limit of {_MAX_STRATEGIES:,} strategies.")
        return generator(**full), (_STAND_IN,) * (name == "spinning_top")
