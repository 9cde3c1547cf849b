"""Catch: move a paddle under a falling ball. Any sound learner solves it in seconds."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from games.contract import Action, Spec, TimeStep

ROWS, COLUMNS = 7, 5


class State(NamedTuple):
    ball_row: jax.Array
    ball_column: jax.Array
    paddle: jax.Array


class Catch:
    """Left, stay or right. A catch pays +1 and a miss −1; random play averages −0.6."""

    perfect_information = True
    spec = Spec(
        observation=jax.ShapeDtypeStruct((ROWS, COLUMNS), jnp.float32),
        actions={"action": 3},
        has_winner=True,
        steps_per_second=5.0,
    )

    def init(self, key: jax.Array) -> tuple[State, TimeStep]:
        state = State(
            jnp.int32(0), jax.random.randint(key, (), 0, COLUMNS), jnp.int32(COLUMNS // 2)
        )
        return state, TimeStep.of(self.spec, _board(state)[None])

    def step(self, state: State, action: Action, key: jax.Array) -> tuple[State, TimeStep]:
        paddle = jnp.clip(state.paddle + action["action"][0] - 1, 0, COLUMNS - 1)
        state = State(state.ball_row + 1, state.ball_column, paddle)
        landed = state.ball_row == ROWS - 1
        reward = landed * jnp.where(paddle == state.ball_column, 1.0, -1.0)
        return state, TimeStep.of(self.spec, _board(state)[None], reward[None], terminated=landed)

    def render(self, state: State) -> jax.Array:
        return jnp.kron(_board(state)[..., None] * 255, jnp.ones((24, 24, 3))).astype(jnp.uint8)


def _board(state: State) -> jax.Array:
    board = jnp.zeros((ROWS, COLUMNS), jnp.float32)
    return board.at[state.ball_row, state.ball_column].set(1).at[-1, state.paddle].set(1)
