"""Many sets of parameters in one batch, as if they were one network.

N games of P seats are split evenly over G pairings, in order. The games of a pairing have the same
players, so inference is G P matrix products, and a change of players is a change of data.
"""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from agents.networks.network import Memory, Network, Output, Params
from games.contract import Action, TimeStep


@jax.jit
def stack(players: Sequence[Sequence[Params]]) -> Params:
    """`[G, P, ...]` from the parameters in each seat of each pairing."""
    seats = [params for pairing in players for params in pairing]
    return jax.tree.map(lambda *xs: jnp.stack(xs).reshape(len(players), -1, *xs[0].shape), *seats)


def seated(network: Network, pairings: int, seats: int = 2) -> Network:
    """A network over the `[N·P]` players of the games, whose parameters come from `stack`."""

    def split(tree: Memory, axis: int) -> Memory:
        def one(x: jax.Array) -> jax.Array:
            x = x.reshape(*x.shape[:axis], pairings, -1, seats, *x.shape[axis + 1 :])
            return jnp.moveaxis(x, (axis, axis + 2), (0, 1))

        return jax.tree.map(one, tree)

    def merge(tree: Memory, axis: int) -> Memory:
        def one(x: jax.Array) -> jax.Array:
            x = jnp.moveaxis(x, (0, 1), (axis, axis + 2))
            return x.reshape(*x.shape[:axis], -1, *x.shape[axis + 3 :])

        return jax.tree.map(one, tree)

    def apply(
        params: Params, steps: TimeStep, memory: Memory, *lead: Action
    ) -> tuple[Output, Memory]:
        output, memory = jax.vmap(jax.vmap(network.apply))(
            params, split(steps, 1), split(memory, 0), *split(lead, 1)
        )
        return merge(output, 1), merge(memory, 0)

    return dataclasses.replace(network, apply=apply)
