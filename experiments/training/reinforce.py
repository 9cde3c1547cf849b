"""Reinforcement learning for one network: act, replay, learn."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from agents import Agent, LearnerState, Unroll, replay
from agents.keys import split_in_three
from agents.learner import is_traced, minibatches
from agents.networks.network import Params
from experiments.cluster.devices import Devices
from experiments.errors import UserError
from experiments.evaluation.scores import Scoreboard
from experiments.training.actors import Actors, Played, Request
from experiments.training.game_trainer import GameTrainer
from experiments.training.trainer import UNTIL, Metrics, Schedule, settled
from games import JaxGame
from games.contract import Array

_SPAN = 2**30
"""A compiled call counts steps in 32 bits, from the latest multiple of this."""


class State(NamedTuple):
    """Where a run stands.

    Attributes:
        stale_params: Those that play next if acting is not synchronous, and else None.
        actor: The games in progress. Emulators keep their own state, and this is then a key.
        steps: Agent steps so far. Under `jit` they have 32 bits.
    """

    learner: LearnerState
    stale_params: Params | None
    actor: Any
    replay: replay.Replay | None
    scores: Scoreboard
    key: jax.Array
    steps: Any


@dataclasses.dataclass(frozen=True, eq=False)
class Reinforce(GameTrainer[State]):
    """Trains one network in every seat of a game.

    On a JAX game `init` and `step` are pure, and work under `jit`, `scan` and `vmap`. On a host
    game the trainer owns the emulators until `close`, and `step` is pure in everything else.

    Attributes:
        num_envs: The number of games in play at once.
        unroll_length: The steps of each game in one `step`.
        epochs: The passes over each batch.
        minibatches: The gradient steps in each pass. By default it is 4, if that divides.
        synchronous: If false, play is one step old, so that `run` can act while it learns.
        actors: The number of threads that share a host game's emulators.
        epsilon: If given, acting is ε-greedy on this schedule, as Q-learning needs.
        restart_optimiser_at: The agent step at which the optimiser forgets its state, if any.
    """

    _: dataclasses.KW_ONLY
    num_envs: int = 16
    unroll_length: int = 16
    epochs: int = 1
    minibatches: int | None = None
    synchronous: bool = True
    actors: int = 2
    epsilon: Schedule | None = None
    restart_optimiser_at: int = 0

    def __post_init__(self) -> None:
        self._check_positive("num_envs", "unroll_length", "epochs", "actors")
        if self.minibatches is not None and (
            self.minibatches < 1 or self._batch % self.minibatches
        ):
            raise UserError(
                f"minibatches={self.minibatches} must divide the batch's {self._batch} unrolls "
                "(num_envs × players × (1 + replay_ratio))."
            )
        self._check_game(self._players)

    def init(self, key: jax.Array) -> State:
        """A new network, and new games."""
        self.close()
        key, params_key, games_key = split_in_three(key)
        params, spec = self._first_params(params_key), self.game.spec
        return State(
            learner=self._learner.init(params, self._players),
            stale_params=None if self.synchronous else params,
            actor=self._actors.start(games_key),
            replay=self._new_replay(),
            scores=Scoreboard.empty(self.num_envs, spec),
            key=key,
            steps=0,
        )

    def step(self, state: State) -> tuple[State, Metrics]:
        """Plays an unroll and learns from it. The scores are NaN until an episode has ended."""
        if is_traced(state) or not self._compiles:
            return self._step(self.placed(state))
        return self._several(self.placed(self._with_own_replay(state)), 0)

    def agent(self, state: State) -> Agent:
        """The live network. If it is ε-greedy, it has the ε at which the schedule ends."""
        epsilon = self.epsilon and round(float(self.epsilon(1e18)), 6)
        params = self.devices.local(state.learner.params)
        return Agent.of(self.game.spec, self.network, params, epsilon=epsilon, race=self._race)

    def iterate(self, state: State) -> Iterator[tuple[State, Metrics]]:
        """Steps are joined in one call, or else stale play runs beside the learning."""
        state, playing = self._with_own_replay(state), None
        while self._compiles:
            state, metrics = self._several(self.placed(state), UNTIL.get())
            yield state, metrics
        while True:
            state = self.placed(state)
            played = playing() if playing else self._actors.play(state.actor, self._request(state))
            after = self.placed(self._record(state, played))
            if not self.synchronous:
                playing = self._actors.launch(after.actor, self._request(after))
            state, metrics = self._learn(state, after, played.unroll, self._batch_in_place)
            yield state, metrics

    def results(self, state: State) -> Metrics:
        scores, updates = settled((state.scores, state.learner.updates))
        return scores.figures(self.game.spec) | {"updates": updates}

    def placed(self, state: State, axes: int = 0) -> State:
        """The state on the devices, if it has so many leading `axes` over seeds."""
        split, spans = self.devices.split, isinstance(self.game, JaxGame)
        if spans:  # or the second step would find these elsewhere, and be compiled anew
            state = state._replace(scores=split(state.scores, None), key=split(state.key, None))
        return state._replace(
            learner=split(state.learner, None),
            stale_params=split(state.stale_params, None),
            actor=split(state.actor, axes) if spans else state.actor,
            replay=split(state.replay, axes + 1),
        )

    @functools.cached_property
    def devices(self) -> Devices:
        return Devices(self.num_envs, "num_envs")

    @functools.cached_property
    def _actors(self) -> Actors:
        return self._make_actors(self.num_envs, self.unroll_length, threads=self.actors)

    @property
    def _players(self) -> int:
        return self.num_envs * self.game.spec.players

    @property
    def _batch(self) -> int:
        return self._players * (1 + self.replay_ratio)

    def _step(self, state: State, base: Array = 0) -> tuple[State, Metrics]:
        """The state's steps count from `base` on."""
        played = self._actors.play(state.actor, self._request(state, base))
        after = self._record(state, played)
        return self._learn(state, after, played.unroll, self._batch_from, base)

    def _several(self, state: State, until: int) -> tuple[State, Metrics]:
        """One step, and more up to so many agent steps. It uses up the replay buffer."""
        base = int(state.steps) // _SPAN * _SPAN
        bare = state._replace(replay=None, steps=np.int32(int(state.steps) - base))
        wanted = np.int32(np.clip(until - base, 0, _SPAN))
        state, metrics = self._program(bare, state.replay, np.float32(base), wanted)
        metrics = settled(metrics)
        metrics["steps"] += base
        return state._replace(steps=metrics["steps"]), metrics

    @functools.cached_property
    def _program(self) -> Callable[..., tuple[State, Metrics]]:
        step = jax.jit(self._step)

        def several(state: State, buffer: Any, base: Array, wanted: Array) -> tuple[State, Metrics]:
            def one(now: Any) -> tuple[State, Metrics, Array]:
                state, metrics = step(now[0], base)
                return state, metrics, (state.steps < wanted) & jnp.isfinite(metrics["loss"])

            state = state._replace(replay=buffer)
            blank = optax.tree.zeros_like(jax.eval_shape(step, state, base)[1])
            return jax.lax.while_loop(lambda now: now[2], one, (state, blank, jnp.bool(True)))[:2]

        return jax.jit(several, donate_argnums=1)

    @functools.cached_property
    def _batch_in_place(self) -> Callable[..., Any]:
        changes = self.replay_ratio or self.augment
        return jax.jit(self._batch_from, donate_argnums=0) if changes else self._batch_from

    def _schedules(self, steps: Any) -> Any:
        return self._rate(steps), self._epsilon(steps)

    def _epsilon(self, steps: Any) -> Any:
        return self.epsilon and settled(self.epsilon(1.0 * steps))

    def _request(self, state: State, base: Array = 0) -> Request:
        params = state.learner.params if self.synchronous else state.stale_params
        return Request(params, self._epsilon(base + state.steps))

    def _record(self, state: State, played: Played) -> State:
        scores, taken = _scored(state.scores, played.record)
        return state._replace(
            stale_params=None if self.synchronous else state.learner.params,
            actor=played.actor,
            scores=scores,
            steps=settled(state.steps) + settled(taken) + played.repeats,
        )

    def _learn(
        self, before: State, state: State, fresh: Unroll, batch_from: Callable, base: Array = 0
    ) -> tuple[State, Metrics]:
        key, replay_key, order_key = split_in_three(state.key)
        buffer, batch = batch_from(state.replay, fresh, replay_key)
        size = self._batch // (self.minibatches or math.gcd(self._batch, 4))
        order = minibatches(order_key, np.ones(self._batch, bool), size, self.epochs)
        rate, logged = self._rate(steps := base + before.steps)
        learner = self._learner.begin(state.learner, 1.0 * steps)
        learner, metrics = self._learner.learn(learner, batch, order, rate)
        if point := self.restart_optimiser_at:
            due = (steps < float(point)) & (base + state.steps >= float(point))
            new = self._learner.restart(learner, learner.params).optimiser
            learner = learner._replace(optimiser=_choose(due, new, learner.optimiser))
        state = state._replace(learner=learner, replay=buffer, key=key)
        metrics |= logged | {"reward_per_step": _mean(fresh.steps.reward)}
        return state, settled({"steps": state.steps} | self.results(state) | metrics)


_scored = jax.jit(lambda scores, record: (scores.record(record), record.steps.valid.sum()))
_mean = jax.jit(lambda reward: reward[1:].mean())
_choose = jax.jit(optax.tree.where)
