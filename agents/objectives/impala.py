"""IMPALA's V-trace, with the additions of AlphaStar and of Scheller et al."""

import dataclasses

import jax

import losses
from agents.networks.network import Output
from agents.objectives.base import Metrics, PolicyAndValue, acting_logits, joint
from agents.policy import log_probs
from agents.unroll import Unroll
from games.options import option


@dataclasses.dataclass(frozen=True, kw_only=True)
class Impala(PolicyAndValue):
    """V-trace on the joint action, which makes stale and replayed play safe to learn from."""

    lambda_: float = option(1.0, "The λ of V-trace.", low=0, high=1)
    upgo_weight: float = option(0.0, "The weight of AlphaStar's UPGO loss.", low=0)
    clip_advantages: bool = option(False, "Whether negative V-trace advantages are dropped.")
    policy_cloning_weight: float = option(
        0.0, "The weight of CLEAR's KL to the stored policy, on replayed play.", low=0
    )
    value_cloning_weight: float = option(
        0.0, "The weight of CLEAR's squared gap to the stored value, on replayed play.", low=0
    )
    td_lambda: float | None = option(
        None, "The λ of TD(λ) targets for the value; unset means V-trace's.", low=0, high=1
    )

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        mask, truncated_t = unroll.mask, unroll.truncated
        path = (output.value[:-1], output.value[1:], *self.rewards(unroll))
        log_pi_a = log_probs(acting_logits(output), unroll.action, unroll.legal)
        log_mu_a = log_probs(unroll.logits, unroll.action, unroll.legal)
        log_rho = joint(log_pi_a) - joint(log_mu_a)

        trace = losses.vtrace(*path, log_rho, lambda_=self.lambda_, truncated_t=truncated_t)
        loss_fn = (
            losses.clipped_advantage_loss if self.clip_advantages else losses.policy_gradient_loss
        )
        policy_loss = loss_fn(joint(log_pi_a), trace.advantages, mask=mask)
        targets = trace.targets
        if self.td_lambda is not None:
            targets = losses.td_lambda_returns(
                *self.rewards(unroll), output.value[1:], self.td_lambda, truncated_t=truncated_t
            )
        loss, metrics = self._total(policy_loss, targets, output, unroll)

        if self.upgo_weight:
            metrics["upgo_loss"] = losses.split_upgo_loss(
                log_pi_a, log_mu_a, *path, truncated_t=truncated_t, mask=mask
            )
            loss += self.upgo_weight * metrics["upgo_loss"]
        if self.policy_cloning_weight:
            metrics["policy_cloning_loss"] = unroll.over_heads(
                losses.policy_cloning_loss,
                acting_logits(output),
                unroll.logits,
                mask=mask & unroll.replayed,
            )
            loss += self.policy_cloning_weight * metrics["policy_cloning_loss"]
        if self.value_cloning_weight:
            metrics["value_cloning_loss"] = losses.value_cloning_loss(
                output.value[:-1], unroll.value[:-1], mask=mask & unroll.replayed
            )
            loss += self.value_cloning_weight * metrics["value_cloning_loss"]
        return loss, metrics
