"""AlphaStar's loss in reinforcement learning. The KL to a teacher is `TeacherKL`'s."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

import losses
from agents.networks.alphastar.network import Commanded
from agents.networks.network import Output
from agents.objectives.base import Metrics, acting_logits
from agents.policy import log_probs
from agents.unroll import Rewards, Unroll
from games.options import option
from games.strategy.commands import groups
from losses.masking import masked_mean

ORDER_WEIGHT, STATISTIC_WEIGHT = 4.0, 6.0
"""Of the pseudo-rewards' policy losses. Their value losses have a weight of 1."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class AlphaStarLoss:
    """Split V-trace and TD(λ) for each reward, split UPGO for winning, and entropy.

    Attributes:
        rewards: For winning. Pseudo-rewards take only its discount.
    """

    rewards: Rewards = dataclasses.field(default_factory=lambda: Rewards(discount=1.0))
    value_weight: float = option(10.0, "The weight of the loss of the value of winning.", low=0)
    entropy_weight: float = option(
        1e-4, "The weight of the heads' entropies, each over the log of its size.", low=0
    )
    upgo_weight: float = option(1.0, "The weight of the UPGO loss.", low=0)
    pseudo_weight: float = option(1.0, "The factor on the policy losses for following z.", low=0)
    lambda_: float = option(1.0, "The λ of V-trace.", low=0, high=1)
    td_lambda: float = option(0.8, "The λ of the values' TD(λ) targets.", low=0, high=1)

    def __call__(
        self, output: Output | Commanded, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        assert isinstance(output, Commanded), "this loss is for AlphaStar's network"
        mask, logits, (r_t, discount_t) = unroll.mask, acting_logits(output), self.rewards(unroll)
        log_pi_a = log_probs(logits, unroll.action, unroll.legal)
        policies = (log_pi_a, log_probs(unroll.logits, unroll.action, unroll.legal))
        split: dict[str, Any] = {"groups": groups(logits), "truncated_t": unroll.truncated}

        def of_reward(value: jax.Array, r_t: jax.Array, counts: jax.Array) -> tuple[jax.Array, ...]:
            log_pi_a, log_mu_a = jax.tree.map(lambda x: jnp.where(counts, x, 0), policies)
            path = (value[:-1], value[1:], r_t, discount_t)
            returns = losses.td_lambda_returns(
                r_t, discount_t, value[1:], self.td_lambda, truncated_t=unroll.truncated
            )
            return (
                losses.split_vtrace_loss(
                    log_pi_a, log_mu_a, *path, lambda_=self.lambda_, mask=mask, **split
                ),
                losses.value_loss(value[:-1], returns, mask=mask & counts),
            )

        # One batched pass serves all the rewards, and compiles once.
        names, coaching = sorted(output.pseudo_values), unroll.own_observation["coaching"]
        policy_losses, value_losses = jax.vmap(of_reward)(
            jnp.stack([output.value, *(output.pseudo_values[name] for name in names)]),
            jnp.stack([r_t, *(coaching["rewards"][name][1:] for name in names)]),
            jnp.stack([mask, *(coaching["active"][name][:-1] for name in names)]),
        )
        weights = jnp.array([ORDER_WEIGHT if n == "order" else STATISTIC_WEIGHT for n in names])
        path = (output.value[:-1], output.value[1:], r_t, discount_t)
        entropies = [losses.normalised_entropy(x, legal=unroll.legal[h]) for h, x in logits.items()]
        metrics = {
            "policy_loss": policy_losses[0],
            "upgo_loss": losses.split_upgo_loss(*policies, *path, mask=mask, **split),
            "value_loss": value_losses[0],
            "pseudo_policy_loss": weights @ policy_losses[1:],
            "pseudo_value_loss": value_losses[1:].sum(),
            "entropy": masked_mean(jnp.stack(entropies).sum(axis=0), mask),
        }
        loss = (
            metrics["policy_loss"]
            + self.upgo_weight * metrics["upgo_loss"]
            + self.value_weight * metrics["value_loss"]
            + self.pseudo_weight * metrics["pseudo_policy_loss"]
            + metrics["pseudo_value_loss"]
            - self.entropy_weight * unroll.setting("entropy", 1.0) * metrics["entropy"]
        )
        return loss, metrics
