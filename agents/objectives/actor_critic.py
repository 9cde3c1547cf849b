"""Advantage actor-critic."""

import dataclasses

import jax

import losses
from agents.networks.network import Output
from agents.objectives.base import Metrics, PolicyAndValue, acting_logits, joint
from agents.policy import log_probs
from agents.unroll import Unroll
from games.options import option


@dataclasses.dataclass(frozen=True, kw_only=True)
class ActorCritic(PolicyAndValue):
    """Advantage actor-critic: −(G − V) log π(a), with no correction for the actors' lag.

    Mnih et al., "Asynchronous Methods for Deep Reinforcement Learning", where λ = 1.
    """

    lambda_: float = option(1.0, "The λ of the returns.", low=0, high=1)

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        v_tm1, v_t = output.value[:-1], output.value[1:]
        returns = losses.td_lambda_returns(
            *self.rewards(unroll), v_t, self.lambda_, truncated_t=unroll.truncated
        )
        log_pi_a = joint(log_probs(acting_logits(output), unroll.action, unroll.legal))
        policy_loss = losses.policy_gradient_loss(log_pi_a, returns - v_tm1, mask=unroll.mask)
        return self._total(policy_loss, returns, output, unroll)
