"""The package `slimevolleygym` itself, as a game for one player against its baseline."""

import contextlib
import dataclasses
import io
from typing import Any

import gymnasium
import numpy as np

from games.adapters import gymnasium_games
from games.contract import Spec
from games.outside import extras
from games.slime_volley.game import HOLD, SlimeVolley

NAME = "slimevolleygym"


def package() -> Any:
    """On import it changes how NumPy prints, and the old Gym writes a notice. Both are undone."""
    with np.printoptions(), contextlib.redirect_stderr(io.StringIO()):
        return extras.load(NAME, "slime-volley")


class _Held(gymnasium.Env):
    """`SlimeVolley-v0` with each action held. The baseline still acts on every frame."""

    def __init__(self) -> None:
        self._env = package().SlimeVolleyEnv()
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (12,))
        self.action_space = gymnasium.spaces.Discrete(len(self._env.action_table))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._env.game.np_random = self.np_random
        return self._env.reset(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        total = 0.0
        for _ in range(HOLD):
            observation, reward, done, info = self._env.step(self._env.action_table[action])
            total += reward
            if done:
                break
        return observation, total, 0 in (info["ale.lives"], info["ale.otherLives"]), done, {}


class Original(gymnasium_games.GymnasiumGame):
    """It has the spec of our `slime_volley`, so an agent plays both with no translation."""

    @property
    def spec(self) -> Spec:
        return dataclasses.replace(SlimeVolley().spec, players=1)


def make() -> Original:
    return Original(**vars(gymnasium_games.adapt(_Held, NAME)))
