"""An Atari game for one, on envpool."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence

import jax
import numpy as np

from games.atari.observers import Emulated, Observer, Pixels, Several
from games.atari.protocol import FRAME_SKIP, MAX_STEPS, action_count, emulators
from games.atari.savable import SavableAtari
from games.contract import Action, GameError, HostGame, Spec, TimeStep
from games.people.pads import REACH, Pad

# Their score is the player's points minus the built-in opponent's.
_MATCHES = {"Boxing", "DoubleDunk", "FishingDerby", "IceHockey", "Pong", "Surround", "Tennis"}
# The stick's x and y in the 18 actions, of which 1 and those from 10 on also fire.
_DIRECTIONS = [(0, 1), (1, 0), (-1, 0), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)]
_JOYSTICK = [
    Pad(frozenset("A" * (index == 1 or index >= 10)), REACH * x, REACH * y)
    for index, (x, y) in enumerate([(0, 0), (0, 0), *_DIRECTIONS, *_DIRECTIONS])
]


@dataclasses.dataclass(frozen=True)
class Atari:
    """One Atari game.

    Attributes:
        name: One of `names()`.
        observer: Makes the observer of a new pool.
        sticky_actions: The chance that a frame repeats the previous action.
        max_steps: The time limit.
        potential: Rates each game's position from its RAM, for reward shaping.
    """

    name: str
    observer: Callable[[], Observer] = Pixels
    sticky_actions: float = 0.0
    max_steps: int = MAX_STEPS
    potential: Callable[[np.ndarray], np.ndarray] | None = None

    @functools.cached_property
    def spec(self) -> Spec:
        return Spec(
            observation=self.observer().shape,
            actions={"action": action_count(self.name)},
            has_winner=self.name in _MATCHES,
            steps_per_second=60 / FRAME_SKIP,
        )

    @property
    def savable(self) -> HostGame:
        return SavableAtari(
            self.spec, self.name, self.observer, self.sticky_actions, self.max_steps, self.potential
        )

    def showing(self, observers: Mapping[str, Callable[[], Observer]]) -> "Atari":
        """The same game, whose observation is a dict with a part for each observer."""
        several = functools.partial(Several, observers)
        return Atari(self.name, several, self.sticky_actions, self.max_steps)

    def open(self, seeds: Sequence[int]) -> "_AtariPool":
        return _AtariPool(self, seeds)

    def action_for(self, pad: Pad, seat: int) -> dict[str, int]:
        if self.spec.actions["action"] != len(_JOYSTICK):
            raise GameError(f"A person can play Atari games of all 18 actions; {self.name} is not.")
        return {"action": pad.nearest(_JOYSTICK)}


class _AtariPool:
    """envpool already resets on the step after the end, so only that row needs marking."""

    def __init__(self, game: Atari, seeds: Sequence[int]) -> None:
        self._observe = game.observer()
        self._potential = game.potential or (lambda ram: np.zeros(len(ram), np.float32))
        self._legal = {"action": np.ones((len(seeds), 1, game.spec.actions["action"]), bool)}
        self._ids = np.arange(len(seeds), dtype=np.int32)
        self._rows: slice | np.ndarray = slice(None)
        self._envs = emulators(
            game.name,
            seeds,
            needs_frames=self._observe.needs_frames,
            sticky_actions=game.sticky_actions,
            max_steps=game.max_steps,
        )

    def reset(self) -> TimeStep:
        frames, info = self._envs.reset()
        no = np.zeros(len(frames), bool)
        return self._time_step(frames, np.zeros(len(no), np.float32), no, no, info)

    def step(self, action: Action) -> TimeStep:
        joysticks = np.asarray(action["action"], np.int32)[self._ids, 0]
        return self._time_step(*self._envs.step(joysticks, self._ids))

    def retire(self, games: np.ndarray) -> None:
        """The row of a retired game repeats that of one in play."""
        self._ids, self._rows = np.flatnonzero(~games).astype(np.int32), np.cumsum(~games) - 1

    def render(self) -> np.ndarray:
        return self._envs.render(env_ids=np.zeros(1, np.int32))[0]

    def close(self) -> None:
        self._envs.close()

    def _time_step(
        self,
        frames: np.ndarray,
        reward: np.ndarray,
        terminated: np.ndarray,
        truncated: np.ndarray,
        info: dict[str, np.ndarray],
    ) -> TimeStep:
        order = np.argsort(info["env_id"])[self._rows]
        whole = frames, reward, terminated, truncated, info["ram"], info["elapsed_step"] == 0
        is_whole = np.array_equal(order, np.arange(len(order)))
        frames, reward, terminated, truncated, ram, first = (
            whole if is_whole else (part[order] for part in whole)
        )

        def screens() -> np.ndarray:
            return self._envs.render(env_ids=self._ids)[self._rows]

        seen = self._observe(Emulated(frames, ram, reward, first, screens))
        return TimeStep(
            observation=jax.tree.map(lambda x: x[:, None], seen),
            reward=reward[:, None],
            terminated=terminated,
            truncated=truncated,
            legal=self._legal,
            valid=~first,
            potential=self._potential(ram)[:, None],
        )
