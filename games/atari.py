"""Every Atari game of envpool, from pixels or RAM.

The protocol: frame skip 4, up to 30 no-ops and a press of fire at the start, the minimal action
set, the game's own unclipped score, and episodes that outlast a lost life and are cut at
108,000 frames (Machado et al., "Revisiting the Arcade Learning Environment", who also propose
sticky actions at 0.25).
"""

import dataclasses
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import envpool
import jax
import numpy as np

from games.contract import Action, GameError, HostGame, Spec, TimeStep
from games.pads import REACH, Pad
from games.pools import cores

FRAME_SKIP = 4
MAX_NOOPS = 30
MAX_STEPS = 108_000 // FRAME_SKIP

# Their score is the player's points minus the built-in opponent's.
_MATCHES = {"Boxing", "DoubleDunk", "FishingDerby", "IceHockey", "Pong", "Surround", "Tennis"}
# The stick's x and y in the 18 actions, of which 1 and those from 10 on also fire.
_DIRECTIONS = [(0, 1), (1, 0), (-1, 0), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)]
_JOYSTICK = [
    Pad(frozenset("A" * (index == 1 or index >= 10)), REACH * x, REACH * y)
    for index, (x, y) in enumerate([(0, 0), (0, 0), *_DIRECTIONS, *_DIRECTIONS])
]


class Emulated(NamedTuple):
    """What N emulators offer after a step.

    Attributes:
        frames: `[N, 4, 84, 84]` grey frames if the observer asked for them.
        ram: `[N, 128]` bytes.
        reward: `[N]`.
        first: `[N]`, an episode starts here.
        screens: Fetches the latest frames, `[N, 210, 160, 3]`. Unlike `frames`, they are not
            the maximum of two frames, which erases a dark object that moves.
    """

    frames: np.ndarray
    ram: np.ndarray
    reward: np.ndarray
    first: np.ndarray
    screens: Callable[[], np.ndarray]


class Observer(Protocol):
    """Turns a pool's emulator output into observations, and may remember earlier steps."""

    shape: jax.ShapeDtypeStruct
    needs_frames: bool

    def __call__(self, emulated: Emulated) -> np.ndarray: ...


class Pixels:
    """Four stacked grey frames of 84×84."""

    shape = jax.ShapeDtypeStruct((84, 84, 4), np.uint8)
    needs_frames = True

    def __call__(self, emulated: Emulated) -> np.ndarray:
        return np.stack(list(emulated.frames.swapaxes(0, 1)), axis=-1)


class Ram:
    """The console's 128 bytes."""

    shape = jax.ShapeDtypeStruct((128,), np.uint8)
    needs_frames = False

    def __call__(self, emulated: Emulated) -> np.ndarray:
        return emulated.ram


def names() -> list[str]:
    """The games that envpool has a ROM for, such as `Pong`."""
    registry = envpool.registration.registry.specs
    return [task.removesuffix("-v5") for task in registry if registry[task][0] == "envpool.atari"]


def snake_case(name: str) -> str:
    """`ice_hockey` for `IceHockey`, which is also its ROM's name."""
    return re.sub(r"\B([A-Z])", r"_\1", name).lower()


def emulators(
    name: str,
    seeds: Sequence[int],
    *,
    needs_frames: bool = False,
    sticky_actions: float = 0.0,
    max_steps: int = MAX_STEPS,
) -> Any:
    """A bare envpool under the protocol."""
    no_image = {"stack_num": 1, "img_height": 1, "img_width": 1, "use_inter_area_resize": False}
    return envpool.make(
        f"{name}-v5",
        env_type="gymnasium",
        num_envs=len(seeds),
        num_threads=min(len(seeds), cores()),
        seed=list(seeds),
        frame_skip=FRAME_SKIP,
        noop_max=MAX_NOOPS,
        max_episode_steps=max_steps,
        repeat_action_probability=sticky_actions,
        render_mode="rgb_array",
        **({} if needs_frames else no_image),
    )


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
            actions={"action": int(envpool.make_spec(f"{self.name}-v5").action_space.n)},
            has_winner=self.name in _MATCHES,
            steps_per_second=60 / FRAME_SKIP,
        )

    @property
    def savable(self) -> HostGame:
        from games.savable_atari import SavableAtari

        return SavableAtari(self)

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
        self._envs = emulators(
            game.name,
            seeds,
            needs_frames=self._observe.needs_frames,
            sticky_actions=game.sticky_actions,
            max_steps=game.max_steps,
        )

    def reset(self) -> TimeStep:
        frames, info = self._envs.reset()
        no = np.zeros(len(self._ids), bool)
        return self._time_step(frames, np.zeros(len(no), np.float32), no, no, info)

    def step(self, action: Action) -> TimeStep:
        return self._time_step(*self._envs.step(np.asarray(action["action"], np.int32)[:, 0]))

    def render(self) -> np.ndarray:
        return self._envs.render(env_ids=self._ids[:1])[0]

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
        if not np.array_equal(info["env_id"], self._ids):
            raise RuntimeError("envpool returned its games out of order.")
        first = info["elapsed_step"] == 0
        screens = functools.partial(self._envs.render, env_ids=self._ids)
        observation = self._observe(Emulated(frames, info["ram"], reward, first, screens))
        return TimeStep(
            observation=observation[:, None],
            reward=reward[:, None],
            terminated=terminated,
            truncated=truncated,
            legal=self._legal,
            valid=~first,
            potential=self._potential(info["ram"])[:, None],
        )
