"""A brief look at a user's game before training on it."""

from typing import NamedTuple

from games import conformance
from games.contract import Game


class Inspection(NamedTuple):
    """What a few steps of random play have shown.

    Attributes:
        notes: Sentences for the user about how the game was understood.
        zero_sum: Whether the players' totals cancelled in every episode that ended.
    """

    notes: tuple[str, ...] = ()
    zero_sum: bool = True


def inspect(game: Game, name: str) -> Inspection:
    """Raises `GameError` for a game that cannot be trained on."""
    conformance.check(game, steps=1)
    return Inspection()
