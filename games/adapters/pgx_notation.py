"""pgx's positions and moves in words. pgx turns most boards so that the mover is at the bottom."""

import functools
import string
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from games.people import boards

_STONES = ("connect_four", "go_9x9", "go_19x19", "hex", "othello", "tic_tac_toe")
_BETS = {"kuhn_poker": ("bet", "pass"), "leduc_holdem": ("call", "raise", "fold")}
_FILES = string.ascii_lowercase


def board(name: str, state: Any, mover: int) -> boards.Board | None:
    """Of a game of stones, or of chess."""
    if name in _STONES:
        stones = boards.marks(np.asarray(state.observation)[..., :2][..., :: -1 if mover else 1])
        if name == "connect_four":
            return boards.Board(stones, range(1, 8), [""] * 6, style="drop")
        return boards.Board(stones, slant=name == "hex")
    if name in ("chess", "gardner_chess"):
        squares = np.asarray(state._x.board if name == "chess" else state._board)
        files = squares.reshape(round(len(squares) ** 0.5), -1)
        pieces = np.array([*".PNBRQKkqrbnp"])[(-files if mover else files[:, ::-1]).T]
        return boards.Board(pieces, rows=range(len(files), 0, -1), style="chess")
    return None


def describe(name: str, state: Any, mover: int, seat: int | None) -> str | None:
    """A pgx state for a seat, or for a spectator. A game that is not known here gives None."""
    if shown := board(name, state, mover):
        return str(shown) + "\nX moved first." * (name in _STONES)
    if name in ("shogi", "animal_shogi"):
        return _shogi(name, state._x if name == "shogi" else state)
    if name == "backgammon":
        counts, dice = np.asarray(state._board), np.asarray(state._playable_dice)
        points = boards.grid([counts[:24]], range(1, 25), [""])
        return (
            f"{points}\nThe mover's checkers are positive, and go up. On the bar are {counts[24]} "
            f"and {counts[25]}, and off {counts[26]} and {counts[27]}. Dice: {dice[dice >= 0] + 1}"
        )
    if name in _BETS:
        return _poker(name, state, (int(state.current_player) + mover + np.arange(2)) % 2, seat)
    return None


def move_names(name: str, state: Any, mover: int, moves: Sequence[int]) -> list[str]:
    """Of some legal moves. A game that is not known here has their numbers."""
    if name == "connect_four":
        return [str(move + 1) for move in moves]
    if name in _STONES:
        side, last = len(state.observation), "swap" if name == "hex" else "pass"
        return [_square(move % side, move // side) if move < side**2 else last for move in moves]
    if name in ("chess", "gardner_chess"):
        return [chess_moves(name, mover)[move] for move in moves]
    if name in ("shogi", "animal_shogi"):
        return [_shogi_move(name, state, move) for move in moves]
    if name == "backgammon":
        sources = ["pass", "bar", *range(1, 25)]
        return [f"{sources[move // 6]}+{move % 6 + 1}" if move > 5 else "pass" for move in moves]
    return [_BETS[name][move] if name in _BETS else str(move) for move in moves]


@functools.cache
def chess_moves(name: str, mover: int) -> list[str]:
    """Every move as in UCI, such as e2e4 or a7a8n. A promotion to a queen has no letter."""
    from pgx import gardner_chess
    from pgx._src.games import chess

    kind, side, planes = (chess.Action, 8, 73) if name == "chess" else (gardner_chess.Action, 5, 49)
    with jax.ensure_compile_time_eval():
        found = jax.vmap(lambda label: _parts(kind._from_label(label)))(np.arange(side**2 * planes))

    def square(index: int) -> str:
        return _square(index // side, side - 1 - index % side if mover else index % side)

    return [
        square(start) + square(end) + ("r", "b", "n", "")[piece] if end >= 0 else ""
        for start, end, piece in np.transpose(found).tolist()
    ]


def _parts(move: Any) -> tuple[Any, ...]:
    return move.from_, move.to, move.underpromotion


def _square(column: int, row: int) -> str:
    return f"{_FILES[column]}{row + 1}"


def _poker(name: str, state: Any, ids: np.ndarray, seat: int | None) -> str:
    cards = ["JQK"[card] for card in np.asarray(state._cards)]
    chips = np.asarray(state._pot + 1 if name == "kuhn_poker" else state._chips)
    lines = [
        f"Seat {index} holds {cards[own] if seat in (index, None) else '?'}, and has put in "
        f"{chips[own]}."
        for index, own in enumerate(ids)
    ]
    shows = name == "leduc_holdem" and state._round > 0
    return "\n".join(lines + [f"The public card is {cards[-1]}."] * bool(shows))


_SHOGI = {
    "shogi": (9, ["P", "L", "N", "S", "B", "R", "G", "K", "+P", "+L", "+N", "+S", "+B", "+R"]),
    "animal_shogi": (3, [*"PBRKG"]),
}


def _shogi(name: str, state: Any) -> str:
    files, pieces = _SHOGI[name]
    board, hands = (state.board, state.hand) if name == "shogi" else (state._board, state._hand)
    names = np.array([*pieces, *map(str.lower, pieces), "."])
    held = (" ".join(np.repeat(pieces[: len(hand)], hand)) or "nothing" for hand in np.array(hands))
    text = boards.grid(names[np.reshape(board, (files, -1))[::-1].T])
    return "{}\nThe mover has the capitals, and holds {}. The other holds {}.".format(text, *held)


def _shogi_move(name: str, state: Any, move: int) -> str:
    from pgx import animal_shogi
    from pgx._src.games import shogi

    files, pieces = _SHOGI[name]
    if name == "shogi":
        found = jax.jit(shogi.Action._from_dlshogi_action)(state._x, move)
        ranks, piece, suffix = 9, found.piece, "+" * bool(found.is_promotion)
    else:
        found = jax.jit(animal_shogi.Action._from_label)(move)
        ranks, piece, suffix = 4, found.drop_piece, ""
    start, end = (
        _square(files - 1 - x // ranks, x % ranks) for x in map(int, (found.from_, found.to))
    )
    return f"{pieces[piece]}*{end}" if found.is_drop else start + end + suffix
