"""The imitation loop: read, learn, now and then measure on the held-out episodes."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from agents import Agent, Imitation, Learner, LearnerState, Network, Unroll, make_network
from agents.learner import descend
from agents.networks.network import Memory, Params
from agents.networks.sharding import sharded
from agents.unroll import review
from experiments.cluster.devices import Devices
from experiments.data.demonstrations.selection import Selected
from experiments.data.demonstrations.stream import Cursor, Stream
from experiments.flags.checks import check_finite
from experiments.flags.options import option
from experiments.loops.descent import Descent
from experiments.runs.journal import Journal
from games import wrappers


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(Descent):
    """How a network imitates. A step is one demonstrated action."""

    TOPIC = "Imitation"

    workdir: str = option("", "The run folder; by default runs/GAME-imitation-SEED.", free=True)
    epochs: float = option(10.0, "Passes over the data; more extends a run.", low=1e-6, grows=True)
    total_steps: int = option(0, "If set, the budget in place of --epochs.", low=0, grows=True)
    batch_size: int = option(64, "Episodes that are read side by side.", low=1, high=4096)
    unroll_length: int = option(8, "Steps of each in an update.", low=1, high=10_000)
    learning_rate: float = option(1e-3, "Adam's, at the start.", low=0)
    max_gradient_norm: float = option(100.0, "Longer gradients are shortened.", low=1e-9)
    previous_action: bool = option(False, "The network also sees its previous action.")
    measurements: int = option(10, "On the held-out episodes, in all.", low=1, free=True)
    l2: float = option(0.0, "The weight of half the parameters' squared length.", low=0)

    def optimiser(self) -> optax.GradientTransformation:
        plain = super().optimiser()
        return optax.chain(optax.add_decayed_weights(self.l2), plain) if self.l2 else plain


class State(NamedTuple):
    """What a checkpoint holds."""

    learner: LearnerState
    cursor: Cursor
    memory: Memory


def train(config: Settings, data: Selected, agent: Agent, journal: Journal) -> Params:
    """Trains `agent` for `total_steps`, or goes on from the journal's checkpoint."""
    devices, spec = Devices(config.batch_size, "batch_size"), data.description.spec
    network = sharded(make_network(agent.spec, agent.architecture), devices.mesh)
    learner = Learner(network=network, objective=Imitation(), optimiser=config.optimiser())
    previous_action = wrappers.added(agent.spec, spec)[1]
    reader = functools.partial(
        Stream, spec=spec, length=config.unroll_length, previous_action=previous_action
    )
    stream, blank = reader([*data.training], seed=config.seed), network.initial_memory
    fresh = State(learner.init(agent.params), stream.start(size := config.batch_size), blank(size))
    state, held_out = journal.resume(fresh), dict[str, float]()
    state = state._replace(learner=devices.replicate(state.learner))

    while not journal.finished:
        cursor, unroll = stream.read(state.cursor, state.memory)
        steps, memory = int(unroll.mask.sum()), state.memory
        unroll = devices.split(unroll, 1)
        if jax.tree.leaves(memory):
            memory = _memory_after(network, state.learner.params, unroll)
        rate = config.learning_rate_at(journal.steps)
        learnt, metrics = descend(learner, state.learner, [unroll], rate)
        check_finite(metrics, journal.steps)

        marks = (journal.steps + np.array([0, steps])) * config.measurements // config.total_steps
        if data.held_out and marks[1] > marks[0]:
            held_out = _measure(network, learnt.params, reader([*data.held_out]), size)
        state = State(learnt, cursor, memory)
        results = held_out | {"updates": int(learnt.updates)}
        metrics |= {"learning_rate": rate}
        journal.record(state, learnt.params, steps=steps, results=results, metrics=metrics)
    return devices.local(state.learner.params)


def _measure(network: Network, params: Params, stream: Stream, columns: int) -> dict[str, float]:
    """The loss and each head's accuracy over all the steps of a stream."""
    cursor, memory, batches = stream.start(columns), network.initial_memory(columns), []
    while not stream.finished(cursor):
        cursor, unroll = stream.read(cursor, memory)
        figures, memory = _judge(network, params, unroll)
        counts = {f"accuracy_{h}": (unroll.mask & (a >= 0)).sum() for h, a in unroll.action.items()}
        batches.append((jax.device_get(figures), counts | {"loss": unroll.mask.sum()}))
    values, weights = jax.tree.map(lambda *each: np.array(each), *batches)
    return {
        f"held_out_{name}": float(np.average(values[name], weights=weights[name]))
        for name in values
        if weights[name].any()
    }


@functools.partial(jax.jit, static_argnums=0)
def _judge(network: Network, params: Params, unroll: Unroll) -> tuple[dict[str, Any], Memory]:
    output, _ = review(network, params, unroll)
    loss, metrics = Imitation()(output, unroll, None)
    return metrics | {"loss": loss}, _memory_after(network, params, unroll)


@functools.partial(jax.jit, static_argnums=0)
def _memory_after(network: Network, params: Params, unroll: Unroll) -> Memory:
    """Before the unroll's last step, on which the next one starts."""
    return review(network, params, unroll, last_step=False)[1]
