"""Multi-step returns and advantages. Each is a recursion, run backwards in time."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient
from jax.typing import ArrayLike

from losses.inputs import booleans, coefficient, sequences


class VTrace(NamedTuple):
    """What `vtrace` returns.

    Attributes:
        targets: `[T, ...]`, the value targets v_t.
        advantages: `[T, ...]`, ρ_t (r_t + γ_t v_{t+1} − V_t).
    """

    targets: jax.Array
    advantages: jax.Array


def td_lambda_returns(
    r_t: ArrayLike,
    discount_t: ArrayLike,
    v_t: ArrayLike,
    lambda_: ArrayLike,
    *,
    truncated_t: ArrayLike | None = None,
) -> jax.Array:
    """G_t = r_t + γ_t ((1 − λ) V_{t+1} + λ G_{t+1}), with λ a scalar or `[T, ...]`.

    Sutton and Barto, "Reinforcement Learning: An Introduction", chapter 12. This is
    `rlax.lambda_returns`, with λ set to 0 at a time limit.
    """
    import rlax

    r_t, discount_t, v_t = sequences(r_t=r_t, discount_t=discount_t, v_t=v_t)
    trace = _trace(lambda_, truncated_t, r_t)
    return _each_sequence(rlax.lambda_returns, r_t, discount_t, v_t, trace)


def upgo_returns(
    v_tm1: ArrayLike,
    v_t: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    *,
    truncated_t: ArrayLike | None = None,
) -> jax.Array:
    """Follows the trajectory while the *next* action did as well as expected, else bootstraps.

    G_t = r_t + γ_t G_{t+1} if Q_{t+1} ≥ V_{t+1}, else r_t + γ_t V_{t+1}, with Q the one-step
    return. Vinyals et al., "Grandmaster level in StarCraft II using multi-agent reinforcement
    learning". rlax has no UPGO, but this is its λ-return with a λ of 0 or 1 at each step.
    """
    v_tm1, v_t, r_t, discount_t = sequences(v_tm1=v_tm1, v_t=v_t, r_t=r_t, discount_t=discount_t)
    upgoing = r_t + discount_t * v_t >= v_tm1
    follow = jnp.concatenate([upgoing[1:], jnp.zeros_like(upgoing[:1])])
    return td_lambda_returns(r_t, discount_t, v_t, follow, truncated_t=truncated_t)


def gae(
    v_tm1: ArrayLike,
    v_t: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    lambda_: ArrayLike,
    *,
    truncated_t: ArrayLike | None = None,
) -> jax.Array:
    """A_t = δ_t + γ_t λ A_{t+1}, with δ_t = r_t + γ_t V_{t+1} − V_t.

    Schulman et al., "High-Dimensional Continuous Control Using Generalized Advantage Estimation".
    rlax's GAE takes one sequence of values, so at a time limit it would bootstrap from the next
    episode's first state. The sum here is `rlax.discounted_returns` of δ.
    """
    v_tm1, v_t, r_t, discount_t = sequences(v_tm1=v_tm1, v_t=v_t, r_t=r_t, discount_t=discount_t)
    delta_t = r_t + discount_t * v_t - v_tm1
    return _discounted_sums(delta_t, discount_t * _trace(lambda_, truncated_t, r_t))


def vtrace(
    v_tm1: ArrayLike,
    v_t: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    log_rho_tm1: ArrayLike,
    *,
    lambda_: ArrayLike = 1.0,
    rho_bar: ArrayLike = 1.0,
    c_bar: ArrayLike = 1.0,
    truncated_t: ArrayLike | None = None,
) -> VTrace:
    """Off-policy value targets and advantages, from `log_rho_tm1` = log π(a) − log μ(a).

    v_t − V_t = ρ_t δ_t + γ_t c_t (v_{t+1} − V_{t+1}), with ρ = min(ρ̄, π/μ), c = λ min(c̄, π/μ).
    Espeholt et al., "IMPALA: Scalable Distributed Deep-RL with Importance Weighted Actor-Learner
    Architectures".

    The sum is `rlax.discounted_returns`. rlax's own V-trace is slower, fixes c̄ at 1, and at a time
    limit its advantage borrows from the next episode. It also mixes λ into the advantage's
    bootstrap, which here is v_{t+1} itself, so the two agree at λ = 1 only.
    """
    v_tm1, v_t, r_t, discount_t, log_rho_tm1 = sequences(
        v_tm1=v_tm1, v_t=v_t, r_t=r_t, discount_t=discount_t, log_rho_tm1=log_rho_tm1
    )
    ratio = jnp.exp(log_rho_tm1)
    rho = jnp.minimum(ratio, coefficient("rho_bar", rho_bar, r_t))
    c = coefficient("lambda_", lambda_, r_t) * jnp.minimum(ratio, coefficient("c_bar", c_bar, r_t))

    delta_t = r_t + discount_t * v_t - v_tm1
    targets = v_tm1 + _discounted_sums(rho * delta_t, discount_t * _trace(c, truncated_t, r_t))
    truncated = booleans("truncated_t", truncated_t, r_t.shape, absent=False)
    bootstrap = jnp.where(truncated, v_t, jnp.concatenate([targets[1:], v_t[-1:]]))
    advantages = rho * (r_t + discount_t * bootstrap - v_tm1)
    return VTrace(stop_gradient(targets), stop_gradient(advantages))


def _discounted_sums(x_t: jax.Array, decay_t: jax.Array) -> jax.Array:
    """Solves S_t = x_t + decay_t S_{t+1}, from S_T = 0."""
    import rlax

    return _each_sequence(lambda x, decay: rlax.discounted_returns(x, decay, 0.0), x_t, decay_t)


def _each_sequence(function: Callable[..., jax.Array], *arrays: jax.Array) -> jax.Array:
    """Maps a function of `[T]` arrays over the batch axes. The result carries no gradient."""
    for _ in arrays[0].shape[1:]:
        function = jax.vmap(function, in_axes=1, out_axes=1)
    return function(*stop_gradient(arrays))


def _trace(lambda_: ArrayLike, truncated_t: ArrayLike | None, like: jax.Array) -> jax.Array:
    """How much of step t + 1 is carried back into t: λ, or 0 at a time limit."""
    trace = coefficient("lambda_", lambda_, like)
    if truncated_t is not None:
        return jnp.where(booleans("truncated_t", truncated_t, like.shape, False), 0, trace)
    return jnp.broadcast_to(trace, like.shape)
