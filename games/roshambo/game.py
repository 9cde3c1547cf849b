"""A thousand throws of rock, paper, scissors."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from games.adapters.open_spiel_reading import pyspiel
from games.contract import Action, Spec, TimeStep
from games.roshambo import patterns
from games.roshambo.patterns import PAYOFF, Patterns


@dataclasses.dataclass(frozen=True)
class RoShamBo:
    """A throw pays +1, 0 or −1. A player sees `throws`, the last of both, and `patterns`."""

    throws: int = 1000

    action_names = ("rock", "paper", "scissors")

    @functools.cached_property
    def spec(self) -> Spec:
        features = jax.eval_shape(lambda: patterns.features(patterns.empty(self.throws))[0])
        return Spec(
            observation={"patterns": features, "throws": jax.ShapeDtypeStruct((2, 3), jnp.float32)},
            actions={"action": 3},
            players=2,
            steps_per_second=2.0,
            stakes=float(self.throws),
        )

    def init(self, key: jax.Array) -> tuple[Patterns, TimeStep]:
        state = patterns.empty(self.throws)
        return state, TimeStep.of(self.spec, _observe(state))

    def step(self, state: Patterns, action: Action, key: jax.Array) -> tuple[Patterns, TimeStep]:
        state = patterns.after(state, throw := action["action"])
        reward, over = jnp.asarray(PAYOFF)[throw, throw[::-1]], state.played == self.throws
        return state, TimeStep.of(self.spec, _observe(state), reward, terminated=over)

    @functools.cached_property
    def twin(self) -> "_Twin":
        name = f"repeated_game(stage_game=matrix_rps(),num_repetitions={self.throws})"
        return _Twin(pyspiel().load_game(name))


@dataclasses.dataclass(frozen=True)
class _Twin:
    spiel: Any

    def player(self, seat: int) -> int:
        return seat

    def move(self, state: Any, action: int) -> int:
        return action

    def spiel_state(self, position: Patterns, moves: Sequence[int]) -> Any:
        state = self.spiel.new_initial_state()
        for throw in np.asarray(position.throws).T[: position.played][::-1].tolist():
            state.apply_actions(throw)
        return state


def _observe(state: Patterns) -> dict[str, jax.Array]:
    last = jax.nn.one_hot(state.throws[:, 0], 3)
    return {"patterns": patterns.features(state), "throws": jnp.stack([last, last[::-1]])}
