"""Chance nodes for mctx, whose own search would draw each move's chance only once.

A move leads to a chance node, which draws afresh at every visit. It has a child for each distinct
outcome, in the order in which they first came. So each outcome is visited as often as it happens,
and the search goes deeper in the likely ones.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.interpreters import partial_eval

from agents.keys import is_key
from agents.networks.seating import take, where

OUTCOMES = 32
"""A chance node has room for at least so many. Further ones are spread over those that it has."""

type Play = Callable[[Any, jax.Array, jax.Array], Any]
"""From one position, a move and a key: all that follows, as a pytree."""


class Node(NamedTuple):
    """A position. At a chance node it is the one before the `move`, which is −1 elsewhere.

    Attributes:
        key: The data of the key from which a chance node draws.
        outcome: A hash of the draw that has led here.
    """

    position: Any
    move: jax.Array
    key: jax.Array
    outcome: jax.Array


def matters(play: Play, position: Any) -> bool:
    """Whether what follows a move depends on the key."""
    program = jax.make_jaxpr(play)(position, jnp.int32(0), jax.random.key(0)).jaxpr
    return partial_eval.dce_jaxpr(program, [True] * len(program.outvars))[1][-1]


def redrawn(state: Any, key: jax.Array) -> Any:
    """With new keys in place of any in the state, from which search would read the future."""
    return jax.tree.map(lambda x: jax.random.split(key, x.shape) if is_key(x) else x, state)


def with_chance(
    play: Play, expand: Callable, sigma: Callable, root: Any, width: int, visits: int
) -> tuple[Any, Callable, Callable]:
    """mctx's root, recurrent function and transform of values, over `width` children a node.

    `expand` takes B positions, moves and keys, and gives mctx's output, the next positions, and all
    that `play` gave. No node gets more than so many `visits`.
    """

    def widened(logits: jax.Array) -> jax.Array:
        return jnp.pad(logits, [(0, 0), (0, width - logits.shape[1])], constant_values=-1e30)

    def key_of(node: Node, draw: jax.Array | int) -> jax.Array:
        return jax.random.fold_in(jax.random.wrap_key_data(node.key), draw)

    def outcome_of(node: Node, draw: jax.Array) -> jax.Array:
        return _hash(play(node.position, node.move.clip(0), key_of(node, draw)))

    def first_key(node: Node, child: jax.Array) -> jax.Array:
        """Of the draw that found a child. mctx does not tell, so the draws are made again."""

        def look(now: Any) -> Any:
            (draw, count, seen), outcome = now, outcome_of(node, now[0])
            is_new = ~((seen == outcome) & (jnp.arange(width) < count)).any()
            return draw + 1, count + is_new, seen.at[count].set(outcome)

        def goes_on(now: Any) -> jax.Array:
            return (now[1] <= child) & (now[0] < visits) & (node.move >= 0)

        draws = jax.lax.while_loop(goes_on, look, (0, 0, jnp.zeros(width, jnp.uint32)))[0]
        return key_of(node, draws - 1)

    def recurrent(_: None, key: jax.Array, child: jax.Array, node: Node) -> tuple[Any, Node]:
        draws, keys = node.move >= 0, jax.random.split(key, (2, len(child)))
        move = jnp.where(draws, node.move, child)
        drawn = jnp.where(draws, jax.vmap(first_key)(node, child), keys[0])
        found, position, played = expand(node.position, move, drawn)
        found = found.replace(prior_logits=widened(found.prior_logits))
        # A new chance node is worth what one draw gives.
        before = found.replace(
            reward=0 * found.reward,
            discount=1 + 0 * found.discount,
            prior_logits=0 * found.prior_logits,
            value=found.reward + found.discount * found.value,
        )
        found, position = where(draws, (found, position), (before, node.position))
        rest = jnp.where(draws, -1, move), jax.random.key_data(keys[1]), jax.vmap(_hash)(played)
        return found, Node(position, *rest)

    def steered(tree: Any, index: jax.Array) -> jax.Array:
        node, children = take(tree.embeddings, index), tree.children_index[index]
        draw, count = tree.children_visits[index].sum(), (children >= 0).sum()
        same = (children >= 0) & (tree.embeddings.outcome[children] == outcome_of(node, draw))
        new = jnp.where(count < width, count, draw % width)
        chosen = jax.nn.one_hot(jnp.where(same.any(), same.argmax(), new), width)
        return jnp.where(node.move >= 0, 1e9 * chosen, sigma(tree, index))

    nobody = jnp.full(len(root.value), -1, jnp.int32)
    keys = jax.random.key_data(jax.random.split(jax.random.key(0), len(nobody)))
    start = Node(root.embedding, nobody, keys, jnp.uint32(nobody))
    return (
        root.replace(prior_logits=widened(root.prior_logits), embedding=start),
        recurrent,
        steered,
    )


def _hash(tree: Any) -> jax.Array:
    def words(x: jax.Array) -> jax.Array:
        is_real = jnp.issubdtype(x.dtype, jnp.floating)
        return (jnp.float32(x).view(jnp.uint32) if is_real else x.astype(jnp.uint32)).ravel()

    x = jnp.concatenate([words(leaf) for leaf in jax.tree.leaves(tree) if not is_key(leaf)])
    x = (x ^ (x >> 16)) * jnp.uint32(0x85EBCA6B)
    return ((x ^ (x >> 13)) * (jax.random.bits(jax.random.key(0), x.shape) | 1)).sum()
