"""One-step Q-learning."""

import dataclasses

import jax
import jax.numpy as jnp

import losses
from agents.networks.network import Output
from agents.objectives.base import Metrics, acting_logits
from agents.unroll import Rewards, Unroll
from losses.masking import masked_mean


@dataclasses.dataclass(frozen=True, kw_only=True)
class QLearning:
    """One-step Q-learning with a Huber loss. Each head has action values of its own.

    Inside a `TargetNetwork` it bootstraps from that. Alone it bootstraps from the live network,
    as Kabaghe and Roy do.
    """

    rewards: Rewards = dataclasses.field(default_factory=Rewards)

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        r_t, discount_t = self.rewards(unroll)
        q_tm1, q_t = acting_logits(output), (output if reference is None else reference).logits
        per_head = [
            losses.q_learning_loss(
                q_tm1[head],
                unroll.action[head],
                r_t,
                discount_t,
                q_t[head][1:],
                legal_t=unroll.steps.legal[head][1:],
                mask=unroll.mask,
            )
            for head in q_tm1
        ]
        mean_q = jnp.stack(
            [masked_mean(q.mean(axis=-1), unroll.mask) for q in q_tm1.values()]
        ).mean()
        return jnp.stack(per_head).mean(), {"mean_q": mean_q}
