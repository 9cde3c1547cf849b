"""Runs Python environments as a pool, and names the game and the step where one goes wrong."""

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import jax
import numpy as np

from games import conformance
from games.adapters.seats import Seat
from games.contract import Action, GameError, TimeStep

OLD_API = (
    "That is the old Gym API. Now `reset(seed=None, options=None)` returns (observation, info), "
    "and `step` returns (observation, reward, terminated, truncated, info). To use an environment "
    "of the `gym` package as it is, install Shimmy and return "
    "`shimmy.GymV21CompatibilityV0(env=env)`, or `GymV26CompatibilityV0` for Gym 0.26."
)


def reset(env: Any, seed: int | None) -> tuple[Any, Any]:
    """The observation and the info."""
    try:
        result = env.reset(seed=seed)
    except TypeError as error:
        if not any(f"keyword argument '{word}'" in str(error) for word in ("seed", "options")):
            raise
        raise GameError(f"{error}. {OLD_API}") from None
    if not (
        isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], Mapping)
    ):
        raise GameError(f"`reset` returned no info. {OLD_API}")
    return result[0], result[1]


def step(env: Any, action: Any) -> Sequence[Any]:
    """The observation, the reward, terminated, truncated and the info."""
    try:
        result = env.step(action)
    except ValueError as error:  # a wrapper, such as a time limit, unpacks the result before us
        if "(expected 5, got 4)" not in str(error):
            raise
        raise GameError(f"`step` returned 4 values. {OLD_API}") from None
    count = len(result) if isinstance(result, tuple | list) else 1
    if count != 5:
        raise GameError(
            f"`step` returned {count} values. {OLD_API if count == 4 else 'It needs 5.'}"
        )
    return result


def number(reward: Any) -> np.float32:
    """One agent's reward."""
    try:
        return np.asarray(reward, np.float32).reshape(1)[0]
    except (TypeError, ValueError):
        raise GameError(f"A reward is one number, not {reward!r}.") from None


class EnvironmentPool(abc.ABC):
    """Steps Python environments one after another, and restarts each on the step after its end."""

    def __init__(
        self, make_env: Callable[[], Any], name: str, seats: Sequence[Seat], seeds: Sequence[int]
    ) -> None:
        # `make` lets these pass, so that a stored agent can still have the game as it knows it.
        if objections := [each for seat in seats for each in seat.reading.objections]:
            raise GameError(f"{name}: {objections[0]}")
        self._name = name
        self._seeds: Sequence[int | None] = seeds
        self._envs = [make_env() for _ in seeds]
        self._ended, self._ages = np.zeros(len(seeds), bool), [0] * len(seeds)
        if len({id(env) for env in self._envs}) < len(seeds):
            raise GameError("The factory must return a new environment each time it is called.")

    def reset(self) -> TimeStep:
        # Seeding a second time would replay the first episodes.
        seeds, self._seeds = self._seeds, [None] * len(self._seeds)
        return self._stack([self._row(index, None, seed) for index, seed in enumerate(seeds)])

    def step(self, action: Action) -> TimeStep:
        return self.step_only(action, np.ones(len(self._envs), bool))

    def step_only(self, action: Action, moving: np.ndarray) -> TimeStep:
        rows = [*self._rows]
        for index in np.flatnonzero(moving).tolist():
            own = None if self._ended[index] else {head: action[head][index] for head in action}
            rows[index] = self._row(index, own)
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

    def _row(self, index: int, action: Action | None, seed: int | None = None) -> TimeStep:
        """One environment's next step, which starts an episode if there is no action."""
        env = self._envs[index]
        self._ages[index] = 0 if action is None else self._ages[index] + 1
        try:
            if action is None:
                return self._start(env, seed)._replace(valid=np.False_)
            return self._play(env, action)
        except GameError as error:
            raise self._fault(index, str(error)) from error

    def _stack(self, rows: list[TimeStep]) -> TimeStep:
        step = jax.tree.map(lambda *leaves: np.stack(leaves), *rows)
        if fault := conformance.not_finite(step):
            raise self._fault(*fault)
        self._rows, self._ended = rows, step.last
        return step

    def _fault(self, index: int, cause: str) -> GameError:
        return GameError(f"{self._name}, at step {self._ages[index]} of an episode: {cause}")
