"""Distillation: a teacher plays itself, and one network learns to play as it does."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import numpy as np

from agents import Agent, Distillation, LearnerState, Objective
from agents.acting import Seating
from agents.keys import split_in_three
from agents.learner import minibatches
from agents.turn_taking import is_memoryless
from experiments.cluster.devices import Devices
from experiments.errors import UserError
from experiments.evaluation.jax_players import Members
from experiments.training.actors import Actors, Request
from experiments.training.game_trainer import GameTrainer
from experiments.training.trainer import Metrics, settled
from league.matchmaking import generator


class State(NamedTuple):
    """The actor's players are places among the teacher's members."""

    learner: LearnerState
    actor: Any
    key: jax.Array
    steps: int


@dataclasses.dataclass(frozen=True, eq=False)
class Distil(GameTrainer[State]):
    """Turns a population, or a network for each seat, into one network without a memory.

    Attributes:
        teacher: An agent of this game. Its network may differ from the student's.
        num_envs: The number of games in play at once.
        unroll_length: The steps of each game between two rounds of learning.
        minibatches: The gradient steps on each unroll.
        pairings: So many draws of the teacher's members share the episodes that start in an
            unroll.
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
        self._check_game(2 * self.num_envs)
        if self.replay_ratio or self.augment:
            raise UserError("Distil learns from fresh play as it is: no replay_ratio, no augment.")
        if self.teacher.epsilon is not None:
            raise UserError("The teacher must have a policy, and this one is ε-greedy.")

    def init(self, key: jax.Array) -> State:
        self.close()
        key, params_key, games_key = split_in_three(key)
        learner = self._learner.init(self._first_params(params_key), 2 * self.num_envs)
        return State(learner, self._actors.start(games_key, seated=True), key, 0)

    def step(self, state: State) -> tuple[State, Metrics]:
        """One unroll, from which the student learns in both seats."""
        key, draw_key, order_key = split_in_three(state.key)
        rng, chances = generator(draw_key), self._members.chances[0]
        drawn = [rng.choice(len(own), self.pairings, p=own / own.sum()) for own in chances]
        picks = rng.integers(self.pairings, size=(self.unroll_length, self.num_envs))
        upcoming = np.stack(drawn, axis=1, dtype=np.int32)[picks]
        seating = Seating(np.arange(chances.shape[1], dtype=np.int32), upcoming)
        request = Request(self._members.params, seating=seating)
        actor, unroll, record, _ = self._actors.play(state.actor, request)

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
        learner = self._learner.begin(self.devices.replicate(state.learner), 1.0 * state.steps)
        learner, metrics = self._learner.learn(learner, unroll, order, rate)
        state = State(learner, actor, key, state.steps + settled(record.steps.valid.sum()))
        return state, settled({"steps": state.steps} | metrics | logged)

    def agent(self, state: State) -> Agent:
        return Agent.of(self.game.spec, self.network, self.devices.local(state.learner.params))

    def results(self, state: State) -> Metrics:
        return {"updates": int(state.learner.updates)}

    @functools.cached_property
    def devices(self) -> Devices:
        return Devices(self.num_envs, "num_envs")

    @functools.cached_property
    def _members(self) -> Members:
        members = Members.of(self.teacher)
        params = self.devices.replicate(jax.device_put(members.params))
        return dataclasses.replace(members, params=params, chances=np.float64(members.chances))

    @functools.cached_property
    def _actors(self) -> Actors:
        return self._make_actors(self.num_envs, self.unroll_length, network=self.teacher.network)
