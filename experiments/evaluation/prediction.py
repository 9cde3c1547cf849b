"""How well a network predicts demonstrated actions."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from agents import Agent, Imitation, Network, Unroll, forward
from agents.networks.network import Memory, Params
from experiments.cluster import hosts
from experiments.data import load_demonstrations
from experiments.data.demonstrations.stream import Stream
from experiments.errors import UserError
from experiments.runs import agent_files
from games import wrappers

_COLUMNS, _LENGTH = 64, 8


def of_agent(agent: object, folders: Sequence[str]) -> dict[str, float]:
    """The cross-entropy as `loss`, and each head's accuracy, over all the episodes of some sets."""
    if type(agent) is not Agent or agent.is_per_seat or agent.network.sees_opponent:
        raise UserError("--demonstrations needs an --agent that is one network, and sees one side.")
    data = load_demonstrations(folders, held_out=0)
    previous = wrappers.added(agent.spec, data.spec)[1]
    data.check_suits(agent.network, previous)
    spec = wrappers.spec_with_previous(data.spec) if previous else data.spec
    agent_files.check_fits(agent, spec, "--agent, on these demonstrations,")
    stream = Stream([*data.training], data.spec, length=_LENGTH, previous_action=previous)
    found = measure(agent.network, agent.params, stream, _COLUMNS, Imitation())
    return found | {"episodes": len(data.training)}


def measure(
    network: Network, params: Params, stream: Stream, columns: int, objective: Imitation
) -> dict[str, float]:
    """The objective's loss and figures over one pass. A head's accuracy is over its labels."""
    cursor, memory, batches = stream.start(columns), network.initial_memory(columns), []
    while not stream.finished(cursor):
        cursor, unroll = stream.read(cursor, memory)
        figures, memory = _figures(network, objective, params, unroll)
        counts = dict.fromkeys(figures, unroll.mask.sum())
        for head, label in unroll.action.items():
            is_used = (label >= 0) | (label.dtype.kind == "f")
            counts[f"accuracy_{head}"] = (unroll.mask.T & is_used.T).sum()
        batches.append((jax.device_get(hosts.gather(figures)), counts))
    values, weights = jax.tree.map(lambda *each: np.array(each, float), *batches)
    return {k: float(np.average(values[k], weights=weights[k])) for k in values if weights[k].any()}


@functools.partial(jax.jit, static_argnums=(0, 1))
def _figures(
    network: Network, objective: Imitation, params: Params, unroll: Unroll
) -> tuple[dict[str, Any], Memory]:
    loss, metrics = objective(forward(network, params, unroll)[0], unroll, None)
    return metrics | {"loss": loss}, memory_after(network, params, unroll)


@functools.partial(jax.jit, static_argnums=0)
def memory_after(network: Network, params: Params, unroll: Unroll) -> Memory:
    """Before the unroll's last step, on which the next one starts."""
    return forward(network, params, unroll, last_step=False)[1]
