"""Policy losses. Each is a scalar to minimise: the mean over `mask`, or 0 if that is empty."""

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient
from jax.typing import ArrayLike

from losses.categorical import entropy, normalised_entropy
from losses.inputs import Heads, check_heads, coefficient, floats
from losses.masking import masked_mean, sum_heads, zero_outside


def policy_gradient_loss(
    log_pi_a: ArrayLike, advantages: ArrayLike, *, mask: ArrayLike | None = None
) -> jax.Array:
    """−A log π(a).

    rlax's takes the logits of one head, so it cannot serve a composite action. It also counts
    masked steps in its mean.
    """
    log_pi_a, advantages = zero_outside(mask, *floats(log_pi_a=log_pi_a, advantages=advantages))
    return masked_mean(-stop_gradient(advantages) * log_pi_a, mask)


def clipped_advantage_loss(
    log_pi_a: ArrayLike, advantages: ArrayLike, *, mask: ArrayLike | None = None
) -> jax.Array:
    """−max(A, 0) log π(a): only actions that did better than expected are learnt from.

    Scheller et al., "Sample Efficient Reinforcement Learning through Learning from
    Demonstrations in Minecraft", section 2.3.3.
    """
    return policy_gradient_loss(log_pi_a, jnp.maximum(jnp.asarray(advantages), 0), mask=mask)


def ppo_loss(
    log_rho: ArrayLike,
    advantages: ArrayLike,
    *,
    epsilon: ArrayLike = 0.2,
    mask: ArrayLike | None = None,
) -> jax.Array:
    """−min(ρ A, clip(ρ, 1 − ε, 1 + ε) A), from `log_rho` = log π(a) − log μ(a).

    Schulman et al., "Proximal Policy Optimization Algorithms", Eq. 7. rlax's takes no mask, and
    needs ρ itself, whose overflow makes the gradient of a clipped step NaN.
    """
    log_rho, advantages = zero_outside(mask, *floats(log_rho=log_rho, advantages=advantages))
    epsilon = coefficient("epsilon", epsilon, log_rho)
    advantages = stop_gradient(advantages)
    # Clipping the logarithm keeps an overflowing ratio out of the gradient of a clipped step.
    at_most = jnp.minimum(log_rho, jnp.log1p(epsilon))
    at_least = jnp.maximum(log_rho, jnp.log(jnp.maximum(1 - epsilon, 0)))
    return masked_mean(-jnp.exp(jnp.where(advantages >= 0, at_most, at_least)) * advantages, mask)


def entropy_loss(
    logits: Heads,
    *,
    normalised: bool = False,
    legal: Heads | None = None,
    used: Heads | None = None,
    mask: ArrayLike | None = None,
) -> jax.Array:
    """Minus the entropy, summed over the heads in use; `normalised` as in AlphaStar.

    rlax's takes one head and no legal actions, and counts masked steps in its mean.
    """
    check_heads(logits, legal=legal)
    measure = normalised_entropy if normalised else entropy
    terms = {head: measure(logits[head], legal=(legal or {}).get(head)) for head in logits}
    return -masked_mean(sum_heads(terms, used), mask)
