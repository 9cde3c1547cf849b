"""A mixed strategy of a matrix game, as an agent."""

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from agents.agent import Agent
from agents.networks.network import Memory, Network, Output, Params
from games.contract import Spec, TimeStep


def mixed_strategy(row: ArrayLike, column: ArrayLike) -> Agent:
    """It draws a row in the first seat and a column in the second. It ignores what it is shown."""
    size = max(np.size(row), np.size(column))
    first, second = (jnp.log(np.pad(np.asarray(x), (0, size - np.size(x)))) for x in (row, column))
    spec = Spec(
        observation=jax.ShapeDtypeStruct((), np.float32), actions={"action": size}, players=2
    )
    network = Network(init=lambda key: jnp.zeros(size), apply=_apply, initial_memory=lambda _: ())
    return Agent.of(spec, network, first, second_seat=second)


def _apply(logits: Params, steps: TimeStep, memory: Memory) -> tuple[Output, Memory]:
    everywhere = jnp.broadcast_to(logits, steps.legal["action"].shape)
    return Output({"action": everywhere}, jnp.zeros(steps.valid.shape)), memory
