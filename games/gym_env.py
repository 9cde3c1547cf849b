"""Any game for one as a Gymnasium environment, for other libraries' learners."""

from typing import Any, ClassVar

import gymnasium
import jax
import numpy as np
from gymnasium import spaces

from games.contract import Action, Game, GameError, Pool, Spec, TimeStep
from games.pools import open_pool

__all__ = ["GymEnv"]


class GymEnv(gymnasium.Env):
    """One head is a `Discrete` action, and several are a `MultiDiscrete`, in the spec's order.

    A team, or a game with continuous actions, has a `Dict` of its heads, or else its only head.
    """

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
        self._heads = {head: _head(game.spec, head) for head in game.spec.actions}
        first, *rest = self._heads.values()
        if rest and not (game.spec.agents or game.spec.bounds):
            self.action_space = spaces.MultiDiscrete([*game.spec.actions.values()])
        else:
            self.action_space = spaces.Dict(self._heads) if rest else first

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
        step = self._pool.step(self._by_head(action))
        observation, info = self._seen(step)
        self._playing = not step.last[0]
        return observation, step.reward.item(), step.terminated.item(), step.truncated.item(), info

    def render(self) -> Any:
        return self._pool.render() if self._pool and self.render_mode else None

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool = None

    def _by_head(self, action: Any) -> Action:
        parts = action if isinstance(action, dict) else dict.fromkeys(self._heads, action)
        if isinstance(self.action_space, spaces.MultiDiscrete) and np.shape(action) == (
            len(parts),
        ):
            parts = dict(zip(parts, action, strict=True)) if len(parts) > 1 else parts
        blank, spec = self._game.spec.blank_action(1, 1), self._game.spec
        for head, space in self._heads.items():
            part = np.asarray(parts.get(head), np.float32 if head in spec.bounds else None)
            if not space.contains(part):
                raise GameError(f"The action {action} is not in {self.action_space}.")
            blank[head][:] = part
        return blank

    def _seen(self, step: TimeStep) -> tuple[Any, dict[str, Any]]:
        first, *rest = step.legal.values()
        info = (
            {} if rest or self._game.spec.bounds else {"action_mask": first[0, 0].astype(np.int8)}
        )
        info["potential"] = step.potential.item()
        return jax.tree.map(lambda x: np.array(x[0, 0]), step.observation), info


def _head(spec: Spec, head: str) -> spaces.Space:
    shape, size = spec.blank_action()[head].shape, spec.actions[head]
    if head in spec.bounds:
        low, high = (np.broadcast_to(end, shape) for end in spec.limits(head))
        return spaces.Box(low, high)
    return spaces.MultiDiscrete(np.full(shape, size)) if shape else spaces.Discrete(size)


def _space(shapes: Any) -> spaces.Space:
    if isinstance(shapes, dict):
        return spaces.Dict({name: _space(part) for name, part in shapes.items()})
    dtype: Any = np.dtype(shapes.dtype)
    if dtype.kind == "b":
        return spaces.Box(0, 1, shapes.shape, dtype)
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    return spaces.Box(limits.min, limits.max, shapes.shape, dtype)
