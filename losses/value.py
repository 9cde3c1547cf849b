"""Value losses. Each is a scalar to minimise: the mean over `mask`, or 0 if that is empty."""

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient
from jax.typing import ArrayLike

from losses.categorical import pick
from losses.inputs import booleans, floats
from losses.masking import masked_mean, zero_outside
from losses.returns import td_lambda_returns


def value_loss(v: ArrayLike, targets: ArrayLike, *, mask: ArrayLike | None = None) -> jax.Array:
    """½ (target − V)², by `rlax.l2_loss`."""
    import rlax

    v, targets = zero_outside(mask, *floats(v=v, targets=targets))
    return masked_mean(rlax.l2_loss(v, stop_gradient(targets)), mask)


def td_lambda_loss(
    v_tm1: ArrayLike,
    v_t: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    lambda_: ArrayLike,
    *,
    truncated_t: ArrayLike | None = None,
    mask: ArrayLike | None = None,
) -> jax.Array:
    """½ (G^λ − V)², with no importance weights: AlphaStar's value loss."""
    returns = td_lambda_returns(r_t, discount_t, v_t, lambda_, truncated_t=truncated_t)
    return value_loss(v_tm1, returns, mask=mask)


def value_cloning_loss(
    v: ArrayLike, stored_v: ArrayLike, *, mask: ArrayLike | None = None
) -> jax.Array:
    """(V − V_stored)², for replayed steps.

    Rolnick et al., "Experience Replay for Continual Learning" (CLEAR).
    """
    return 2 * value_loss(v, stored_v, mask=mask)


def q_learning_loss(
    q_tm1: ArrayLike,
    a_tm1: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    q_t: ArrayLike,
    *,
    delta: float = 1.0,
    legal_t: ArrayLike | None = None,
    mask: ArrayLike | None = None,
) -> jax.Array:
    """Huber(r + γ max_a' Q(s', a') − Q(s, a)), for action values `[..., A]`.

    The maximum is over the legal actions, and 0 if there are none. Kabaghe and Roy, "AI Agent
    for Ice Hockey Atari 2600", section 5.3. The Huber loss is rlax's. The error is not, because
    `rlax.q_learning` takes no legal actions, and reads an action past the end as the last one.
    """
    import rlax

    q_tm1, q_t = floats(q_tm1=q_tm1, q_t=q_t)
    q_a, r_t, discount_t = floats(q_a=pick(q_tm1, a_tm1), r_t=r_t, discount_t=discount_t)
    legal = booleans("legal_t", legal_t, q_t.shape, absent=True)
    v_t = jnp.where(legal.any(axis=-1), jnp.where(legal, q_t, -jnp.inf).max(axis=-1), 0)
    q_a, targets = zero_outside(mask, q_a, stop_gradient(r_t + discount_t * v_t))
    return masked_mean(rlax.huber_loss(q_a - targets, delta), mask)
