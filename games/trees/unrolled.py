"""A small game's tree as a JAX game."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from games.contract import Action, Spec, TimeStep
from games.trees.tree import Tree


class State(NamedTuple):
    """A node at which chance does not move, and the `[P]` rewards that have been paid."""

    node: jax.Array
    paid: jax.Array


class Unrolled:
    """Steps by looking up the next node. Its one head is `action`."""

    def __init__(self, spec: Spec, tree: Tree) -> None:
        self.spec, self.tree = spec, tree
        narrowed = jax.tree.map(lambda x: x.astype(jax.dtypes.canonicalize_dtype(x.dtype)), tree)
        with jax.ensure_compile_time_eval():
            self._arrays: Tree = jax.device_put(narrowed)
        self._outcomes = int(tree.children.max(where=tree.is_chance, initial=0))
        self._draws, parents, drawing = 0, tree.parents(), tree.is_chance
        while drawing.any():  # the longest run of chance nodes
            drawing = tree.is_chance & drawing[parents] & (np.arange(len(parents)) > 0)
            self._draws += 1

    def init(self, key: jax.Array) -> tuple[State, TimeStep]:
        state = State(self._after_chance(jnp.int32(0), key), jnp.zeros(self.spec.players))
        return state, self._time_step(state.node)

    def step(self, state: State, action: Action, key: jax.Array) -> tuple[State, TimeStep]:
        tree, node = self._arrays, state.node
        legal = tree.legal[tree.view[node]]
        ranks = (legal & (jnp.arange(legal.shape[1]) < action["action"][:, None])).sum(axis=1)
        options = legal.sum(axis=1).clip(1)
        sibling = (ranks.clip(max=options - 1) * (options.prod() // options.cumprod())).sum()
        node = jnp.where(tree.children[node] > 0, tree.first_child[node] + sibling, node)
        node = self._after_chance(node, key)
        step = self._time_step(node, tree.returns[node] - state.paid)
        return State(node, tree.returns[node]), step._replace(terminated=tree.children[node] == 0)

    def _after_chance(self, node: jax.Array, key: jax.Array) -> jax.Array:
        tree, places = self._arrays, jnp.arange(self._outcomes)
        for quantile in jax.random.uniform(key, (self._draws,)):
            first, count = tree.first_child[node], tree.children[node]
            passed = (tree.chance[first + places].cumsum() <= quantile) & (places < count - 1)
            node = jnp.where(tree.is_chance[node], first + passed.sum(), node)
        return node

    def _time_step(self, node: jax.Array, reward: jax.Array | None = None) -> TimeStep:
        tree = self._arrays
        seen, legal = jax.tree.map(lambda x: x[tree.view[node]], (tree.observation, tree.legal))
        return TimeStep.of(self.spec, seen, reward, legal={"action": legal})
