"""Any Gymnasium environment as a game."""

import abc
import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import jax
import numpy as np

from games import gym_spaces
from games.contract import Action, GameError, Spec, TimeStep


class Gym:
    """Runs copies of an environment in this process.

    `info["action_mask"]` gives the legal actions of a `Discrete` space.
    """

    def __init__(
        self,
        make_env: Callable[[], gymnasium.Env],
        observe: Callable[[Any, Any], Any] = gym_spaces.observe,
        action_code: Callable[[Any], gym_spaces.ActionCode] = gym_spaces.action_code,
    ) -> None:
        self.make_env, self.observe = make_env, observe
        with contextlib.closing(make_env()) as env:
            self.code = action_code(env.action_space)
            example = observe(env.observation_space, env.observation_space.sample())
            self.spec = Spec(
                observation=jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), example),
                actions=self.code.heads,
                steps_per_second=float(env.metadata.get("render_fps") or 15),
            )

    def open(self, seeds: Sequence[int]) -> "_GymPool":
        return _GymPool(self, seeds)


def names() -> list[str]:
    """The environments that are registered."""
    return list(gymnasium.registry)


def registered(name: str) -> Gym:
    """A registered environment, able to render if it knows how."""
    try:
        with contextlib.closing(gymnasium.make(name)) as env:
            draws = "rgb_array" in env.metadata.get("render_modes", ())
    except (gymnasium.error.Error, ImportError) as error:
        raise GameError(f"Gymnasium cannot make {name}: {error}") from error
    options: dict[str, Any] = {"render_mode": "rgb_array"} if draws else {}
    return Gym(lambda: gymnasium.make(name, **options))


class EnvironmentPool(abc.ABC):
    """Steps Python environments one after another, and restarts each on the step after its end."""

    def __init__(self, make_env: Callable[[], Any], seeds: Sequence[int]) -> None:
        self._seeds: Sequence[int | None] = seeds
        self._envs = [make_env() for _ in seeds]
        self._ended = np.zeros(len(seeds), bool)
        if len({id(env) for env in self._envs}) < len(seeds):
            raise GameError("The factory must return a new environment each time it is called.")

    def reset(self) -> TimeStep:
        # Seeding a second time would replay the first episodes.
        seeds, self._seeds = self._seeds, [None] * len(self._seeds)
        return self._stack(list(map(self._start, self._envs, seeds)))

    def step(self, action: Action) -> TimeStep:
        rows = []
        for index, env in enumerate(self._envs):
            own = {head: action[head][index] for head in action}
            rows.append(self._start(env, None) if self._ended[index] else self._play(env, own))
        return self._stack(rows)

    def render(self) -> np.ndarray | None:
        if getattr(self._envs[0], "render_mode", None) != "rgb_array":
            return None
        try:
            return np.asarray(self._envs[0].render())
        except gymnasium.error.DependencyNotInstalled:
            return None

    def close(self) -> None:
        for env in self._envs:
            env.close()

    @abc.abstractmethod
    def _start(self, env: Any, seed: int | None) -> TimeStep: ...

    @abc.abstractmethod
    def _play(self, env: Any, action: Action) -> TimeStep: ...

    def _stack(self, rows: list[TimeStep]) -> TimeStep:
        step = jax.tree.map(lambda *leaves: np.stack(leaves), *rows)
        self._ended = step.last
        return step


class _GymPool(EnvironmentPool):
    def __init__(self, game: Gym, seeds: Sequence[int]) -> None:
        super().__init__(game.make_env, seeds)
        self._code, self._observe = game.code, game.observe

    def _start(self, env: gymnasium.Env, seed: int | None) -> TimeStep:
        observation, info = env.reset(seed=seed)
        return self._row(env, observation, 0.0, False, False, info)._replace(valid=np.False_)

    def _play(self, env: gymnasium.Env, action: Action) -> TimeStep:
        choice = {head: int(action[head][0]) for head in action}
        return self._row(env, *env.step(self._code.decode(choice)))

    def _row(
        self,
        env: gymnasium.Env,
        observation: Any,
        reward: Any,
        terminated: bool,
        truncated: bool,
        info: dict[str, Any],
    ) -> TimeStep:
        legal = {head: np.ones((1, size), bool) for head, size in self._code.heads.items()}
        if "action_mask" in info and isinstance(env.action_space, gymnasium.spaces.Discrete):
            legal["action"] = np.array(info["action_mask"], bool)[None]
        seen = self._observe(env.observation_space, observation)
        return TimeStep(
            observation=jax.tree.map(lambda x: x[None], seen),
            reward=np.array(reward, np.float32).reshape(1),
            terminated=np.bool_(terminated),
            truncated=np.bool_(truncated and not terminated),
            legal=legal,
            valid=np.True_,
            potential=np.zeros(1, np.float32),
        )
