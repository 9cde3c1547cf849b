"""Silver et al., "A general reinforcement learning algorithm that masters chess, shogi, and Go"."""

import dataclasses

import jax

import losses
from agents.networks.network import Output
from agents.objectives.base import Metrics, PolicyAndValue, acting_logits
from agents.unroll import Unroll


@dataclasses.dataclass(frozen=True, kw_only=True)
class AlphaZero(PolicyAndValue):
    """The network imitates the search that acted for it; give the trainer a `Search`.

    The policy loss is KL(search ‖ network), Eq. 12 of Danihelka et al.

    Attributes:
        lambda_: The value learns the λ-return over the search's values. With 1 that is the
            game's result, as in the paper.
    """

    entropy_weight: float = 0.0
    lambda_: float = 0.7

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
