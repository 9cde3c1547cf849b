"""Silver et al., "A general reinforcement learning algorithm that masters chess, shogi, and Go"."""

import dataclasses

import jax

import losses
from agents.networks.network import Output
from agents.objectives.base import Metrics, PolicyAndValue, acting_logits
from agents.unroll import Unroll
from games.options import option


@dataclasses.dataclass(frozen=True, kw_only=True)
class AlphaZero(PolicyAndValue):
    """The network imitates the search that acted for it; give the trainer a `Search`.

    The policy loss is KL(search ‖ network), Eq. 12 of Danihelka et al.
    """

    entropy_weight: float = 0.0
    lambda_: float = option(
        0.7, "The λ of the return over the search's values; 1 is the game's result.", low=0, high=1
    )

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        later = losses.td_lambda_returns(
            *self.rewards(unroll), unroll.value[1:], self.lambda_, truncated_t=unroll.truncated
        )
        targets = (1 - self.lambda_) * unroll.value[:-1] + self.lambda_ * later
        policy_loss = losses.teacher_kl_loss(
            acting_logits(output), unroll.logits, legal=unroll.legal, mask=unroll.mask
        )
        return self._total(policy_loss, targets, output, unroll)
