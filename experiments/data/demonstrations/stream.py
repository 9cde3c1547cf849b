"""Reads episodes from disk as unrolls. Memory holds each column's episode, and a few files."""

import collections
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from agents import Unroll
from agents.networks.network import Memory
from experiments.data.demonstrations import store, strategies
from experiments.errors import RunError
from games import Spec, TimeStep, wrappers
from games.episodes import Damaged, Episode
from games.strategy import commands

_MIXED = 8
"""The episodes of about so many files are mixed, where a file has several."""


class Cursor(NamedTuple):
    """Where a stream stands.

    Attributes:
        draws: `[B]`, each column's episode, as a place in the endless order of all epochs.
        rows: `[B]`, the row of that episode on which the next unroll starts.
    """

    draws: np.ndarray
    rows: np.ndarray


class Stream:
    """Each column runs through whole episodes, one after another, so an LSTM can follow it.

    With a `seed`, it goes on for ever, in a new order for each epoch. Without one, it reads each
    episode once, and then gives rows that are not valid.
    """

    def __init__(
        self,
        places: Sequence[store.Place],
        spec: Spec,
        *,
        length: int,
        previous_action: bool = False,
        seed: int | None = None,
    ) -> None:
        self._places, self._spec, self._length = places, spec, length
        self._previous_action, self._seed = previous_action, seed
        self._held: dict[int, tuple[int, list[np.ndarray]]] = {}
        self._order = functools.lru_cache(2)(self._shuffled)
        self._files = collections.Counter(place.path for place in places)
        self._kept = functools.lru_cache(2 * _MIXED)(functools.partial(_read, spec=spec))
        leaves, self._structure = jax.tree.flatten(self._rows(places[0], 0))
        self._blank = [np.zeros((length + 1, *x.shape[1:]), x.dtype) for x in leaves]

    def start(self, columns: int) -> Cursor:
        """With a seed, each column starts anywhere in its first episode.

        Columns would otherwise move through a small set in step, and a short run would see only
        the episodes' beginnings.
        """
        lengths = [len(self._episode(column, column)[0]) for column in range(columns)]
        rows = np.random.default_rng(self._seed or 0).integers(lengths)
        return Cursor(np.arange(columns), rows * (self._seed is not None))

    def finished(self, cursor: Cursor) -> bool:
        return self._seed is None and cursor.draws.min() >= len(self._places)

    def read(self, cursor: Cursor, memory: Memory) -> tuple[Cursor, Unroll]:
        """The next unroll. Its actions are the labels, and its values the outcomes, or NaN.

        What imitation does not read is None.
        """
        draws, rows = cursor.draws.copy(), cursor.rows.copy()
        batch = [np.empty((len(x), len(draws), *x.shape[1:]), x.dtype) for x in self._blank]
        for column in range(len(draws)):
            filled = 0
            while True:
                episode, start = self._episode(column, draws[column]), rows[column]
                count = min(self._length + 1 - filled, len(episode[0]) - start)
                for into, leaf in zip(batch, episode, strict=True):
                    into[filled : filled + count, column] = leaf[start : start + count]
                if (filled := filled + count) > self._length:
                    rows[column] = start + count - 1
                    break
                draws[column], rows[column] = draws.max() + 1, 0

        observation, legal, valid, label, outcome = jax.tree.unflatten(self._structure, batch)
        none: Any = None
        return Cursor(draws, rows), Unroll(
            steps=TimeStep(observation, none, valid & False, none, legal, valid, none),
            action={head: labels[:-1] for head, labels in label.items()},
            logits=none,
            value=outcome,
            memory=jax.tree.map(lambda x: x[None], memory),
            replayed=none,
        )

    def _episode(self, column: int, draw: int) -> list[np.ndarray]:
        if column not in self._held or self._held[column][0] != draw:
            epoch, place = divmod(draw, len(self._places))
            if self._seed is None and epoch:
                return self._blank
            rows = self._rows(self._places[self._order(epoch)[place]], draw)
            self._held[column] = draw, jax.tree.leaves(rows)
        return self._held[column][1]

    def _shuffled(self, epoch: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed or 0, epoch])
        ranks = dict(zip(self._files, rng.permutation(len(self._files)).argsort(), strict=True))
        rank, count = np.array([(ranks[path], self._files[path]) for path, _ in self._places]).T
        return np.argsort(rank + _MIXED * rng.random(len(rank)) * (count > 1))

    def _rows(self, place: store.Place, draw: int) -> Any:
        path, number = place
        episode = (self._kept(path) if self._files[path] > 1 else _read(path, self._spec))[number]
        rows, heads = len(episode.reward) + 1, self._spec.actions
        legal = self._spec.all_legal(rows) | episode.legal
        if commands.has_form(self._spec):
            luck = np.random.default_rng([self._seed or 0, draw, 1]).random(2)
            episode = strategies.in_hindsight(episode._replace(legal=legal), luck)
        observation = episode.observation
        if self._previous_action:
            previous = {head: np.append(-1, action) for head, action in episode.action.items()}
            observation = wrappers.with_previous(observation, previous, heads)
        none = self._spec.blank_action(1)  # for the last row, which is masked
        label = {head: np.concatenate([x, none[head] - 1]) for head, x in episode.label.items()}
        return observation, legal, np.arange(rows) > 0, label, np.full(rows, episode.outcome, "f4")


def _read(path: Path, spec: Spec) -> list[Episode]:
    try:
        return store.read(path, spec)
    except Damaged as error:
        raise RunError(f"{path} has changed since training began: {error}.") from None
