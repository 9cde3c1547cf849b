"""Reads SGF through sgfmill. pgx starts on an empty board, so set-up stones become moves."""

import math
import re
from collections.abc import Iterator
from typing import Any, TextIO

from games.outside import extras
from games.records.record import Flaw, Record, rating

MAX_CHARACTERS = 100_000_000
"""Of one file, which the parser holds in memory."""

_RANK = re.compile(r"\s*(\d\d?) ?([kdp])", re.IGNORECASE)
_LADDERS = {"k": (2100, -100), "d": (2000, 100), "p": (2670, 30)}
"""The European Go Federation's rating of a rank of 0, and of each step from there."""


def go(file: TextIO, size: int) -> Iterator[Record | Flaw]:
    """The first variation of each game, on a board of this size."""
    library = extras.load("sgfmill.sgf", "records", "Reading SGF")
    if len(text := file.read(MAX_CHARACTERS + 1)) > MAX_CHARACTERS:
        yield Flaw.TOO_LARGE
        return
    try:
        trees = library.sgf_grammar.parse_sgf_collection(text.encode())
    except ValueError:
        yield Flaw.DAMAGED_FILE
        return
    for tree in trees:
        try:
            yield _record(library.Sgf_game.from_coarse_game_tree(tree, "UTF-8"), size)
        except ValueError:
            yield Flaw.UNREADABLE


def _record(game: Any, size: int) -> Record | Flaw:
    def about(name: str, default: Any = "") -> Any:
        return game.root.get(name) if game.root.has_property(name) else default

    if about("GM", 1) != 1 or game.get_size() != size:
        return Flaw.OTHER_GAME
    moves, a_pass, has_begun = list[int](), size * size, False

    def add(seat: int, point: tuple[int, int] | None, is_chosen: bool) -> None:
        move = a_pass if point is None else (size - 1 - point[0]) * size + point[1]
        moves.extend([~a_pass] * (len(moves) % 2 != seat) + [move if is_chosen else ~move])

    for node in game.main_sequence_iter():
        black, white, erased = node.get_setup_stones()
        if erased or ((black or white) and has_begun):
            return Flaw.SET_UP
        for seat, point in _in_turns(sorted(black), sorted(white)):
            add(seat, point, False)
        colour, point = node.get_move()
        if colour:
            has_begun = True
            add("bw".index(colour), point, True)
    while [move if move >= 0 else ~move for move in moves[-3:]] == [a_pass] * 3:
        moves.pop()  # servers add passes while the players agree on the dead stones
    result = about("RE").strip().lower()
    outcome = {"b+": 1.0, "w+": -1.0}.get(result[:2], math.nan)
    outcome = 0.0 if result in ("0", "draw", "jigo") else outcome
    return Record(moves, outcome, (_rating(about("BR")), _rating(about("WR"))))


def _in_turns(*stones: list[tuple[int, int]]) -> list[tuple[int, tuple[int, int]]]:
    order = sorted((i, seat, p) for seat, own in enumerate(stones) for i, p in enumerate(own))
    return [(seat, point) for _, seat, point in order]


def _rating(text: str) -> float:
    if not (rank := _RANK.match(text)):
        return rating(text)
    base, step = _LADDERS[rank[2].lower()]
    return float(base + step * int(rank[1]))
