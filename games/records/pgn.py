"""Splits PGN into games, and reads those of chess through python-chess."""

import functools
import io
import math
import re
from collections.abc import Iterator
from typing import Any, TextIO

from games.adapters.pgx_notation import chess_moves
from games.outside import decoding, extras
from games.records.record import MAX_CHARACTERS, Flaw, Record, rating

TAG = re.compile(r'\[(\w+)\s+"((?:\\.|[^"\\\n])*)"\s*\]\s*')
POINTS = {"1-0": 1.0, "0-1": -1.0, "1/2-1/2": 0.0, "½-½": 0.0}


def chess(file: TextIO) -> Iterator[Record | Flaw]:
    """Each game's main line, from its `FEN` if it has one."""
    return (game if isinstance(game, Flaw) else _chess(*game) for game in games(file))


def games(file: TextIO) -> Iterator[tuple[dict[str, str], str] | Flaw]:
    """The tags and the text of the moves. Only tags end a game, since blank lines often stray."""
    tags, lines, size = dict[str, str](), list[str](), 0
    while line := file.readline(MAX_CHARACTERS):
        new, line = {}, decoding.INVISIBLE.sub("", line)
        while tag := TAG.match(line := line.lstrip()):
            new[tag[1]], line = tag[2], line[tag.end() :]
        if new and (lines or new.keys() & tags.keys()):
            if tags:  # or else it was a title
                yield (tags, "".join(lines)) if size < MAX_CHARACTERS else Flaw.TOO_LARGE
            tags, lines, size = {}, [], 0
        if size < MAX_CHARACTERS:
            size += len(line) + sum(map(len, new.values()))
            tags |= new
            lines += [line] * ((line != "" and not line.startswith("[")) or "}" in line)
    if tags or lines:
        yield (tags, "".join(lines)) if size < MAX_CHARACTERS else Flaw.TOO_LARGE


def _chess(tags: dict[str, str], text: str) -> Record | Flaw:
    library = extras.load("chess.pgn", "records", "Reading chess")
    rules = "".join(f'[{name} "{tags[name]}"]\n' for name in ("Variant", "FEN") if name in tags)
    try:
        game = library.read_game(io.StringIO(f"{rules}\n{text}*"), Visitor=_main_line(library))
    except ValueError:
        return Flaw.UNREADABLE
    try:
        board = game.board()
    except ValueError:
        return Flaw.SET_UP if "FEN" in tags else Flaw.OTHER_GAME
    if board.uci_variant != "chess" or board.chess960:
        return Flaw.OTHER_GAME
    if not board.is_valid():
        return Flaw.SET_UP
    played, first = [*game.mainline_moves()], int(not board.turn)
    if game.errors or not all(played):  # a null move is false
        return Flaw.ILLEGAL
    names = (move.uci().removesuffix("q") for move in played)
    return Record(
        moves=[_numbers((first + ply) % 2)[name] for ply, name in enumerate(names)],
        outcome=POINTS.get(tags.get("Result"), POINTS.get(game.headers["Result"], math.nan)),  # type: ignore[arg-type]
        ratings=ratings(tags, "White", "Black"),
        fen=board.fen() if "FEN" in tags else "",
    )


@functools.cache
def _main_line(library: Any) -> type:
    class MainLine(library.GameBuilder):
        """It logs no error, and a mistake in a variation does not spoil the game."""

        def begin_variation(self) -> Any:
            return library.SKIP

        def end_variation(self) -> None:
            pass

        def handle_error(self, error: Exception) -> None:
            self.game.errors.append(error)

    return MainLine


@functools.cache
def _numbers(seat: int) -> dict[str, int]:
    return {name: number for number, name in enumerate(chess_moves("chess", seat))}


def ratings(tags: dict[str, str], first: str, second: str) -> tuple[float, float]:
    """Those of the two seats, which the tags call by these colours."""

    def of(colour: str) -> float:
        return rating(tags.get(f"{colour}Elo") or tags.get(f"{colour}Rating", ""))

    return of(first), of(second)
