"""One-step Q-learning."""

import dataclasses

import jax
import jax.numpy as jnp

import losses
from agents.networks.network import Output
from agents.objectives.base import Metrics, acting_logits
from agents.unroll import Rewards, Unroll
from games.contract import GameError
from losses.masking import masked_mean


@dataclasses.dataclass(frozen=True, kw_only=True)
class QLearning:
    """One-step Q-learning with a Huber loss. Each head and agent has action values of its own.

    Inside a `TargetNetwork` it bootstraps from that. Alone it bootstraps from the live network,
    as Kabaghe and Roy do.
    """

    rewards: Rewards = dataclasses.field(default_factory=Rewards)

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        if any(isinstance(q, losses.Normal) for q in output.logits.values()):
            raise GameError(
                "Q-learning needs discrete actions. Choose another --algorithm, or for another "
                "library's game, cut each continuous number into 11 values with --bins=11."
            )
        r_t, discount_t, mask = map(unroll.by_agent, (*self.rewards(unroll), unroll.mask))
        q_tm1, q_t = acting_logits(output), (output if reference is None else reference).logits
        per_head = [
            losses.q_learning_loss(
                q_tm1[head],
                unroll.action[head],
                r_t,
                discount_t,
                q_t[head][1:],
                legal_t=unroll.steps.legal[head][1:],
                mask=mask,
            )
            for head in q_tm1
        ]
        mean_q = jnp.stack([masked_mean(q.mean(axis=-1), mask) for q in q_tm1.values()]).mean()
        return jnp.stack(per_head).mean(), {"mean_q": mean_q}
