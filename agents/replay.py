"""A ring of whole unroll columns, sampled uniformly with replacement."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from agents.networks.network import Network
from agents.unroll import Unroll, join, select
from games.contract import Array, Spec, TimeStep
from losses import Normal


class Replay(NamedTuple):
    """The buffers of L learners, side by side.

    Attributes:
        columns: An unroll as wide as all their capacities.
        size: `[L]`, how many of each one's columns are filled.
        cursor: `[L]`, the next of them to overwrite.
    """

    columns: Unroll
    size: jax.Array
    cursor: jax.Array

    @property
    def capacity(self) -> int:
        return self.columns.value.shape[1] // len(self.size)


def empty(spec: Spec, network: Network, length: int, capacity: int, learners: int = 0) -> Replay:
    """For `capacity` unrolls of one player, each of `length` transitions.

    In a league, each of the `learners` has that many, and they say who played whom.
    """
    capacity *= max(learners, 1)

    def zeros(rows: int, *shape: int, dtype: Any = jnp.float32) -> jax.Array:
        return jnp.zeros((rows, capacity, *shape), dtype)

    rows, legal = length + 1, spec.all_legal()
    seen = jax.tree.map(lambda x: zeros(rows, *x.shape, dtype=x.dtype), spec.observation)
    steps = TimeStep(
        observation=(seen, jax.tree.map(jnp.copy, seen)) if network.sees_opponent else seen,
        legal={head: zeros(rows, *x.shape, dtype=bool) for head, x in legal.items()},
        **{name: zeros(rows) for name in ("reward", "potential")},
        **{name: zeros(rows, dtype=bool) for name in ("terminated", "truncated", "valid")},
    )
    logits: dict[str, Any] = {head: zeros(length, *x.shape) for head, x in legal.items()}
    logits |= {head: Normal(logits[head], jnp.copy(logits[head])) for head in spec.bounds}
    columns = Unroll(
        steps=steps,
        action=jax.tree.map(lambda x: zeros(length, *x.shape, dtype=x.dtype), spec.blank_action()),
        logits=logits,
        value=zeros(rows),
        memory=jax.tree.map(lambda x: x[None], network.initial_memory(capacity)),
        replayed=zeros(1, dtype=bool),
        player=zeros(length, dtype=jnp.int32) if learners else None,
        opponent=zeros(length, dtype=jnp.int32) if learners else None,
    )
    # No two leaves share a buffer, so that all can be donated.
    columns = columns._replace(memory=jax.tree.map(jnp.copy, columns.memory))
    return Replay(columns, *(jnp.zeros(max(learners, 1), jnp.int32) for _ in range(2)))


def add(replay: Replay, unroll: Unroll, chosen: Array | None = None, learner: Array = 0) -> Replay:
    """Overwrites a learner's oldest columns with an unroll's, or with the `[B]` `chosen` ones."""
    capacity, width = replay.capacity, unroll.value.shape[1]
    if capacity < width:
        raise ValueError(f"A capacity of {capacity} cannot hold {width} columns.")
    chosen = jnp.ones(width, bool) if chosen is None else chosen
    slots = learner * capacity + (replay.cursor[learner] + chosen.cumsum() - 1) % capacity
    slots = jnp.where(chosen, slots, len(replay.size) * capacity)
    unroll, count = unroll._replace(replayed=jnp.ones_like(unroll.replayed)), chosen.sum()
    return Replay(
        jax.tree.map(lambda ring, new: ring.at[:, slots].set(new, mode="drop"), replay[0], unroll),
        size=jnp.minimum(replay.size.at[learner].add(count), capacity),
        cursor=replay.cursor.at[learner].add(count) % capacity,
    )


def mix(replay: Replay, fresh: Unroll, key: jax.Array, ratio: int, learner: Array = 0) -> Unroll:
    """The fresh columns, and `ratio` replayed ones for each, from a buffer that is not empty."""
    picks = jax.random.randint(key, (ratio * fresh.value.shape[1],), 0, replay.size[learner])
    return join([fresh, select(replay.columns, learner * replay.capacity + picks)])
