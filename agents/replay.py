"""A ring of whole unroll columns, sampled uniformly with replacement."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from agents.networks.network import Network
from agents.unroll import Unroll, join, select
from games.contract import Array, Spec, TimeStep


class Replay(NamedTuple):
    """The buffer.

    Attributes:
        columns: An unroll as wide as the capacity.
        size: How many columns are filled.
        cursor: The next column to overwrite.
    """

    columns: Unroll
    size: jax.Array
    cursor: jax.Array


def empty(spec: Spec, network: Network, length: int, capacity: int) -> Replay:
    """A buffer for `capacity` unrolls of one player, each of `length` transitions."""

    def zeros(rows: int, *shape: int, dtype: Any = jnp.float32) -> jax.Array:
        return jnp.zeros((rows, capacity, *shape), dtype)

    rows, heads = length + 1, spec.actions.items()
    seen = jax.tree.map(lambda x: zeros(rows, *x.shape, dtype=x.dtype), spec.observation)
    steps = TimeStep(
        observation=(seen, jax.tree.map(jnp.copy, seen)) if network.sees_opponent else seen,
        legal={head: zeros(rows, size, dtype=bool) for head, size in heads},
        **{name: zeros(rows) for name in ("reward", "potential")},
        **{name: zeros(rows, dtype=bool) for name in ("terminated", "truncated", "valid")},
    )
    columns = Unroll(
        steps=steps,
        action={head: zeros(length, dtype=jnp.int32) for head in spec.actions},
        logits={head: zeros(length, size) for head, size in heads},
        value=zeros(rows),
        memory=jax.tree.map(lambda x: x[None], network.initial_memory(capacity)),
        replayed=zeros(1, dtype=bool),
    )
    return Replay(columns, jnp.int32(0), jnp.int32(0))


@jax.jit
def add(replay: Replay, unroll: Unroll, chosen: Array | None = None) -> Replay:
    """Overwrites the oldest columns with an unroll's, or with those that are `[B]` `chosen`."""
    capacity, width = replay.columns.value.shape[1], unroll.value.shape[1]
    if capacity < width:
        raise ValueError(f"A capacity of {capacity} cannot hold {width} columns.")
    chosen = jnp.ones(width, bool) if chosen is None else chosen
    slots = jnp.where(chosen, (replay.cursor + chosen.cumsum() - 1) % capacity, capacity)
    unroll, count = unroll._replace(replayed=jnp.ones_like(unroll.replayed)), chosen.sum()
    columns = jax.tree.map(
        lambda ring, new: ring.at[:, slots].set(new, mode="drop"), replay.columns, unroll
    )
    size, cursor = jnp.minimum(replay.size + count, capacity), (replay.cursor + count) % capacity
    return Replay(columns, size, cursor)


add_in_place = jax.jit(add, donate_argnums=0)
"""The same without a copy of the buffer. The one that is passed in is used up."""


@functools.partial(jax.jit, static_argnames="ratio")
def mix(replay: Replay, fresh: Unroll, key: jax.Array, ratio: int) -> Unroll:
    """The fresh columns, and `ratio` replayed ones for each, from a buffer that is not empty."""
    picks = jax.random.randint(key, (ratio * fresh.value.shape[1],), 0, replay.size)
    return join([fresh, select(replay.columns, picks)])
