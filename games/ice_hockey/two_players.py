"""The cartridge's own game for two joysticks, through multi-agent-ale-py.

Each seat sees the single-player game's features and plays as if it were blue and defended the
top. So one network serves both seats and both games.
"""

import concurrent.futures
import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from envpool.atari.registration import atari_rom_path

from games import atari, extras
from games.contract import Action, Spec, TimeStep
from games.ice_hockey import features
from games.ice_hockey import ram as layout
from games.pools import cores

_MODE = 1  # two players at the regular speed
# The 18 joystick actions with up and down exchanged.
UPSIDE_DOWN = np.array([0, 1, 5, 3, 4, 2, 8, 9, 6, 7, 13, 11, 12, 10, 16, 17, 14, 15])


@dataclasses.dataclass(frozen=True)
class TwoPlayerIceHockey:
    """Under the protocol of `games.atari`. The first seat is blue."""

    sticky_actions: float = 0.0

    def __post_init__(self) -> None:
        extras.load("multi_agent_ale_py", "two-player-atari")

    @functools.cached_property
    def solo(self) -> atari.Atari:
        return atari.Atari(
            "IceHockey", features.Features, self.sticky_actions, potential=features.potential
        )

    @property
    def spec(self) -> Spec:
        return dataclasses.replace(self.solo.spec, players=2)

    def open(self, seeds: Sequence[int]) -> "_Pool":
        return _Pool(seeds, self.sticky_actions)


class _Console:
    def __init__(self, seed: int, sticky_actions: float) -> None:
        import multi_agent_ale_py

        multi_agent_ale_py.ALEInterface.setLoggerMode("error")
        self._rng = np.random.default_rng(seed)
        self.ale = multi_agent_ale_py.ALEInterface()
        self.ale.setInt("random_seed", seed)
        self.ale.setInt("frame_skip", atari.FRAME_SKIP)
        self.ale.setFloat("repeat_action_probability", sticky_actions)
        self.ale.loadROM(str(Path(atari_rom_path) / "ice_hockey.bin"))
        self.ale.setMode(_MODE)

    def step(self, joysticks: np.ndarray, restart: bool) -> tuple[np.ndarray, np.ndarray, bool]:
        """The RAM, both rewards, and whether the game is over."""
        reward: Any = (0, 0)
        if restart:
            self.ale.reset_game()
            for _ in range(self._rng.integers(atari.MAX_NOOPS // atari.FRAME_SKIP + 1)):
                self.ale.act((0, 0))
        else:
            reward = self.ale.act(joysticks)
        return self.ale.getRAM(), reward, self.ale.game_over()


class _Pool:
    """The emulator releases Python's lock, so a thread for each core keeps them all busy."""

    def __init__(self, seeds: Sequence[int], sticky_actions: float) -> None:
        self._consoles = [_Console(seed, sticky_actions) for seed in seeds]
        self._shares = np.array_split(np.arange(len(seeds)), min(cores(), len(seeds)))
        self._threads = concurrent.futures.ThreadPoolExecutor(len(self._shares))
        self._observe = features.Features()
        self._legal = {"action": np.ones((len(seeds), 2, len(UPSIDE_DOWN)), bool)}

    def reset(self) -> TimeStep:
        self._over = np.ones(len(self._consoles), bool)
        return self.step({"action": np.zeros((len(self._consoles), 2), int)})

    def step(self, action: Action) -> TimeStep:
        blue, yellow = np.asarray(action["action"]).T
        joysticks, first = np.stack([blue, UPSIDE_DOWN[yellow]], axis=1), self._over

        def play(games: np.ndarray) -> list:
            return [
                self._consoles[game].step(joysticks[game], first[game]) for game in games.tolist()
            ]

        rows = [row for share in self._threads.map(play, self._shares) for row in share]
        ram, reward, self._over = map(np.array, zip(*rows, strict=True))
        views = np.stack([ram, layout.mirrored(ram)], axis=1).reshape(-1, ram.shape[1])
        no_pictures: Any = None
        emulated = atari.Emulated(no_pictures, views, reward.ravel(), first.repeat(2), no_pictures)
        return TimeStep(
            observation=self._observe(emulated).reshape(len(ram), 2, -1),
            reward=reward.astype(np.float32),
            terminated=self._over,
            truncated=np.zeros_like(first),
            legal=self._legal,
            valid=~first,
            potential=features.potential(views).reshape(-1, 2),
        )

    def render(self) -> np.ndarray:
        return self._consoles[0].ale.getScreenRGB()

    def close(self) -> None:
        self._threads.shutdown()
        self._consoles.clear()
