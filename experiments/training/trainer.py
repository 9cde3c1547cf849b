"""What the driver asks of a trainer, and the parts that all trainers of networks share."""

import abc
import contextvars
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import jax
import numpy as np
import optax

from agents import Agent, Learner, Network, Objective
from agents.agent import warm_start
from agents.learner import is_traced
from agents.networks.network import Params
from agents.networks.sharding import sharded
from experiments.cluster import hosts
from experiments.cluster.devices import Devices
from experiments.errors import UserError

type Metrics = dict[str, Any]
type Schedule = Callable[[Any], Any]
"""A function of the agent steps so far, such as one of optax's schedules."""

ON_STEPS = contextvars.ContextVar[Callable[[int], None]]("on_steps", default=lambda _: None)
"""A long `step` calls this with the agent steps so far, so that a progress bar can follow it."""

UNTIL = contextvars.ContextVar[int]("until", default=0)
"""The agent steps at which whoever iterates next wants to see the state."""


class Trainer[State](abc.ABC):
    """Pure steps over a state, which is a named tuple. It opens no file and prints nothing.

    Attributes:
        transient: The fields of the state that a checkpoint leaves out.
        growing: Those whose arrays change their shapes in a run.
    """

    transient: ClassVar[tuple[str, ...]] = ()
    growing: ClassVar[tuple[str, ...]] = ()

    @abc.abstractmethod
    def step(self, state: State) -> tuple[State, Metrics]:
        """The next state, and a flat dict of scalars. NaN stands for a figure not yet known."""

    @abc.abstractmethod
    def results(self, state: State) -> Metrics:
        """The figures of a state that belong in a run's summary."""

    def iterate(self, state: State) -> Iterator[tuple[State, Metrics]]:
        """What one `step` after another gives. A trainer may do that faster here.

        It may take several steps at once, up to the first that reaches `UNTIL`. It may use up the
        replay buffer of each state that it has given, but not that of the first.
        """
        while True:
            state, metrics = self.step(state)
            yield state, metrics

    @property
    def name(self) -> str:
        """What a message calls the game."""
        return "the game"

    def steps(self, state: Any) -> int:
        """The agent steps that a state has taken."""
        return int(state.steps)

    def measure(self, state: State) -> Metrics:
        """Costly figures, which a run takes only now and then."""
        return {}

    def close(self) -> None:  # noqa: B027
        """Frees any emulators. A further step starts new ones."""


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class NetworkTrainer[State](Trainer[State]):
    """Trains a network by gradient descent, on as many devices as can share its batch.

    Attributes:
        network: From `agents.make_network`, or your own.
        objective: A plain function or an `agents.StatefulObjective`.
        optimiser: Any of optax's.
        schedule: If given, its value multiplies the optimiser's updates.
        init_from: An agent whose parameters take the place of random ones.
    """

    network: Network
    objective: Objective
    optimiser: optax.GradientTransformation
    schedule: Schedule | None = None
    init_from: Agent | None = None

    @property
    @abc.abstractmethod
    def devices(self) -> Devices: ...

    @abc.abstractmethod
    def agent(self, state: State) -> Agent:
        """What has been trained so far."""

    @functools.cached_property
    def _learner(self) -> Learner:
        network = sharded(self.network, self.devices.mesh)
        return Learner(network=network, objective=self.objective, optimiser=self.optimiser)

    def _first_params(self, key: jax.Array, seat: int = 0) -> Params:
        if self.init_from is None:
            return self.network.init(key)
        return warm_start(self.init_from, self.network, key, seat)

    def _rate(self, steps: Any) -> tuple[Any, Metrics]:
        """What multiplies the updates, and the same as a metric if there is a schedule."""
        if self.schedule is None:
            return 1.0, {}
        rate = settled(self.schedule(1.0 * steps))
        return rate, {"learning_rate": rate}

    @property
    def _race(self) -> int:
        return self.init_from.race if self.init_from else -1

    def _check_positive(self, *names: str) -> None:
        for name in names:
            if not getattr(self, name) >= 1:
                raise UserError(f"{name} must be at least 1, not {getattr(self, name)}.")


def settled[T](tree: T) -> T:
    """Arrays on the host in 64 bits, and scalars as Python's. Traced arrays stay as they are."""
    if is_traced(tree):
        return tree

    def widened(x: Any) -> Any:
        x = np.asarray(x)
        return x.astype(float if x.dtype.kind == "f" else x.dtype) if x.ndim else x.item()

    return jax.tree.map(widened, jax.device_get(hosts.gather(tree)))


def known(figures: Metrics) -> Metrics:
    """As Python's numbers, without those that are NaN or infinite, which JSON cannot hold."""
    plain = {
        name: x if isinstance(x, list) else np.asarray(x).item() for name, x in figures.items()
    }
    return {name: x for name, x in plain.items() if not isinstance(x, float) or np.isfinite(x)}
