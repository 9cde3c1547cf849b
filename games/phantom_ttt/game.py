"""Tic-tac-toe in which neither player sees the other's stones, as in OpenSpiel's `phantom_ttt`.

A step is one try. A player who tries a taken square learns of the stone there, and tries again.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from games.contract import Action, Array, Spec, TimeStep
from games.people.boards import Board
from games.turn_based import TurnBased, turn

SQUARES = np.arange(9)
_GRID = SQUARES.reshape(3, 3)
LINES = np.array([*_GRID, *_GRID.T, _GRID.diagonal(), _GRID[::-1].diagonal()])


class State(NamedTuple):
    """`[2, 9]`: each seat's `tries` in their order, filled up with −1, and its `stones`."""

    tries: Array
    stones: Array
    mover: Array


def board_of(tries: Array, crosses: Array) -> jax.Array:
    """OpenSpiel's information state: the unknown squares, the noughts, the crosses, the tries."""
    each = tries[:, None] == SQUARES
    tried = each.any(axis=0)
    return jnp.float32(jnp.hstack([~tried, tried & ~crosses, tried & crosses, each.ravel()]))[None]


@dataclasses.dataclass(frozen=True)
class PhantomTicTacToe(TurnBased):
    """The first seat has the crosses. A win pays 1 and a loss −1."""

    spec = Spec(
        observation={
            "board": jax.ShapeDtypeStruct((1, 108), np.float32),
            "turn": jax.ShapeDtypeStruct((3,), bool),
        },
        actions={"action": 9},
        players=2,
        has_winner=True,
        steps_per_second=2.0,
    )

    def init(self, key: jax.Array) -> tuple[State, TimeStep]:
        state = State(jnp.full((2, 9), -1, jnp.int32), jnp.zeros((2, 9), bool), jnp.int32(0))
        return state, self.first_step_of(state)

    def step(self, state: State, action: Action, key: jax.Array) -> tuple[State, TimeStep]:
        square, moves = action["action"][state.mover], np.arange(2)[:, None] == state.mover
        following = (state.tries >= 0).sum(axis=1, keepdims=True) == SQUARES
        placed = (square == SQUARES) & ~state.stones.any(axis=0)
        tries = jnp.where(moves & following, square, state.tries)
        state = State(tries, state.stones | (moves & placed), state.mover ^ placed.any())
        won = jnp.float32(state.stones[:, LINES].all(axis=2).any(axis=1))
        is_over = won.any() | state.stones.any(axis=0).all()
        return state, self._time_step(state, won - won[::-1], is_over)

    def first_step_of(self, state: State) -> TimeStep:
        return self._time_step(state, None, False)

    def board_for(self, position: State, seat: int | None) -> Board:
        marks = np.select([*np.asarray(position.stones)], ["X", "O"], ".")
        if seat is not None:
            marks[~np.isin(SQUARES, position.tries[seat])] = "."
        return Board(marks[_GRID], rows=(3, 2, 1))

    def describe(self, position: State, seat: int | None) -> str:
        return "\n".join(map(" ".join, self.board_for(position, seat).cells)).lower()

    def move_names(self, position: State, seat: int, moves: list[int]) -> list[str]:
        return [f"{'abc'[move % 3]}{3 - move // 3}" for move in moves]

    def sequence_form(self) -> Any:
        from games.phantom_ttt.form import PhantomForm

        return PhantomForm()

    def _time_step(self, state: State, reward: Array, is_over: Array) -> TimeStep:
        boards = jax.vmap(board_of, (0, None))(state.tries, state.stones[0])
        seats = turn(jnp.where(is_over, -1, state.mover), 2)
        legal = jnp.where(seats[:, -1:], boards[:, 0, :9] > 0, SQUARES == 0)
        seen = {"board": boards, "turn": seats}
        return TimeStep.of(self.spec, seen, reward, terminated=is_over, legal={"action": legal})
