"""The cartridge's own game for two joysticks, through multi-agent-ale-py.

Each seat sees the single-player game's features and plays as if it were blue and defended the
top. So one network serves both seats and both games.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from games import atari
from games.atari import consoles
from games.contract import Action, Spec, TimeStep
from games.ice_hockey import features
from games.ice_hockey import ram as layout
from games.people.pads import Pad

_MODE = 1  # two players at the regular speed
# The 18 joystick actions with up and down exchanged.
UPSIDE_DOWN = np.array([0, 1, 5, 3, 4, 2, 8, 9, 6, 7, 13, 11, 12, 10, 16, 17, 14, 15])


@dataclasses.dataclass(frozen=True)
class TwoPlayerIceHockey:
    """Under the protocol of `games.atari`. The first seat is blue."""

    sticky_actions: float = 0.0

    def __post_init__(self) -> None:
        consoles.library()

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

    def action_for(self, pad: Pad, seat: int) -> dict[str, int]:
        """A person sees the screen the right way up in either seat."""
        return self.solo.action_for(pad._replace(y=-pad.y) if seat else pad, seat)


class _Pool:
    def __init__(self, seeds: Sequence[int], sticky_actions: float) -> None:
        self._consoles = consoles.Consoles("IceHockey", seeds, sticky_actions, _MODE)
        self.render, self.close = self._consoles.render, self._consoles.close
        self.retire, self._observe = self._consoles.retire, features.Features()
        self._legal = {"action": np.ones((len(seeds), 2, len(UPSIDE_DOWN)), bool)}

    def reset(self) -> TimeStep:
        self._over = np.ones(len(self._legal["action"]), bool)
        return self.step({"action": np.zeros((len(self._over), 2), int)})

    def step(self, action: Action) -> TimeStep:
        blue, yellow = np.asarray(action["action"]).T
        joysticks, first = np.stack([blue, UPSIDE_DOWN[yellow]], axis=1), self._over
        ram, reward, self._over = self._consoles.step(joysticks, first)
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
