"""Finds the moves of pgx's Go that would repeat an earlier position (positional superko)."""

import math
from typing import Any

import jax
import jax.numpy as jnp


def repeating_moves(state: Any) -> jax.Array:
    """`[H·W]`, from pgx's `GameState`. It is true only of empty points.

    pgx numbers each chain by one of its stones, with the sign of its colour, and keeps a Zobrist
    hash of every position so far. A move changes the hash by its stone and by those it captures.
    """
    from pgx._src.games import go

    points = jnp.arange(len(state.board))
    colours, own = jnp.sign(state.board), 1 - 2 * state.color
    codes = go.ZOBRIST_BOARD[:, : len(points)]
    # Sums over each chain's liberties, counted from 1. With one liberty their variance is zero.
    count, total, squares = (
        each[jnp.abs(state.board) - 1] for each in go._count(state, math.isqrt(len(points)))
    )
    in_atari = (colours == -own) & (total**2 == squares * count)
    captured = in_atari & (total // jnp.maximum(count, 1) - 1 == points[:, None])  # [move, stone]
    removed = jnp.where(captured[..., None], codes[0] ^ codes[-own], 0)
    after = (
        go._compute_hash(state) ^ codes[0] ^ codes[own] ^ jnp.bitwise_xor.reduce(removed, axis=1)
    )
    return (colours == 0) & (after[:, None] == state.hash_history).all(axis=-1).any(axis=1)
