"""A frozen copy of the network that is replaced from time to time."""

import dataclasses
from typing import Any

import jax
import optax

from agents.networks.network import Network, Output, Params
from agents.objectives.base import Metrics, Objective, StatefulObjective
from agents.unroll import Unroll, forward


@dataclasses.dataclass(frozen=True, kw_only=True)
class TargetNetwork(StatefulObjective):
    """Gives an objective, as its `reference`, the output of a frozen copy of the network.

    It is Q-learning's target network, or the reference policy of a regularised policy gradient.

    Attributes:
        objective: It has no state of its own.
        period: The number of gradient steps after which the copy is replaced.
    """

    objective: Objective
    period: int

    def __post_init__(self) -> None:
        if self.period < 1 or isinstance(self.objective, StatefulObjective):
            raise ValueError("A target network needs a positive period and a stateless objective.")

    def init(self, network: Network, params: Params, players: int) -> Params:
        return params

    def reference(
        self, network: Network, state: Params, batch: Unroll, columns: jax.Array
    ) -> tuple[Output, Params]:
        return forward(network, state, batch)[0], state

    def __call__(self, output: Output, unroll: Unroll, reference: Any) -> tuple[jax.Array, Metrics]:
        return self.objective(output, unroll, reference)

    def update(self, state: Params, params: Params, updates: jax.Array) -> Params:
        return optax.periodic_update(params, state, updates, self.period)
