"""Many sets of parameters in one batch, as if they were one network.

The rows are sorted by their member and cut into blocks, each of which has one set of parameters.
So every game can have players of its own, and a change of players is a change of data.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from agents.networks.network import Memory, Network, Output, Params
from games.contract import Action, Array, TimeStep
from games.cpu import barrier


@jax.jit
def stack[T](members: Sequence[T]) -> T:
    """`[K, ...]` from K pytrees of the same shapes."""
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *members)


def take[T](tree: T, index: Array) -> T:
    """Some entries of the first axis."""
    return jax.tree.map(lambda x: x[index], tree)


take_in_one_call = jax.jit(take)


def put[T](tree: T, index: Array, new: T) -> T:
    """Replaces an entry of the first axis."""
    return jax.tree.map(lambda x, own: x.at[index].set(own), tree, new)


@jax.jit
def where[T](rows: Array, new: T, old: T) -> T:
    """Of arrays `[N, ...]`, the new ones in these `[N]` rows."""
    return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(rows, a, b), new, old)


def take_flat[T](tree: T, rows: jax.Array) -> T:
    """`take`, for rows that are known to exist.

    A CPU copies flat rows with vector code, unless the copy is fused with what reads it.
    """

    def of_leaf(x: jax.Array) -> jax.Array:
        flat = x.reshape(len(x), math.prod(x.shape[1:]))
        return barrier(flat.at[rows].get(mode="promise_in_bounds")).reshape(
            *rows.shape, *x.shape[1:]
        )

    rows = barrier(rows)
    return jax.tree.map(of_leaf, tree)


def seated(network: Network, skips: bool = True) -> Network:
    """A network for one step, with parameters `[K, ...]` and the memory `(member [B], memory)`.

    A row whose member is K costs nothing. It keeps its memory, and its output means nothing. If
    no row `skips`, a lone member needs no blocks.
    """

    def apply(params: Params, steps: TimeStep, memory: Any, *lead: Action) -> tuple[Output, Memory]:
        (member, memory), count = memory, len(jax.tree.leaves(params)[0])
        if count == 1 and not skips:
            output, memory = network.apply(take(params, 0), steps, memory, *lead)
            return output, (member, memory)
        owners, rows, places, needed = _blocks(member, count)
        inputs = take((steps, lead), 0), memory

        @jax.jit
        def block(index: jax.Array) -> Any:
            seen, own = take_flat(inputs, rows[index])
            step, choices = jax.tree.map(lambda x: x[None], seen)
            output, own = network.apply(take(params, owners[index]), step, own, *choices)
            return take(output, 0), own

        def at_once() -> Any:
            return jax.vmap(block)(jnp.arange(len(owners)))

        def in_turn() -> Any:
            def fill(index: jax.Array, done: Any) -> Any:
                return put(done, index, block(index))

            shapes = jax.eval_shape(block, jnp.int32(0))
            blank = jax.tree.map(lambda x: jnp.zeros((len(owners), *x.shape), x.dtype), shapes)
            return jax.lax.fori_loop(jnp.int32(0), needed, fill, blank)

        blocks = jax.lax.platform_dependent(cpu=in_turn, default=at_once)
        output, new = take_flat(jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), blocks), places)
        memory = where(member < count, new, memory)
        return jax.tree.map(lambda x: x[None], output), (member, memory)

    return dataclasses.replace(network, apply=apply)


def _blocks(member: jax.Array, count: int) -> tuple[jax.Array, ...]:
    """Each block's member and rows, each row's place in all the blocks, and how many are needed."""
    width = len(member)
    # Larger blocks waste more rows in filling up, and smaller ones read their parameters oftener.
    size = min(2 ** round(math.log2(max(width / (count + 3), 16))), width)
    most = (width + min(count, width) * (size - 1)) // size
    belongs = member[:, None] == jnp.arange(count)
    blocks = -(-belongs.sum(axis=0) // size)
    ends = blocks.cumsum()
    places = (belongs * (size * (ends - blocks) + belongs.cumsum(axis=0) - 1)).sum(axis=1)
    slots = jnp.where(member < count, places, most * size)
    rows = jnp.zeros(most * size, jnp.int32).at[slots].set(jnp.arange(width), mode="drop")
    owners = (jnp.arange(most)[:, None] >= ends[:-1]).sum(axis=1)
    return owners, rows.reshape(most, size), places, ends[-1]
