"""Keeps the score of games in progress, and sums up finished ones."""

from typing import NamedTuple

import numpy as np

from games import Spec, TimeStep

WINDOW = 50
"""Training reports on this many of the latest episodes, as Kabaghe and Roy do."""


class Scoreboard(NamedTuple):
    """The game's own scores during training.

    Attributes:
        running: `[N, P]`, of the episodes in progress.
        recent: `[WINDOW, P]`, of the latest finished episodes, newest last.
        episodes: How many have finished.
    """

    running: np.ndarray
    recent: np.ndarray
    episodes: int

    @classmethod
    def empty(cls, games: int, players: int) -> "Scoreboard":
        return cls(np.zeros((games, players)), np.zeros((WINDOW, players)), 0)

    def record(self, steps: TimeStep) -> "Scoreboard":
        """Adds the `[T + 1, N·P]` steps of an unroll, whose first row has been counted before."""
        shape = (-1, *self.running.shape)
        rewards = np.asarray(steps.reward)[1:].reshape(shape)
        ends = (np.asarray(steps.terminated) | np.asarray(steps.truncated))[1:].reshape(shape)
        running, finished = self.running, []
        for reward, last in zip(rewards, ends, strict=True):
            running = running + reward
            finished.append(running[last[:, 0]])
            running = np.where(last, 0, running)
        recent = np.concatenate([self.recent, *finished])[-WINDOW:]
        return Scoreboard(running, recent, self.episodes + sum(map(len, finished)))

    def figures(self, spec: Spec) -> dict[str, float]:
        """The first seat's results over the window; none before an episode has finished."""
        scores = self.recent[WINDOW - min(self.episodes, WINDOW) :]
        return {"episodes": int(self.episodes)} | (results(scores, spec) if len(scores) else {})


def results(scores: np.ndarray, spec: Spec) -> dict[str, float]:
    """Sums up `[episodes, P]` total scores for player 0. A match is won on its total."""
    own = scores[:, 0]
    figures = {"mean_return": own.mean(), "max_return": own.max(), "min_return": own.min()}
    if spec.has_winner:
        lead = own - scores[:, 1:].sum(axis=1)
        outcomes = {"win_rate": lead > 0, "draw_rate": lead == 0, "loss_rate": lead < 0}
        figures |= {name: outcome.mean() for name, outcome in outcomes.items()}
    for bit, name in enumerate(spec.milestones):
        figures[f"{name}_rate"] = (own.astype(int) >> bit & 1).mean()
    return {name: float(value) for name, value in figures.items()}


def outcome(lead: np.ndarray, spec: Spec) -> np.ndarray:
    """From −1 to 1: who scored more, or with stakes, the share of them that was won."""
    return (lead / (2 * spec.stakes)).clip(-1, 1) if spec.stakes else np.sign(lead)
