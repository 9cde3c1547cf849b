"""Losses that pull a policy towards demonstrations, a teacher or its own past.

Logits are `{head: [..., A]}`. Terms are summed over heads, then averaged over `mask`.
`legal` is `{head: [..., A]}` and `used` is `{head: [...]}`; either may leave heads out.
"""

import jax
from jax.lax import stop_gradient
from jax.typing import ArrayLike

from losses.categorical import kl, log_prob
from losses.inputs import Heads, check_heads, check_same_heads
from losses.masking import masked_mean, sum_heads


def imitation_loss(
    logits: Heads,
    actions: Heads,
    *,
    legal: Heads | None = None,
    used: Heads | None = None,
    mask: ArrayLike | None = None,
) -> jax.Array:
    """The cross-entropy −log π(a) of demonstrated actions."""
    check_same_heads(logits, "actions", actions)
    check_heads(logits, legal=legal)
    terms = {
        head: -log_prob(logits[head], actions[head], legal=(legal or {}).get(head))
        for head in logits
    }
    return masked_mean(sum_heads(terms, used), mask)


def teacher_kl_loss(
    logits: Heads,
    teacher_logits: Heads,
    *,
    legal: Heads | None = None,
    used: Heads | None = None,
    mask: ArrayLike | None = None,
) -> jax.Array:
    """KL(teacher ‖ student), as AlphaStar has towards its supervised policy."""
    check_same_heads(logits, "teacher_logits", teacher_logits)
    check_heads(logits, legal=legal)
    teacher = {head: stop_gradient(teacher_logits[head]) for head in logits}
    terms = {
        head: kl(teacher[head], logits[head], legal=(legal or {}).get(head)) for head in logits
    }
    return masked_mean(sum_heads(terms, used), mask)


def reference_kl_loss(
    logits: Heads,
    reference_logits: Heads,
    *,
    legal: Heads | None = None,
    used: Heads | None = None,
    mask: ArrayLike | None = None,
) -> jax.Array:
    """KL(π ‖ ρ) to a reference policy ρ, as in magnetic mirror descent.

    Sokota et al., "A Unified Approach to Reinforcement Learning, Quantal Response Equilibria, and
    Two-Player Zero-Sum Games". A teacher's KL has the other direction.
    """
    check_same_heads(logits, "reference_logits", reference_logits)
    check_heads(logits, legal=legal)
    rho = {head: stop_gradient(reference_logits[head]) for head in logits}
    terms = {head: kl(logits[head], rho[head], legal=(legal or {}).get(head)) for head in logits}
    return masked_mean(sum_heads(terms, used), mask)


def policy_cloning_loss(
    logits: Heads,
    stored_logits: Heads,
    *,
    legal: Heads | None = None,
    used: Heads | None = None,
    mask: ArrayLike | None = None,
) -> jax.Array:
    """KL(μ ‖ π) for replayed steps: the teacher is the policy μ that played them.

    Rolnick et al., "Experience Replay for Continual Learning" (CLEAR).
    """
    return teacher_kl_loss(logits, stored_logits, legal=legal, used=used, mask=mask)
