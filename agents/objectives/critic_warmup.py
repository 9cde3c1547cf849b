"""Trains a new critic before the policy may move, as Scheller et al. do after imitation."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

import losses
from agents.networks.network import Network, Output, Params
from agents.objectives.base import Metrics, Objective, Wrapper
from agents.unroll import Rewards, Unroll


@dataclasses.dataclass(frozen=True, kw_only=True)
class CriticWarmUp(Wrapper):
    """For the first `steps`, the value alone learns, from plain n-step returns.

    With a separate critic the policy then stands still. The other figures are NaN meanwhile.
    """

    objective: Objective
    steps: int
    rewards: Rewards = dataclasses.field(default_factory=Rewards)

    def init(self, network: Network, params: Params, players: int) -> Any:
        return jnp.bool(True), self.inner.init(network, params, players)

    def begin(self, state: Any, steps: float | jax.Array) -> Any:
        return jnp.bool(steps < self.steps), self.inner.begin(state[1], steps)

    def reference(
        self, network: Network, state: Any, batch: Unroll, columns: jax.Array
    ) -> tuple[Any, Any]:
        reference, inner = self.inner.reference(network, state[1], batch, columns)
        return (state[0], reference), (state[0], inner)

    def __call__(self, output: Output, unroll: Unroll, reference: Any) -> tuple[jax.Array, Metrics]:
        warming, reference = reference
        loss, metrics = self.objective(output, unroll, reference)
        returns = losses.td_lambda_returns(
            *self.rewards(unroll), output.value[1:], 1.0, truncated_t=unroll.truncated
        )
        value_loss = losses.value_loss(output.value[:-1], returns, mask=unroll.mask)
        early = {name: value_loss if name == "value_loss" else jnp.nan for name in metrics}
        return jax.tree.map(
            lambda a, b: jnp.where(warming, a, b), (value_loss, early), (loss, metrics)
        )
