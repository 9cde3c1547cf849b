"""The Brute of Machado et al., "Revisiting the Arcade Learning Environment", for games of one.

It sees nothing. It keeps a tree of the action sequences that it has tried, follows the best, and
now and then leaves it and plays at random. In the paper a history also holds the observations.
"""

import dataclasses
import math
from collections.abc import Mapping, Sequence

import numpy as np

from games import TimeStep
from games.conformance import random_action
from games.contract import Action

type Choice = tuple[int, ...]
"""One for each head."""


@dataclasses.dataclass(slots=True)
class History:
    """A sequence of actions.

    Attributes:
        visits: The episodes that began with it.
        continued: Those that went on after it.
        paid: The sum of their rewards for its last action.
        value: q(h, a) = R(h, a) + P(goes on) max q(ha, ·), by those counts.
    """

    visits: int = 0
    continued: int = 0
    paid: float = 0.0
    value: float = 0.0
    children: dict[Choice, "History"] = dataclasses.field(default_factory=dict)

    def best(self) -> Choice:
        """An untried action counts as worth −∞."""
        return max(self.children, key=lambda choice: self.children[choice].value)

    def learn(self, episode: Sequence[tuple[Choice, float]]) -> None:
        """At the root, takes in an episode's actions and rewards."""
        path = [self]
        for choice, _ in episode:
            path[-1].continued += 1
            path.append(path[-1].children.setdefault(choice, History()))
        for node, reward in zip(path[::-1], [r for _, r in episode[::-1]] + [0], strict=True):
            node.visits, node.paid = node.visits + 1, node.paid + reward
            later = node.children[node.best()].value if node.children else 0
            node.value = (node.paid + node.continued * later) / node.visits


class Brute:
    """Plays N games down one tree. With `exploration` 0 it leaves the tree as it is."""

    def __init__(
        self, root: History, heads: Mapping[str, int], exploration: float, seed: int
    ) -> None:
        self._root, self._heads, self._exploration = root, list(heads), exploration
        self._rng = np.random.default_rng(seed)
        self._places: dict[int, History | None] = {}
        self._choices: dict[int, Choice] = {}
        self._episodes: dict[int, list[tuple[Choice, float]]] = {}

    def __call__(self, step: TimeStep) -> Action:
        action = random_action(step, self._rng)
        for game in range(len(step.valid)):
            self._follow(game, step)
            node = self._places[game]
            if node and node.children and not self._explores(node):
                best = list(zip(self._heads, node.best(), strict=True))
                if all(step.legal[head][game, 0, choice] for head, choice in best):
                    for head, choice in best:
                        action[head][game] = choice
            self._choices[game] = tuple(int(action[head][game, 0]) for head in self._heads)
        return action

    def _explores(self, node: History) -> bool:
        return self._rng.random() < self._exploration / math.log(node.visits + 1)

    def _follow(self, game: int, step: TimeStep) -> None:
        if not step.valid[game]:
            self._places[game], self._episodes[game] = self._root, []
            return
        node, choice = self._places[game], self._choices[game]
        self._places[game] = node and node.children.get(choice)
        self._episodes[game].append((choice, float(step.reward[game, 0])))
        if step.last[game] and self._exploration:
            self._root.learn(self._episodes[game])
