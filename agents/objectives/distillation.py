"""Rusu et al., "Policy Distillation"."""

import dataclasses

import jax

import losses
from agents.networks.network import Output
from agents.objectives.base import Metrics, acting_logits
from agents.unroll import Unroll


@dataclasses.dataclass(frozen=True, kw_only=True)
class Distillation:
    """Copies the policy μ and the values of whoever played the unroll, by KL(μ ‖ π).

    If a member of a population is drawn for each episode, the minimum weighs each member by its
    chance of reaching a state. That is the one policy that plays as the population does.
    """

    value_weight: float = 0.1

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        kl = unroll.over_heads(losses.teacher_kl_loss, acting_logits(output), unroll.logits)
        value_loss = losses.value_loss(output.value[:-1], unroll.value[:-1], mask=unroll.mask)
        return kl + self.value_weight * value_loss, {"teacher_kl": kl, "value_loss": value_loss}
