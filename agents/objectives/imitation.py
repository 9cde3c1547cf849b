"""Behavioural cloning."""

import dataclasses

import jax
import jax.numpy as jnp

import losses
from agents.networks.network import Output
from agents.objectives.base import Metrics, acting_logits
from agents.unroll import Unroll
from losses.masking import masked_mean


@dataclasses.dataclass(frozen=True, kw_only=True)
class Imitation:
    """The cross-entropy of the unroll's actions, summed over heads and over a team's agents.

    A discrete action of −1 is left out.

    Attributes:
        value_weight: The weight of half the squared error between the value and the unroll's,
            which in demonstrations is the outcome. With 0 the value learns nothing, as in Scheller
            et al.: the demonstrator's returns are not the agent's.
    """

    value_weight: float = 0.0

    reads_last_step = False

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        logits, legal = acting_logits(output), unroll.legal
        used, labels, metrics = {}, {}, {}
        for head, label in unroll.action.items():
            if isinstance(policy := logits[head], losses.Normal):
                used[head], labels[head] = legal[head].any(axis=-1), label
                # For a continuous head, it is the share of numbers within a standard deviation.
                is_near = abs(labels[head] - policy.loc) <= jnp.exp(policy.log_scale)
                right = (is_near & legal[head]).sum(axis=-1) / legal[head].sum(axis=-1).clip(1)
            else:
                used[head], labels[head] = label >= 0, jnp.maximum(label, 0)
                right = 1.0 * (jnp.where(legal[head], policy, -jnp.inf).argmax(-1) == labels[head])
            counted = unroll.by_agent(unroll.mask) & used[head]
            metrics[f"accuracy_{head}"] = masked_mean(right, counted)
        loss = unroll.over_heads(losses.imitation_loss, logits, labels, used=used)
        if not self.value_weight:
            return loss, metrics
        is_known = unroll.mask & ~jnp.isnan(outcome := unroll.value[:-1])
        value_loss = losses.value_loss(output.value[:-1], outcome, mask=is_known)
        metrics |= {"policy_loss": loss, "value_loss": value_loss}
        return loss + self.value_weight * value_loss, metrics
