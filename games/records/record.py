"""A recorded game, as every reader gives it. It has no player's name."""

import enum
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TextIO

MAX_CHARACTERS = 1_000_000
"""Of one game of PGN with its comments."""


class Flaw(enum.StrEnum):
    """Why a game is left out. No reason quotes the file, which may name the players."""

    DAMAGED_FILE = "damaged file"
    TOO_LARGE = "over the limit of size"
    UNREADABLE = "unreadable"
    OTHER_GAME = "another game, variant or size of board"
    SET_UP = "a set-up that cannot be played"
    EMPTY = "no move by one of the players"
    ILLEGAL = "an illegal move"
    PAST_THE_END = "moves after the end by our rules"


class Record(NamedTuple):
    """The main line of a game for two.

    Attributes:
        moves: The seats' in turn, by pgx's numbers. `~move` is played, but nobody chose it, as
            with a handicap stone.
        outcome: The first seat's: 1, 0, −1, or NaN if the record does not say.
        ratings: Each seat's, or NaN.
        fen: In chess, the position from which it starts, unless that is the usual one.
    """

    moves: list[int]
    outcome: float
    ratings: tuple[float, float]
    fen: str = ""


class Format(NamedTuple):
    """How the records of one game are read; see `replay` for `forced_pass`."""

    name: str
    read: Callable[[TextIO], Iterator[Record | Flaw]]
    forced_pass: int | None = None


def rating(text: str) -> float:
    """A positive number, or NaN for the many ways of writing that there is none."""
    try:
        return number if 0 < (number := float(text)) < math.inf else math.nan
    except ValueError:
        return math.nan
