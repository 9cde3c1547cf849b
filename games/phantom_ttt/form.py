"""Phantom tic-tac-toe's sequence form, without a walk over its ten billion histories.

Once the order of the stones is given, the two seats' failed tries are independent. So it is enough
to know, for each of plain tic-tac-toe's 255,168 games, which sequences of each seat fit it. A set
of squares is a number of nine bits.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy

from games.phantom_ttt.game import LINES, SQUARES, board_of
from games.trees.sequence_form import InformationStates, SequenceForm

_SETS = np.arange(512, dtype=np.int16)
_BIT = (1 << SQUARES).astype(np.int16)
_HOLDS = _SETS[:, None] & _BIT > 0
_SIZE, _WINS = _HOLDS.sum(axis=1), _HOLDS[:, LINES].all(axis=2).any(axis=1)


class _Known(NamedTuple):
    """What a seat knows in I states: its own stones, those it has found, and its `[I, 9]` tries."""

    own: np.ndarray
    found: np.ndarray
    tries: np.ndarray


class PhantomForm(SequenceForm):
    """Its information states are those in which a seat is to move."""

    def __init__(self) -> None:
        self._known, self.seats = zip(*map(_information_states, range(2)), strict=True)
        self.fits = [[*_fitting(seat, self._known[seat], self.seats[seat])] for seat in range(2)]
        self._won = [_won(first) for first in range(9)]

    def observation(self, seat: int, states: np.ndarray) -> Any:
        own, found, tries = (x[states] for x in self._known[seat])
        seats = np.broadcast_to([seat == 0, seat == 1, True], (len(states), 3))
        return {"board": _boards(tries, _HOLDS[found if seat else own]), "turn": seats}

    def gains(self, plans: Sequence[np.ndarray], seat: int) -> np.ndarray:
        parts = zip(self.fits[seat], self.fits[1 - seat], self._won, strict=True)
        won = sum(paid * (theirs @ plans[1 - seat]) @ own for own, theirs, paid in parts)
        return np.multiply(won, 1 - 2 * seat)


_boards = jax.jit(jax.vmap(board_of))


def _information_states(seat: int) -> tuple[_Known, InformationStates]:
    # A seat may be to move if the other's stones, with those found, can have made no line.
    own, theirs = _SETS[:, None], _SETS
    goes_on = (own & theirs == 0) & ~_WINS[own] & ~_WINS[theirs] & (own | theirs < 511)
    goes_on &= _SIZE[theirs] == _SIZE[own] + seat
    may_move = goes_on @ (theirs[:, None] & _SETS == _SETS)

    nothing = np.zeros(1, np.int16)
    levels, parents, first = [_Known(nothing, nothing, np.full((1, 9), -1, np.int8))], [[0]], 0
    for depth in range(8):
        own, found, tries = levels[-1]
        state, square = (x.repeat(2) for x in np.nonzero(~_HOLDS[own | found]))
        bit, fails = _BIT[square], np.arange(len(state)) % 2 > 0
        own, found = own[state] | bit * ~fails, found[state] | bit * fails
        kept = may_move[own, found]
        levels.append(_Known(own[kept], found[kept], tries[state[kept]]))
        levels[-1].tries[:, depth] = square[kept]
        parents.append(1 + 9 * (first + state[kept]) + square[kept])
        first += len(tries)
    known = _Known(*map(np.concatenate, zip(*levels, strict=True)))
    ranges = np.split(np.arange(len(known.own)), np.cumsum([*map(len, parents[:-1])]))
    return known, InformationStates(~_HOLDS[known.own | known.found], np.hstack(parents), ranges)


def _plain_games(first: int) -> Iterator[tuple[np.ndarray, ...]]:
    """For each stone: the board that it is put on, its square, `[2, M]` boards, and their ends."""
    boards, parent, square = np.zeros((2, 1), np.int16), np.zeros(1, int), np.array([first])
    for stone in range(9):
        boards = boards[:, parent]
        boards[stone % 2] |= _BIT[square]
        is_over = _WINS[boards[stone % 2]] | (stone == 8)
        yield parent, square, boards, is_over
        parent, square = np.nonzero(~_HOLDS[boards[0] | boards[1]] & ~is_over[:, None])


def _won(first: int) -> np.ndarray:
    """What the first seat gets in each game that opens on this square."""
    return np.hstack([[1, -1] @ _WINS[boards[:, over]] for *_, boards, over in _plain_games(first)])


def _fitting(seat: int, known: _Known, states: InformationStates) -> Iterator[Any]:
    """For each first square, sparse `[games, sequences]`: which of a seat's fit each game."""
    size, before = 1 + states.legal.size, (states.parent - 1).clip(0) // 9
    following = np.zeros((2, size), np.int32)  # the state after a try that succeeds, or fails
    following[np.int8(known.found != known.found[before]), states.parent] = np.arange(len(before))

    def pairs(board: np.ndarray, column: np.ndarray, boards: int) -> Any:
        places = np.int32(board), np.int32(column)
        return scipy.sparse.csr_array((np.ones(len(board), bool), places), (boards, size))

    for first in range(9):
        fit, theirs, ends = pairs(np.zeros(1), np.zeros(1), 1), np.zeros(1, np.int16), []
        for stone, (parent, square, boards, is_over) in enumerate(_plain_games(first)):
            if stone % 2 != seat:
                fit = fit[parent]
            else:
                board, sequence = fit.nonzero()
                tried = [(board, following[0, sequence])]
                while len(board := tried[-1][0]):  # any of the other's stones may be found first
                    state = tried[-1][1]
                    pair, taken = np.nonzero(_HOLDS[theirs[board] & ~known.found[state]])
                    tried.append((board[pair], following[1, 1 + 9 * state[pair] + taken]))
                board, state = map(np.hstack, zip(*tried, strict=True))
                fit = pairs(board, state, len(theirs))[parent]
                fit.indices[:] = 1 + 9 * fit.indices + square.repeat(np.diff(fit.indptr))
            ends.append(fit[is_over])
            fit, theirs = fit.multiply(~is_over[:, None]).tocsr(), boards[1 - seat]
            fit.eliminate_zeros()
        yield scipy.sparse.vstack(ends)
