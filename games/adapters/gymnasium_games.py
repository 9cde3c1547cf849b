"""Any Gymnasium environment as a game."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import jax
import numpy as np

from games.adapters import environment_pool, observations
from games.adapters.entries import Options
from games.adapters.seats import Seat
from games.contract import Action, GameError, Spec, TimeStep
from games.errors import naming


@dataclasses.dataclass(frozen=True, eq=False)
class GymnasiumGame:
    """Runs copies of an environment in this process."""

    make_env: Callable[[], gymnasium.Env]
    name: str
    seat: Seat
    steps_per_second: float

    is_unscaled = True

    @functools.cached_property
    def spec(self) -> Spec:
        return Spec(
            observation=self.seat.reading.shapes,
            actions=self.seat.code.heads,
            bounds=self.seat.code.bounds,
            steps_per_second=self.steps_per_second,
        )

    def read_by(self, read: observations.Reader) -> "GymnasiumGame":
        return dataclasses.replace(self, seat=self.seat.read_by(read))

    def notes(self) -> list[str]:
        return self.seat.notes()

    def open(self, seeds: Sequence[int]) -> "GymnasiumPool":
        return GymnasiumPool(self.make_env, self.name, self.seat, seeds)


def adapt(make_env: Callable[[], gymnasium.Env], name: str, bins: int = 0) -> GymnasiumGame:
    """The game of the environments that `make_env` returns. Messages call it `name`."""
    with contextlib.closing(make_env()) as env, naming(name):
        seat = Seat.of(env.observation_space, env.action_space, bins)
        return GymnasiumGame(make_env, name, seat, float(env.metadata.get("render_fps") or 15))


def names() -> list[str]:
    """The environments that are registered."""
    return list(gymnasium.registry)


def registered(name: str, options: Options) -> GymnasiumGame:
    """A registered environment, able to render if it knows how."""
    try:
        with contextlib.closing(gymnasium.make(name)) as env:
            draws = "rgb_array" in env.metadata.get("render_modes", ())
    except (gymnasium.error.Error, ImportError) as error:
        raise GameError(f"Gymnasium cannot make {name}: {error}") from error
    render: dict[str, Any] = {"render_mode": "rgb_array"} if draws else {}
    return adapt(lambda: gymnasium.make(name, **render), name, options.bins)


class GymnasiumPool(environment_pool.EnvironmentPool):
    def __init__(
        self, make_env: Callable[[], gymnasium.Env], name: str, seat: Seat, seeds: Sequence[int]
    ) -> None:
        super().__init__(make_env, name, [seat], seeds)
        self._seat = seat
        self._masking = {id(env) for env in self._envs if env.has_wrapper_attr("action_masks")}

    def _start(self, env: gymnasium.Env, seed: int | None) -> TimeStep:
        observation, info = environment_pool.reset(env, seed)
        return self._time_step(env, observation, 0.0, False, False, info)

    def _play(self, env: gymnasium.Env, action: Action) -> TimeStep:
        choice = {head: x[0] if x.ndim > 1 else int(x[0]) for head, x in action.items()}
        return self._time_step(env, *environment_pool.step(env, self._seat.code.decode(choice)))

    def _time_step(
        self,
        env: gymnasium.Env,
        observation: Any,
        reward: Any,
        terminated: bool,
        truncated: bool,
        info: dict[str, Any],
    ) -> TimeStep:
        seen = self._seat.observe(observation)
        # SB3 never asks a finished game for its mask, so environments do not expect it.
        asks = id(env) in self._masking and not terminated
        asked = env.get_wrapper_attr("action_masks") if asks else None
        legal = self._seat.legal(observation, info, asked() if callable(asked) else asked)
        if not (terminated or truncated):
            legal = self._seat.playable(legal)
        seen, legal = jax.tree.map(lambda x: x[None], (seen, legal))
        return TimeStep(
            observation=seen,
            reward=environment_pool.number(reward)[None],
            terminated=np.bool_(terminated),
            truncated=np.bool_(truncated and not terminated),
            legal=legal,
            valid=np.True_,
            potential=np.zeros(1, np.float32),
        )
