"""Shortens demonstrations: drops idle frames, merges repeats, and cuts long episodes.

Scheller et al., "Sample Efficient Reinforcement Learning through Learning from Demonstrations in
Minecraft", section 2.2.
"""

import dataclasses
import math
from typing import NamedTuple

import jax
import numpy as np

from games.episodes import Episode
from games.wrappers import MULTIPLIER

MAX_TURN = 30.0
"""Degrees."""


class Runs(NamedTuple):
    """The stretches of frames that become one step each.

    Attributes:
        starts: `[S]`, the first frame of each.
        lengths: `[S]`.
        stop: The frame whose observation is the final one.
    """

    starts: np.ndarray
    lengths: np.ndarray
    stop: int

    def sums(self, per_frame: np.ndarray) -> np.ndarray:
        """`[S, ...]`, over the frames of each run."""
        before = np.cumulative_sum(per_frame, axis=0, dtype=float, include_initial=True)
        return (before[self.starts + self.lengths] - before[self.starts]).astype(np.float32)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Subsampling:
    """The defaults change nothing.

    Attributes:
        max_repeat: The most frames that one step stands for.
        drop_idle: Whether to drop the frames with no reward in which every action is 0.
        max_length: The most steps of an episode; 0 is no limit.
    """

    max_repeat: int = 1
    drop_idle: bool = False
    max_length: int = 0

    def runs(self, keys: np.ndarray, reward: np.ndarray, turn: np.ndarray | None = None) -> Runs:
        """Groups T frames by their actions' `[T, K]` `keys`, and a camera's `[T, axes]` turns.

        A run ends when a key or the sign of a turn changes, at a dropped frame, at `max_repeat`,
        and before its turns would add up to more than `MAX_TURN`.
        """
        turn = np.zeros((len(keys), 1)) if turn is None else turn.astype(float)
        keys = np.column_stack([keys, np.sign(turn)])
        kept = keys.any(axis=1) | (reward != 0) | (not self.drop_idle)
        follows = np.append(False, (keys[1:] == keys[:-1]).all(axis=1) & kept[:-1])

        starts, lengths, turned = list[int](), list[int](), turn[:0]
        for frame in np.flatnonzero(kept).tolist():
            if (
                follows[frame]
                and lengths[-1] < self.max_repeat
                and np.abs(turned + turn[frame]).max() <= MAX_TURN
            ):
                lengths[-1], turned = lengths[-1] + 1, turned + turn[frame]
            elif len(starts) == self.max_length > 0:
                return Runs(np.array(starts), np.array(lengths), frame)
            else:
                starts.append(frame)
                lengths.append(1)
                turned = turn[frame]
        return Runs(np.array(starts, int), np.array(lengths, int), len(keys))

    def merged(self, episode: Episode, runs: Runs) -> Episode:
        """Each run keeps its first frame's observation and action, and all of its rewards."""
        rows = np.append(runs.starts, runs.stop)
        observation, legal = jax.tree.map(lambda x: x[rows], (episode.observation, episode.legal))
        action, label = jax.tree.map(lambda x: x[runs.starts], (episode.action, episode.label))
        if self.max_repeat > 1:
            meant = np.all([(label[head] == action[head]) for head in action], axis=0)
            action[MULTIPLIER] = (runs.lengths - 1).astype(np.int32)
            label[MULTIPLIER] = np.where(meant, action[MULTIPLIER], -1)
        return episode._replace(
            observation=observation,
            action=action,
            label=label,
            reward=runs.sums(episode.reward),
            legal=legal,
            terminated=episode.terminated and runs.stop == len(episode.reward),
        )

    def __call__(self, episode: Episode) -> Episode:
        parts = jax.tree.leaves((episode.action, episode.label))
        keys = np.column_stack([x.reshape(len(x), math.prod(x.shape[1:])) for x in parts])
        return self.merged(episode, self.runs(keys, episode.reward))
