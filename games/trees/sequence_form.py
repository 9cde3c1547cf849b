"""Exact values and best responses in a game's tree.

A seat's policy enters as its realisation plan: for each sequence of its own moves, the product of
their chances. A mixture of policies is then the weighted sum of their plans (Kuhn's theorem).
Koller, Megiddo and von Stengel, "Efficient computation of equilibria for extensive two-person
games".
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from games.trees.tree import Tree


class InformationStates(NamedTuple):
    """The I situations that one seat can tell apart, by all that it has seen and done.

    Sequence 0 is the empty one, and action a in state i is the sequence 1 + i A + a.

    Attributes:
        view: `[I]`, a place among the tree's views.
        parent: `[I]`, the sequence that leads there.
        levels: The states after 0, 1, 2 and more steps.
        at_end: The seat's sequence at each node that ends the game.
    """

    view: np.ndarray
    parent: np.ndarray
    levels: list[np.ndarray]
    at_end: np.ndarray


class SequenceForm:
    """A tree, seen by each of its `seats`."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self._ends = tree, tree.children == 0
        self.seats = [_information_states(tree, seat) for seat in range(tree.view.shape[1])]
        reach = tree.chance.tolist()
        for node, parent in enumerate(tree.parents().tolist()):
            reach[node] *= reach[parent]
        self._chance, self._returns = np.array(reach)[self._ends], tree.returns[self._ends]

    def plan(self, seat: int, policy: np.ndarray) -> np.ndarray:
        """The `[1 + I A]` plan of a seat that has these `[I, A]` chances."""
        states, plan = self.seats[seat], np.ones(1 + policy.size)
        by_state = plan[1:].reshape(policy.shape)
        for level in states.levels:
            by_state[level] = plan[states.parent[level], None] * policy[level]
        return plan

    def value(self, plans: Sequence[np.ndarray], seat: int) -> float:
        """The seat's expected total."""
        return float(self._gains(plans, seat) @ plans[seat])

    def best_response_value(self, plans: Sequence[np.ndarray], seat: int) -> float:
        """The most that a seat can expect against the others' plans, by backward induction."""
        states, gains = self.seats[seat], self._gains(plans, seat)
        by_state = gains[1:].reshape(len(states.view), -1)
        for level in states.levels[::-1]:
            legal = self.tree.legal[states.view[level]]
            best = by_state[level].max(axis=1, where=legal, initial=-np.inf)
            np.add.at(gains, states.parent[level], best)
        return float(gains[0])

    def nash_conv(self, plans: Sequence[np.ndarray]) -> float:
        """What all seats together would gain, each by a best response."""
        seats = range(len(plans))
        return sum(self.best_response_value(plans, i) - self.value(plans, i) for i in seats)

    def _gains(self, plans: Sequence[np.ndarray], seat: int) -> np.ndarray:
        """What each of a seat's sequences is paid, times the chance that the others get there."""
        weights = self._chance * self._returns[:, seat]
        for other, states in enumerate(self.seats):
            weights = weights if other == seat else weights * plans[other][states.at_end]
        return np.bincount(self.seats[seat].at_end, weights, len(plans[seat]))


def _information_states(tree: Tree, seat: int) -> InformationStates:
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
    return InformationStates(view, parent_sequence, levels, np.array(sequences)[tree.children == 0])
