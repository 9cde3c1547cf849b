"""Othello's dialect of PGN: a move is a square, and a result is each player's discs."""

import math
import re
from collections.abc import Iterator
from typing import TextIO

import numpy as np

from games.records import pgn
from games.records.record import Flaw, Record

_DISCS = re.compile(r"(\d\d?) ?[-:] ?(\d\d?)")
_COMMENT = re.compile(r"\{[^}]*\}?|;.*|^%.*", re.MULTILINE)
_VARIATION = re.compile(r"\([^()]*\)")
_SQUARE = re.compile(r"[a-h][1-8]")
_NO_MOVE = re.compile(r"\$\d+|1/2|pass|p[as]|[\d\s.!?*:½-]")


def read(file: TextIO) -> Iterator[Record | Flaw]:
    """Each game's main line. Passes are left out, whether or not they are written."""
    return (game if isinstance(game, Flaw) else _record(*game) for game in pgn.games(file))


def _record(tags: dict[str, str], text: str) -> Record | Flaw:
    if "FEN" in tags:
        return Flaw.SET_UP
    text, variations = _COMMENT.sub(" ", text).lower(), 1
    for _ in range(100):  # from the innermost outwards
        text, variations = _VARIATION.subn(" ", text) if variations else (text, 0)
    if _NO_MOVE.sub("", _SQUARE.sub("", text)):
        return Flaw.UNREADABLE
    # The discs are in the order of the players' tags. Points do not say whose they are.
    result, outcome = tags.get("Result", ""), math.nan
    if result not in pgn.POINTS and (discs := _DISCS.fullmatch(result)):
        is_reversed = [name for name in tags if name in ("Black", "White")] == ["White", "Black"]
        outcome = float(np.sign(int(discs[1]) - int(discs[2]))) * (-1 if is_reversed else 1)
    moves = [8 * (int(row) - 1) + ord(column) - ord("a") for column, row in _SQUARE.findall(text)]
    return Record(moves, outcome, pgn.ratings(tags, "Black", "White"))
