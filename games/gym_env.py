"""Any game for one as a Gymnasium environment, for other libraries' learners."""

from typing import Any, ClassVar

import gymnasium
import jax
import numpy as np
from gymnasium import spaces

from games.contract import Game, GameError, Pool, TimeStep
from games.pools import open_pool

__all__ = ["GymEnv"]


class GymEnv(gymnasium.Env):
    """One head is a `Discrete` action, and several are a `MultiDiscrete`, in the spec's order."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"]}  # type: ignore[misc]

    def __init__(self, game: Game, render_mode: str | None = None) -> None:
        if game.spec.players > 1:
            raise GameError("A Gymnasium environment has one player, and this game has two.")
        if render_mode not in (None, "rgb_array"):
            raise GameError(f"render_mode is None or 'rgb_array', not {render_mode!r}.")
        self._game, self.render_mode = game, render_mode
        self._pool: Pool | None = None
        self._playing = False
        self.metadata = self.metadata | {"render_fps": game.spec.steps_per_second}  # type: ignore[misc]
        self.observation_space = _space(game.spec.observation)
        first, *rest = game.spec.actions.values()
        self.action_space = spaces.MultiDiscrete([first, *rest]) if rest else spaces.Discrete(first)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None or not self._pool:
            self.close()
            self._pool = open_pool(self._game, 1, int(self.np_random.integers(2**63)))
        self._playing = True
        return self._seen(self._pool.reset())

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._pool or not self._playing:
            raise gymnasium.error.ResetNeeded(
                "Call reset before the first step and after the last."
            )
        if not self.action_space.contains(action := np.asarray(action)):
            raise GameError(f"The action {action} is not in {self.action_space}.")
        choices = action.astype(np.int32).reshape(-1, 1, 1)
        step = self._pool.step(dict(zip(self._game.spec.actions, choices, strict=True)))
        observation, info = self._seen(step)
        self._playing = not step.last[0]
        return observation, step.reward.item(), step.terminated.item(), step.truncated.item(), info

    def render(self) -> Any:
        return self._pool.render() if self._pool and self.render_mode else None

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool = None

    def _seen(self, step: TimeStep) -> tuple[Any, dict[str, Any]]:
        first, *rest = step.legal.values()
        info = {} if rest else {"action_mask": first[0, 0].astype(np.int8)}
        info["potential"] = step.potential.item()
        return jax.tree.map(lambda x: np.array(x[0, 0]), step.observation), info


def _space(shapes: Any) -> spaces.Space:
    if isinstance(shapes, dict):
        return spaces.Dict({name: _space(part) for name, part in shapes.items()})
    dtype: Any = np.dtype(shapes.dtype)
    if dtype.kind == "b":
        return spaces.Box(0, 1, shapes.shape, dtype)
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    return spaces.Box(limits.min, limits.max, shapes.shape, dtype)
