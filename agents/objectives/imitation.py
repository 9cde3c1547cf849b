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
    """The cross-entropy of the unroll's actions, summed over heads. An action of −1 is left out.

    The value learns nothing, as in Scheller et al.: the demonstrator's returns are not the agent's.
    """

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        logits, legal = acting_logits(output), unroll.legal
        used = {head: label >= 0 for head, label in unroll.action.items()}
        labels = {head: jnp.maximum(label, 0) for head, label in unroll.action.items()}
        loss = losses.imitation_loss(logits, labels, legal=legal, used=used, mask=unroll.mask)
        metrics = {}
        for head in logits:
            right = jnp.where(legal[head], logits[head], -jnp.inf).argmax(axis=-1) == labels[head]
            metrics[f"accuracy_{head}"] = masked_mean(1.0 * right, unroll.mask & used[head])
        return loss, metrics
