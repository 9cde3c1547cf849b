"""An Atari game for one whose state can be saved, for search."""

import copy
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from games.atari import consoles
from games.atari.observers import Emulated, Observer
from games.contract import Action, GameError, Spec, TimeStep


@dataclasses.dataclass(frozen=True)
class SavableAtari:
    """The `Atari` game with these attributes, but with no press of fire at the start."""

    spec: Spec
    name: str
    observer: Callable[[], Observer]
    sticky_actions: float
    max_steps: int
    potential: Callable[[np.ndarray], np.ndarray] | None

    def __post_init__(self) -> None:
        consoles.library()
        if self.observer().needs_frames:
            raise GameError("Search has no stacked frames; use another --observation, such as ram.")

    def open(self, seeds: Sequence[int]) -> "_Pool":
        return _Pool(self, seeds)


class _Pool:
    def __init__(self, game: SavableAtari, seeds: Sequence[int]) -> None:
        self._game, self._observe, self._count = game, game.observer(), len(seeds)
        self._consoles = consoles.Consoles(game.name, seeds, game.sticky_actions)
        self.render, self.close = self._consoles.render, self._consoles.close
        self._joysticks = self._consoles.joysticks(game.spec.actions["action"])
        self._legal = {"action": np.ones((len(seeds), 1, game.spec.actions["action"]), bool)}

    def reset(self) -> TimeStep:
        self._ended, self._age = np.ones(self._count, bool), np.zeros(self._count, int)
        return self.step({"action": np.zeros((self._count, 1), int)})

    def step(self, action: Action) -> TimeStep:
        joysticks, first = self._joysticks[action["action"]], self._ended
        ram, reward, over = self._consoles.step(joysticks, first)
        self._age = np.where(first, 0, self._age + 1)
        self._ended = over | (self._age >= self._game.max_steps)
        no_frames: Any = None
        emulated = Emulated(no_frames, ram, reward[:, 0], first, self._consoles.screens)
        potential = self._game.potential(ram) if self._game.potential else np.zeros(self._count)
        return TimeStep(
            observation=self._observe(emulated)[:, None],
            reward=reward.astype(np.float32),
            terminated=over,
            truncated=self._ended & ~over,
            legal=self._legal,
            valid=~first,
            potential=potential.astype(np.float32)[:, None],
        )

    def save(self, index: int) -> Any:
        """An observer keeps what it remembers in arrays with a row for each game."""
        rows, observer = np.full(self._count, index), copy.copy(self._observe)
        vars(observer).update({name: memory[rows] for name, memory in vars(observer).items()})
        return self._consoles.save(index), observer, self._ended[rows], self._age[rows]

    def restore(self, saved: Any) -> None:
        console, observer, self._ended, self._age = saved
        self._consoles.restore(console)
        self._observe = copy.copy(observer)
