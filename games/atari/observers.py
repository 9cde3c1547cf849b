"""What an agent is shown of an Atari emulator."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np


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

    shape: Any
    needs_frames: bool

    def __call__(self, emulated: Emulated) -> Any: ...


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


class Several:
    """A dict with what each of some observers shows."""

    def __init__(self, observers: Mapping[str, Callable[[], Observer]]) -> None:
        self._observers = {name: make() for name, make in observers.items()}
        self.shape = {name: each.shape for name, each in self._observers.items()}
        self.needs_frames = any(each.needs_frames for each in self._observers.values())

    def __call__(self, emulated: Emulated) -> dict[str, Any]:
        return {name: observe(emulated) for name, observe in self._observers.items()}
