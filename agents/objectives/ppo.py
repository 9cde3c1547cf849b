"""Schulman et al., "Proximal Policy Optimization Algorithms"."""

import dataclasses

import jax
import jax.numpy as jnp

import losses
from agents.networks.network import Output
from agents.objectives.base import Metrics, PolicyAndValue, acting_logits, joint
from agents.policy import log_probs_by_agent
from agents.unroll import Unroll
from games.options import option
from losses.masking import masked_mean


@dataclasses.dataclass(frozen=True, kw_only=True)
class PPO(PolicyAndValue):
    """The clipped objective, on GAE from the actor's values, standardised in each minibatch.

    Each agent of a team has its own ratio clipped. All share the advantage, and their losses add,
    as in Yu et al., "The Surprising Effectiveness of PPO in Cooperative Multi-Agent Games" (MAPPO).

    Attributes:
        per_head: Whether each head, too, counts as such an agent.
    """

    lambda_: float = option(0.95, "The λ of the advantages and the returns.", low=0, high=1)
    epsilon: float = option(
        0.2, "The distance from 1 at which the ratio is clipped.", low=0, high=1, flag="ppo_clip"
    )
    per_head: bool = False

    @property
    def reads_last_step(self) -> bool:
        """The returns come from the actor's values, but a subclass's may not."""
        return type(self) is not PPO

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        mask, v_tm1, v_t = unroll.mask, unroll.value[:-1], unroll.value[1:]
        advantages = losses.gae(
            v_tm1, v_t, *self.rewards(unroll), self.lambda_, truncated_t=unroll.truncated
        )
        log_pi_a = log_probs_by_agent(acting_logits(output), unroll.action, unroll.legal)
        log_mu_a = log_probs_by_agent(unroll.logits, unroll.action, unroll.legal)
        each = {head: jnp.moveaxis(log_pi_a[head] - log_mu_a[head], 2, 0) for head in log_pi_a}
        log_rho = jnp.concatenate([*each.values()]) if self.per_head else joint(each)

        centred = advantages - masked_mean(advantages, mask)
        standardised = centred / (jnp.sqrt(masked_mean(centred**2, mask)) + 1e-8)
        policy_loss = jax.vmap(
            lambda each: losses.ppo_loss(each, standardised, epsilon=self.epsilon, mask=mask)
        )(log_rho).sum()
        loss, metrics = self._total(policy_loss, v_tm1 + advantages, output, unroll)
        clipped = masked_mean((jnp.abs(jnp.expm1(log_rho)) > self.epsilon).mean(axis=0), mask)
        return loss, metrics | {"clipped_share": clipped}
