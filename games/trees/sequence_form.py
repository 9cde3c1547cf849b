"""Exact values and best responses in a game's tree.

A seat's policy enters as its realisation plan: for each sequence of its own moves, the product of
their chances. A mixture of policies is then the weighted sum of their plans (Kuhn's theorem).
Koller, Megiddo and von Stengel, "Efficient computation of equilibria for extensive two-person
games".
"""

import abc
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from games.trees.tree import Tree


class InformationStates(NamedTuple):
    """The I situations that one seat can tell apart, by all that it has seen and done.

    Sequence 0 is the empty one, and action a in state i is the sequence 1 + i A + a.

    Attributes:
        legal: `[I, A]`.
        parent: `[I]`, the sequence that leads there.
        levels: The states after 0, 1, 2 and more steps.
    """

    legal: np.ndarray
    parent: np.ndarray
    levels: list[np.ndarray]


class SequenceForm(abc.ABC):
    """A game, seen by each of its `seats`."""

    seats: Sequence[InformationStates]

    @abc.abstractmethod
    def observation(self, seat: int, states: np.ndarray) -> Any:
        """What a seat is shown in some of its states."""

    @abc.abstractmethod
    def gains(self, plans: Sequence[np.ndarray], seat: int) -> np.ndarray:
        """What each of a seat's sequences is paid, times the chance that the others get there."""

    def plan(self, seat: int, policy: np.ndarray) -> np.ndarray:
        """The `[1 + I A]` plan of a seat that has these `[I, A]` chances."""
        states, plan = self.seats[seat], np.ones(1 + policy.size)
        by_state = plan[1:].reshape(policy.shape)
        for level in states.levels:
            by_state[level] = plan[states.parent[level], None] * policy[level]
        return plan

    def value(self, plans: Sequence[np.ndarray], seat: int) -> float:
        """The seat's expected total."""
        return float(self.gains(plans, seat) @ plans[seat])

    def regret(self, plans: Sequence[np.ndarray], seat: int) -> float:
        """What a seat would gain by its best response, which backward induction finds."""
        states, gains = self.seats[seat], self.gains(plans, seat)
        value, by_state = gains @ plans[seat], gains[1:].reshape(states.legal.shape)
        for level in states.levels[::-1]:
            best = by_state[level].max(axis=1, where=states.legal[level], initial=-np.inf)
            np.add.at(gains, states.parent[level], best)
        return float(gains[0] - value)

    def nash_conv(self, plans: Sequence[np.ndarray]) -> float:
        """What all seats together would gain, each by a best response."""
        return sum(self.regret(plans, seat) for seat in range(len(plans)))


class TreeForm(SequenceForm):
    """Of a game whose whole tree is listed."""

    def __init__(self, tree: Tree) -> None:
        self._tree, ends, seats = tree, tree.children == 0, range(tree.view.shape[1])
        each = (_information_states(tree, seat) for seat in seats)
        self.seats, self._views, self._at_end = zip(*each, strict=True)
        reach = tree.chance.tolist()
        for node, parent in enumerate(tree.parents().tolist()):
            reach[node] *= reach[parent]
        self._chance, self._returns = np.array(reach)[ends], tree.returns[ends]

    def observation(self, seat: int, states: np.ndarray) -> Any:
        return jax.tree.map(lambda x: x[self._views[seat][states]], self._tree.observation)

    def gains(self, plans: Sequence[np.ndarray], seat: int) -> np.ndarray:
        weights = self._chance * self._returns[:, seat]
        for other, at_end in enumerate(self._at_end):
            weights = weights if other == seat else weights * plans[other][at_end]
        return np.bincount(self._at_end[seat], weights, len(plans[seat]))


def _information_states(tree: Tree, seat: int) -> tuple[InformationStates, Any, Any]:
    """Also each one's place among the tree's views, and the seat's sequence at each end."""
    parents, choices = tree.parents(), tree.legal.shape[1]
    options = tree.legal.sum(axis=1)[tree.view[parents]].clip(1)
    sibling = np.arange(len(parents)) - tree.first_child[parents]
    rank = sibling // options[:, seat + 1 :].prod(axis=1) % options[:, seat]
    action = np.argsort(~tree.legal, axis=1, kind="stable")[tree.view[parents, seat], rank]

    found, depths, sequences = dict[tuple[int, int], int](), list[int](), [0]
    views, is_chance = tree.view[:, seat].tolist(), tree.is_chance.tolist()
    for parent, taken in zip(parents[1:].tolist(), action[1:].tolist(), strict=True):
        sequence = before = sequences[parent]
        if not is_chance[parent]:
            state = found.setdefault((views[parent], before), len(found))
            if state == len(depths):
                depths.append(before and 1 + depths[(before - 1) // choices])
            sequence = 1 + state * choices + taken
        sequences.append(sequence)
    view, parent_sequence = np.array([*found]).T
    levels = [np.flatnonzero(np.array(depths) == depth) for depth in range(max(depths) + 1)]
    at_end = np.array(sequences)[tree.children == 0]
    return InformationStates(tree.legal[view], parent_sequence, levels), view, at_end
