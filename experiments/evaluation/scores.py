"""Keeps the score of games in progress, and sums up finished ones."""

from typing import NamedTuple

import jax
import numpy as np

from experiments.cluster import hosts
from games import Spec, TimeStep

WINDOW = 50
"""Training reports on this many of the latest episodes, as Kabaghe and Roy do."""


class Scoreboard(NamedTuple):
    """The game's own scores during training.

    Attributes:
        running: A `tally` for each of N episodes in progress.
        recent: The same for the latest `WINDOW` finished episodes, newest last.
        episodes: How many have finished.
    """

    running: np.ndarray
    recent: np.ndarray
    episodes: int

    @classmethod
    def empty(cls, games: int, spec: Spec) -> "Scoreboard":
        width = spec.players * (1 + spec.judged)
        return cls(np.zeros((games, width)), np.zeros((WINDOW, width)), 0)

    def record(self, steps: TimeStep, spec: Spec) -> "Scoreboard":
        """Adds the `[T + 1, N·P]` steps of an unroll, whose first row has been counted before."""
        rewards, ends = by_game(steps, spec)
        running, finished = self.running, []
        for reward, last in zip(rewards, ends, strict=True):
            running = running + reward
            finished.append(running[last])
            running = np.where(last[:, None], 0, running)
        recent = np.concatenate([self.recent, *finished])[-WINDOW:]
        return Scoreboard(running, recent, self.episodes + sum(map(len, finished)))

    def figures(self, spec: Spec) -> dict[str, float]:
        """The first seat's results over the window; none before an episode has finished."""
        scores = self.recent[WINDOW - min(self.episodes, WINDOW) :]
        return {"episodes": int(self.episodes)} | (results(scores, spec) if len(scores) else {})


def tally(step: TimeStep, spec: Spec) -> np.ndarray:
    """`[..., P]` rewards. In a judged game, P more columns hold the potential of a last step."""
    if not spec.judged:
        return step.reward
    return np.concatenate([step.reward, step.potential * step.last[..., None]], axis=-1)


def outline(steps: TimeStep) -> TimeStep:
    """The rewards and flags of the games of all hosts, in NumPy."""
    return jax.device_get(hosts.gather(steps._replace(observation=None, legal={})))


def by_game(steps: TimeStep, spec: Spec) -> tuple[np.ndarray, np.ndarray]:
    """The `[T, N]` tallies and ends of an unroll's `[T + 1, N·P]` steps, without its first row."""
    reward, potential, terminated, truncated = (
        np.asarray(x)[1:].reshape(len(x) - 1, -1, spec.players)
        for x in (steps.reward, steps.potential, steps.terminated, steps.truncated)
    )
    games = steps._replace(
        reward=reward,
        potential=potential,
        terminated=terminated[..., 0],
        truncated=truncated[..., 0],
    )
    return tally(games, spec), games.last


def lead(tallies: np.ndarray, spec: Spec) -> np.ndarray:
    """Player 0's, in what decides a match. A lone player has to beat 0."""
    deciding = tallies[..., -spec.players :]
    return deciding[..., 0] - deciding[..., 1:].sum(axis=-1)


def from_seat(tallies: np.ndarray, seat: int, players: int) -> np.ndarray:
    """One game's tally with that seat's columns first."""
    return np.roll(tallies.reshape(-1, players), -seat, axis=1).ravel()


def results(scores: np.ndarray, spec: Spec) -> dict[str, float]:
    """Sums up whole episodes' tallies for player 0."""
    own = scores[:, 0]
    figures = {"mean_return": own.mean(), "max_return": own.max(), "min_return": own.min()}
    if spec.has_winner:
        ahead = lead(scores, spec)
        outcomes = {"win_rate": ahead > 0, "draw_rate": ahead == 0, "loss_rate": ahead < 0}
        figures |= {name: outcome.mean() for name, outcome in outcomes.items()}
    for bit, name in enumerate(spec.milestones):
        figures[f"{name}_rate"] = (own.astype(int) >> bit & 1).mean()
    return {name: float(value) for name, value in figures.items()}


def outcome(lead: np.ndarray, spec: Spec) -> np.ndarray:
    """From −1 to 1: who scored more, or with stakes, the share of them that was won."""
    return (lead / (2 * spec.stakes)).clip(-1, 1) if spec.stakes else np.sign(lead)
