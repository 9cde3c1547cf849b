"""Every way that a small game can go, as arrays."""

import collections
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from games.contract import TimeStep


class Node(NamedTuple):
    """A position, as `grow` is told of it.

    Attributes:
        children: The positions that can follow. After a move they are in the order of the
            players' legal actions, with the last player's changing fastest.
        chances: Of each child if chance moves here, and else None.
        views: For each player, a pair of a key and a function that gives the observation and the
            `[A]` legal actions. Equal keys mean equal views. A chance node has none.
        returns: `[P]`, what each player has been paid so far.
    """

    children: Sequence[Any]
    chances: Sequence[float] | None
    views: Sequence[tuple[Hashable, Callable[[], tuple[Any, np.ndarray]]]]
    returns: Sequence[float]


class Tree(NamedTuple):
    """M nodes in breadth-first order, so that siblings are neighbours, and their V distinct views.

    Attributes:
        first_child: `[M]`.
        children: `[M]`, how many there are. A node with none ends the game.
        is_chance: `[M]`.
        chance: `[M]`, of coming here from the parent, or 1 after a move.
        returns: `[M, P]`.
        view: `[M, P]`, a place in `observation` and `legal`.
        observation: `[V, ...]`.
        legal: `[V, A]`.
    """

    first_child: np.ndarray
    children: np.ndarray
    is_chance: np.ndarray
    chance: np.ndarray
    returns: np.ndarray
    view: np.ndarray
    observation: Any
    legal: np.ndarray

    def parents(self) -> np.ndarray:
        """`[M]`. The root is its own."""
        return np.append(0, np.arange(len(self.children)).repeat(self.children))


def grow(root: Any, expand: Callable[[Any], Node], limit: float = np.inf) -> Tree | None:
    """The tree below a position, or None if it has more nodes than the `limit`."""
    waiting, chance, rows = collections.deque([root]), [1.0], []
    places, views = dict[Hashable, int](), list[tuple[Any, np.ndarray]]()
    while waiting:
        node = expand(waiting.popleft())
        for key, make in node.views:
            if places.setdefault(key, len(places)) == len(views):
                views.append(make())
        seen = [places[key] for key, _ in node.views] or [0] * len(node.returns)
        rows.append((len(chance), len(node.children), node.chances is not None, node.returns, seen))
        chance += node.chances or [1.0] * len(node.children)
        waiting += node.children
        if len(chance) > limit:
            return None
    first, children, is_chance, returns, view = map(np.array, zip(*rows, strict=True))
    observation, legal = jax.tree.map(lambda *leaves: np.stack(leaves), *views)
    return Tree(first, children, is_chance, np.array(chance), returns, view, observation, legal)


def from_openings(game: Any) -> Tree:
    """The tree of a JAX game with `openings` and one head."""
    step_once, key, players = jax.jit(game.step), jax.random.key(0), game.spec.players
    (head,) = game.spec.actions

    def expand(position: tuple[Any, TimeStep, np.ndarray] | None) -> Node:
        if position is None:
            chances, states, steps = zip(*game.openings(), strict=True)
            starts = zip(states, jax.device_get(steps), itertools.repeat(np.zeros(players)))
            return Node([*starts], chances, (), [0.0] * players)
        state, step, returns = position
        options = itertools.product(*map(np.flatnonzero, step.legal[head]))
        children = []
        for action in () if step.last else options:
            after, seen = step_once(state, {head: np.array(action, np.int32)}, key)
            children.append((after, seen := jax.device_get(seen), returns + seen.reward))
        both = step.observation, step.legal[head]
        views = [jax.tree.map(lambda x, i=i: x[i], both) for i in range(players)]
        keys = [b"".join(x.tobytes() for x in jax.tree.leaves(view)) for view in views]
        named = [(key, lambda view=view: view) for key, view in zip(keys, views, strict=True)]
        return Node(children, None, named, returns.tolist())

    tree = grow(None, expand)
    assert tree
    return tree
