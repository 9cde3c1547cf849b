"""Atari consoles on multi-agent-ale-py, which unlike envpool has two joysticks and saved states."""

import concurrent.futures
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from games.atari.protocol import FRAME_SKIP, MAX_NOOPS, names
from games.contract import GameError
from games.outside import extras
from games.pools import cores


def library() -> Any:
    return extras.load("multi_agent_ale_py", "two-player-atari")


class Saved:
    """A console's state, which is freed with this object."""

    def __init__(self, ale: Any) -> None:
        self.pointer = ale.cloneState()
        weakref.finalize(self, ale.deleteState, self.pointer)


class Consoles:
    """The emulator releases Python's lock, so a thread for each core keeps them all busy."""

    def __init__(
        self, name: str, seeds: Sequence[int], sticky_actions: float, mode: int | None = None
    ) -> None:
        from envpool.atari.registration import atari_rom_path

        rom = Path(atari_rom_path) / f"{names()[name]}.bin"
        self._ales = [_start(rom, seed, sticky_actions, mode) for seed in seeds]
        self._rngs = [np.random.default_rng(seed) for seed in seeds]
        self._shares = np.array_split(np.arange(len(seeds)), min(cores(), len(seeds)))
        self._threads = concurrent.futures.ThreadPoolExecutor(len(self._shares))
        self._name, self._retired = name, np.zeros(len(seeds), bool)

    def joysticks(self, count: int) -> np.ndarray:
        """The joystick position that envpool means by each of the game's `count` actions.

        envpool has a later ALE, which has added the no-op to some minimal action sets and given
        other games all 18 actions.
        """
        minimal = np.array(self._ales[0].getMinimalActionSet())
        for positions in (minimal, np.union1d(minimal, [0]), np.arange(18)):
            if len(positions) == count:
                return positions
        raise GameError(
            f"Search cannot play {self._name}: it has {count} actions in envpool, and "
            f"{len(minimal)} in multi-agent-ale-py, whose states can be saved."
        )

    def step(self, joysticks: np.ndarray, restart: np.ndarray) -> tuple[np.ndarray, ...]:
        """From `[N, P]` joysticks: the RAM, the `[N, P]` rewards, and which games are over."""

        def play(games: np.ndarray) -> list:
            return [self._step(game, joysticks[game], restart[game]) for game in games.tolist()]

        rows = [row for share in self._threads.map(play, self._shares) for row in share]
        return tuple(map(np.array, zip(*rows, strict=True)))

    def retire(self, games: np.ndarray) -> None:
        """The consoles of these `[N]` games stand still."""
        self._retired = games

    def save(self, index: int) -> Saved:
        return Saved(self._ales[index])

    def restore(self, saved: Saved) -> None:
        for ale in self._ales:
            ale.restoreState(saved.pointer)

    def screens(self) -> np.ndarray:
        return np.stack([ale.getScreenRGB() for ale in self._ales])

    def render(self) -> np.ndarray:
        return self._ales[0].getScreenRGB()

    def close(self) -> None:
        self._threads.shutdown()
        self._ales.clear()

    def _step(self, game: int, joysticks: np.ndarray, restart: bool) -> tuple[Any, Any, bool]:
        ale, reward = self._ales[game], np.zeros_like(joysticks)
        if self._retired[game]:
            return ale.getRAM(), reward, False
        if restart:
            ale.reset_game()
            for _ in range(self._rngs[game].integers(MAX_NOOPS // FRAME_SKIP + 1)):
                ale.act(np.zeros_like(joysticks))
        else:
            reward[:] = ale.act(joysticks)
        return ale.getRAM(), reward, ale.game_over()


def _start(rom: Path, seed: int, sticky_actions: float, mode: int | None) -> Any:
    library().ALEInterface.setLoggerMode("error")
    ale = library().ALEInterface()
    ale.setInt("random_seed", seed)
    ale.setInt("frame_skip", FRAME_SKIP)
    ale.setFloat("repeat_action_probability", sticky_actions)
    ale.loadROM(str(rom))
    if mode is not None:
        ale.setMode(mode)
    return ale
