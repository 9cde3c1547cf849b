"""Imitation: read a batch of demonstrations, and learn from it."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from agents import Agent, Imitation, LearnerState, Objective, symmetry
from agents.networks.network import Memory
from agents.turn_taking import is_memoryless
from experiments.cluster.devices import Devices
from experiments.data import Demonstrations, load_demonstrations
from experiments.data.demonstrations.store import Place
from experiments.data.demonstrations.stream import Cursor, Stream
from experiments.errors import UserError
from experiments.evaluation import prediction
from experiments.training.trainer import Metrics, NetworkTrainer, settled
from games import wrappers
from games.capabilities import Symmetries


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
        symmetries: If given, each column of a batch is learnt under a random one. The board as it
            was recorded is twice as likely as any other, so that conventions such as the side on
            which to open are learnt too.
    """

    demonstrations: Any
    _: dataclasses.KW_ONLY
    objective: Objective = dataclasses.field(default_factory=Imitation)
    batch_size: int = 64
    unroll_length: int = 8
    previous_action: bool = False
    symmetries: Symmetries | None = None

    def __post_init__(self) -> None:
        self._check_positive("batch_size", "unroll_length")
        if not isinstance(self.demonstrations, Demonstrations):
            object.__setattr__(self, "demonstrations", load_demonstrations(self.demonstrations))
        self.demonstrations.check_suits(self.network, self.previous_action)
        if self.symmetries and (self.previous_action or not is_memoryless(self.network)):
            raise UserError("Symmetries need a network with no LSTM and no previous action.")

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
        if self.symmetries:
            key = jax.random.fold_in(jax.random.key(state.seed), state.steps % 2**32)
            symmetries = jax.tree.map(lambda x: x[[0, *range(len(x))]], self.symmetries)
            unroll = symmetry.reflect(unroll, symmetries, key)
        learner = self._learner.begin(self.devices.replicate(state.learner), 1.0 * state.steps)
        unroll, (rate, logged) = self.devices.split(unroll, 1), self._rate(state.steps)
        if jax.tree.leaves(memory):
            memory = prediction.memory_after(self._learner.network, learner.params, unroll)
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
        objective = self.objective if isinstance(self.objective, Imitation) else Imitation()
        stream, network = self._reader([*self.demonstrations.held_out]), self._learner.network
        found = prediction.measure(
            network, state.learner.params, stream, self.batch_size, objective
        )
        return {f"held_out_{name}": x for name, x in found.items()}

    @functools.cached_property
    def devices(self) -> Devices:
        return Devices(self.batch_size, "batch_size")

    @functools.cached_property
    def _stream(self) -> Callable[[int], Stream]:
        """By seed. A stream keeps the episodes that it is reading."""
        return functools.lru_cache(1)(
            functools.partial(self._reader, [*self.demonstrations.training])
        )

    def _reader(self, places: list[Place], seed: int | None = None) -> Stream:
        spec, length = self.demonstrations.spec, self.unroll_length
        return Stream(places, spec, length=length, previous_action=self.previous_action, seed=seed)
