"""Imitation: read a batch of demonstrations, and learn from it."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from agents import Agent, Imitation, LearnerState, Network, Objective, Unroll, forward
from agents.networks.network import Memory, Params
from experiments.cluster.devices import Devices
from experiments.data import Demonstrations, load_demonstrations
from experiments.data.demonstrations.stream import Cursor, Stream
from experiments.training.trainer import Metrics, NetworkTrainer, settled
from games import wrappers


class State(NamedTuple):
    """Where a run stands.

    Attributes:
        cursor: The place of each column in the demonstrations.
        memory: The network's, at that place.
        seed: Decides the order of the episodes.
        steps: The demonstrated actions that have been learnt from.
    """

    learner: LearnerState
    cursor: Cursor
    memory: Memory
    seed: int
    steps: int


@dataclasses.dataclass(frozen=True, eq=False)
class Imitate(NetworkTrainer[State]):
    """Trains a network to predict demonstrated actions. The same state gives the same next state.

    The demonstrations read their episodes from the disk as they are needed.

    Attributes:
        demonstrations: From `data.load_demonstrations`, or a folder for it to load.
        batch_size: The number of episodes that are read side by side.
        unroll_length: The steps of each in one `step`.
        previous_action: Whether the network's observation also has its previous action.
    """

    demonstrations: Any
    _: dataclasses.KW_ONLY
    objective: Objective = dataclasses.field(default_factory=Imitation)
    batch_size: int = 64
    unroll_length: int = 8
    previous_action: bool = False

    def __post_init__(self) -> None:
        self._check_positive("batch_size", "unroll_length")
        if not isinstance(self.demonstrations, Demonstrations):
            object.__setattr__(self, "demonstrations", load_demonstrations(self.demonstrations))

    def init(self, key: jax.Array) -> State:
        """A new network, and a new order of the episodes."""
        seed, size = int(jax.random.key_data(key)[-1]), self.batch_size
        learner = self._learner.init(self._first_params(key), size)
        return State(
            learner, self._stream(seed).start(size), self.network.initial_memory(size), seed, 0
        )

    def step(self, state: State) -> tuple[State, Metrics]:
        """One gradient step on the next batch."""
        cursor, unroll = self._stream(state.seed).read(state.cursor, state.memory)
        steps, memory = state.steps + int(unroll.mask.sum()), state.memory
        learner = self._learner.begin(self.devices.replicate(state.learner), 1.0 * state.steps)
        unroll, (rate, logged) = self.devices.split(unroll, 1), self._rate(state.steps)
        if jax.tree.leaves(memory):
            memory = _memory_after(self._learner.network, learner.params, unroll)
        learner, metrics = self._learner.step(learner, unroll, rate)
        state = State(learner, cursor, memory, state.seed, steps)
        return state, settled({"steps": steps} | self.results(state) | metrics | logged)

    def agent(self, state: State) -> Agent:
        """The live network."""
        spec, params = self.demonstrations.spec, self.devices.local(state.learner.params)
        spec = wrappers.spec_with_previous(spec) if self.previous_action else spec
        return Agent.of(spec, self.network, params, race=self._race)

    def results(self, state: State) -> Metrics:
        return {"updates": settled(state.learner.updates)}

    def measure(self, state: State) -> Metrics:
        """The cross-entropy and each head's accuracy, over all the held-out episodes."""
        if not self.demonstrations.held_out:
            return {}
        stream, size, batches = self._reader([*self.demonstrations.held_out]), self.batch_size, []
        cursor, memory = stream.start(size), self.network.initial_memory(size)
        bounds = self.demonstrations.spec.bounds
        while not stream.finished(cursor):
            cursor, unroll = stream.read(cursor, memory)
            figures, memory = _accuracy(self._learner.network, state.learner.params, unroll)
            counts = {
                f"accuracy_{h}": (unroll.mask.T & ((a >= 0) | (h in bounds)).T).sum()
                for h, a in unroll.action.items()
            }
            batches.append((settled(figures), counts | {"loss": unroll.mask.sum()}))
        values, weights = jax.tree.map(lambda *each: np.array(each), *batches)
        return {
            f"held_out_{name}": np.average(values[name], weights=weights[name])
            for name in values
            if weights[name].any()
        }

    @functools.cached_property
    def devices(self) -> Devices:
        return Devices(self.batch_size, "batch_size")

    @functools.cached_property
    def _stream(self) -> Callable[[int], Stream]:
        """By seed. A stream keeps the episodes that it is reading."""
        return functools.lru_cache(1)(
            functools.partial(self._reader, [*self.demonstrations.training])
        )

    def _reader(self, paths: list[Path], seed: int | None = None) -> Stream:
        spec, length = self.demonstrations.spec, self.unroll_length
        return Stream(paths, spec, length=length, previous_action=self.previous_action, seed=seed)


@functools.partial(jax.jit, static_argnums=0)
def _accuracy(network: Network, params: Params, unroll: Unroll) -> tuple[Metrics, Memory]:
    loss, metrics = Imitation()(forward(network, params, unroll)[0], unroll, None)
    return metrics | {"loss": loss}, _memory_after(network, params, unroll)


@functools.partial(jax.jit, static_argnums=0)
def _memory_after(network: Network, params: Params, unroll: Unroll) -> Memory:
    """Before the unroll's last step, on which the next one starts."""
    return forward(network, params, unroll, last_step=False)[1]
