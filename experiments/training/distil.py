"""Distillation: a teacher plays itself, and one network learns to play as it does."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import numpy as np

from agents import Agent, Distillation, LearnerState, Objective
from agents.keys import split_in_three
from agents.learner import minibatches
from agents.networks.network import Params
from agents.turn_taking import is_memoryless
from experiments.cluster.devices import Devices
from experiments.errors import UserError
from experiments.evaluation.matches import MAX_EPISODE_STEPS
from experiments.training.actors import Actors, Request
from experiments.training.game_trainer import GameTrainer
from experiments.training.pairings import Pairings, on_host
from experiments.training.trainer import Metrics
from league.matchmaking import generator


class State(NamedTuple):
    """`pairings` holds each seat's place among the teacher's members."""

    learner: LearnerState
    pairings: Pairings
    actor: Any
    key: jax.Array
    steps: int


@dataclasses.dataclass(frozen=True, eq=False)
class Distil(GameTrainer[State]):
    """Turns a population, or a network for each seat, into one network without a memory.

    Attributes:
        teacher: An agent of this game. Its network may differ from the student's.
        num_envs: The number of games in play at once, a multiple of `pairings`.
        unroll_length: The steps of each game between two rounds of learning.
        minibatches: The gradient steps on each unroll.
        pairings: So many draws of the teacher's members share the games. Each draw lasts until
            all its games have finished an episode.
    """

    _: dataclasses.KW_ONLY
    teacher: Agent
    objective: Objective = dataclasses.field(default_factory=Distillation)
    num_envs: int = 1024
    unroll_length: int = 32
    minibatches: int = 8
    pairings: int = 32

    def __post_init__(self) -> None:
        self._check_positive("num_envs", "unroll_length", "minibatches", "pairings")
        if self.game.spec.players != 2:
            raise UserError(f"Distillation needs a game for two, and {self.name} is none.")
        if not is_memoryless(self.network) or self.network.sees_opponent:
            raise UserError("The student can have no LSTM, and no critic that sees the opponent.")
        if self.teacher.epsilon is not None:
            raise UserError("The teacher must have a policy, and this one is ε-greedy.")
        if self.num_envs % self.pairings:
            raise UserError(f"pairings={self.pairings} must divide num_envs={self.num_envs}.")

    def init(self, key: jax.Array) -> State:
        self.close()
        key, params_key, games_key = split_in_three(key)
        learner = self._learner.init(self._first_params(params_key), 2 * self.num_envs)
        idle = Pairings.idle(self.game, self.pairings, self.num_envs)
        return State(learner, idle, self._actors.start(games_key), key, 0)

    def step(self, state: State) -> tuple[State, Metrics]:
        """One unroll, from which the student learns in both seats."""
        key, draw_key, order_key = split_in_three(state.key)
        rng, free = generator(draw_key), state.pairings.over
        drawn = [
            rng.choice(len(params), free.sum(), p=chances) for params, chances in self._members
        ]
        pairings = state.pairings.seat(np.flatnonzero(free), np.stack(drawn, axis=1), owed=1)
        seated = [[self._members[s][0][n] for s, n in enumerate(pair)] for pair in pairings.players]
        actor, unroll, record, _ = self._actors.play(state.actor, Request(seated, None, free))
        steps, moved = on_host(record)

        seen = unroll.steps.observation
        unroll = unroll._replace(
            steps=unroll.steps._replace(
                observation=seen[0] if self.teacher.network.sees_opponent else seen
            ),
            memory=self.network.initial_memory(1),
        )
        columns = np.ones(2 * self.num_envs, bool)
        order = minibatches(order_key, columns, max(len(columns) // self.minibatches, 1), 1)
        rate, logged = self._rate(state.steps)
        learner, metrics = self._learner.learn(
            self.devices.replicate(state.learner), unroll, order, rate
        )
        pairings = pairings.follow(steps, self.game, MAX_EPISODE_STEPS)[0]
        state = State(learner, pairings, actor, key, state.steps + int(moved[1:].sum()) // 2)
        return state, {"steps": state.steps} | metrics | logged

    def agent(self, state: State) -> Agent:
        return Agent.of(self.game.spec, self.network, self.devices.local(state.learner.params))

    def results(self, state: State) -> Metrics:
        return {"updates": int(state.learner.updates)}

    def close(self) -> None:
        self._actors.close()

    @functools.cached_property
    def devices(self) -> Devices:
        return Devices(self.num_envs, "num_envs")

    @functools.cached_property
    def _members(self) -> list[tuple[tuple[Params, ...], tuple[float, ...]]]:
        """The parameters that may take each seat, and their chances."""
        seats = (zip(*self.teacher.members(seat), strict=True) for seat in (0, 1))
        return [(jax.device_put(params), chances) for params, chances in seats]

    @functools.cached_property
    def _actors(self) -> Actors:
        options = {"network": self.teacher.network, "pairings": self.pairings}
        return self._make_actors(self.num_envs, self.unroll_length, **options)
