"""Every way that a small game for two can go, for exact best responses.

A policy enters as its `[2, H]` realisation weights: for each seat and each of the H complete
histories, the product of the chances of that seat's own actions. A mixture of policies is then
the weighted sum of their weights (Kuhn's theorem).
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from games.contract import TimeStep


class Tree(NamedTuple):
    """H histories, padded to T steps.

    Attributes:
        steps: `[T, H, 2]`, on which the actions were taken.
        action: `[T, H, 2]`.
        played: `[T, H]`, false in the padding.
        knowledge: `[T, H, 2]`, equal where a seat has seen and done the same so far.
        chance: `[H]`, of the history's opening.
        payoff: `[H]`, the first seat's total. The second's is its negative.
    """

    steps: TimeStep
    action: np.ndarray
    played: np.ndarray
    knowledge: np.ndarray
    chance: np.ndarray
    payoff: np.ndarray

    def value(self, weights: np.ndarray) -> float:
        """The first seat's expected total."""
        return float((self.chance * self.payoff * weights[0] * weights[1]).sum())

    def best_response_value(self, weights: np.ndarray, seat: int) -> float:
        """The most that a seat can expect against the other's weights, by backward induction."""
        gain = self.chance * self.payoff * (1, -1)[seat] * weights[1 - seat]
        for known, action in zip(
            self.knowledge[::-1, :, seat], self.action[::-1, :, seat], strict=True
        ):
            values = np.full((known.max() + 1, action.max() + 1), -np.inf)
            values[known, action] = 0
            np.add.at(values, (known, action), gain)
            gain = gain * (action == values.argmax(axis=1)[known])
        return float(gain.sum())

    def nash_conv(self, weights: np.ndarray) -> float:
        """What both seats together would gain by a best response. Their own values cancel."""
        return sum(self.best_response_value(weights, seat) for seat in (0, 1))


def grow(game: Any) -> Tree:
    """The tree of a zero-sum game with one head, which is called `action`."""
    step_once, key = jax.jit(game.step), jax.random.key(0)

    def histories(state: Any, step: TimeStep) -> Iterator[tuple[list, float]]:
        if step.last:
            yield [], float(step.reward[0])
            return
        first, second = step.legal["action"]
        for action in np.argwhere(first[:, None] & second).astype(np.int32):
            after, seen = step_once(state, {"action": action}, key)
            for rest, total in histories(after, jax.device_get(seen)):
                yield [(step, action), *rest], total + float(step.reward[0])

    found = [
        (chance, moves, payoff)
        for chance, state, step in game.openings()
        for moves, payoff in histories(state, jax.device_get(step))
    ]
    chance, paths, payoff = zip(*found, strict=True)
    played = np.arange(max(map(len, paths)))[:, None] < [len(path) for path in paths]
    padded = [path[min(t, len(path) - 1)] for t in range(len(played)) for path in paths]
    steps, action = jax.tree.map(
        lambda *leaves: np.stack(leaves).reshape(*played.shape, *np.shape(leaves[0])), *padded
    )
    action = action * played[..., None]
    knowledge = _knowledge(steps, action, played)
    return Tree(steps, action, played, knowledge, np.array(chance), np.array(payoff))


def _knowledge(steps: TimeStep, action: np.ndarray, played: np.ndarray) -> np.ndarray:
    parts = [*jax.tree.leaves((steps.observation, steps.legal)), played[..., None].repeat(2, -1)]
    seen = np.concatenate([part.reshape(len(action), action[0].size, -1) for part in parts], -1)
    known, before = [], np.zeros((action[0].size, 2))
    for sight, done in zip(seen, action, strict=True):
        known.append(np.unique(np.hstack([before, sight]), axis=0, return_inverse=True)[1].ravel())
        before = np.column_stack([known[-1], done.ravel()])
    return np.reshape(known, action.shape)
