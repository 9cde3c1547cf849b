"""Categorical distributions over the last axis, finite under any mask.

An action is out of play if `legal` is false for it or its logit is −∞. A `Normal` in place of
logits is passed on to distrax.
"""

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from losses.inputs import booleans, floats, refusal, shaped
from losses.normal import Normal, total

type Logits = ArrayLike | Normal

# Its exponential is exactly 0, yet sums and products of it stay finite.
_IMPOSSIBLE = -1e9


def log_softmax(logits: ArrayLike, *, legal: ArrayLike | None = None) -> jax.Array:
    """Log-probabilities: about −1e9 for actions out of play, and uniform if all of them are."""
    return _normalise(logits, legal)[0]


def log_prob(logits: Logits, action: ArrayLike, *, legal: ArrayLike | None = None) -> jax.Array:
    """log π(action), for integer actions `[...]` and logits `[..., A]`.

    rlax's softmax takes no `legal`, and gives NaN if every logit is −∞.
    """
    if isinstance(logits, Normal):
        return total(logits.distribution.log_prob(floats(action=action, loc=logits.loc)[0]), legal)
    return pick(log_softmax(logits, legal=legal), action)


def entropy(logits: Logits, *, legal: ArrayLike | None = None) -> jax.Array:
    """−Σ p log p, in nats; 0 if nothing is legal.

    rlax's is slower, and gives NaN if every logit is −∞.
    """
    if isinstance(logits, Normal):
        return total(logits.distribution.entropy(), legal)
    log_p, in_play = _normalise(logits, legal)
    return -jnp.sum(jnp.exp(log_p) * jnp.where(in_play, log_p, 0), axis=-1)


def normalised_entropy(logits: Logits, *, legal: ArrayLike | None = None) -> jax.Array:
    """Entropy over the log of the head's size, illegal actions counted, as in AlphaStar."""
    if isinstance(logits, Normal):
        raise ValueError("A continuous head has no number of actions to normalise its entropy by.")
    return entropy(logits, legal=legal) / jnp.log(max(jnp.asarray(logits).shape[-1], 2))


def kl(p_logits: Logits, q_logits: Logits, *, legal: ArrayLike | None = None) -> jax.Array:
    """KL(p ‖ q); 0 if nothing is legal, and huge but finite if q rules out an action of p.

    rlax's is slower, and gives NaN and ∞ in these two cases.
    """
    if isinstance(p_logits, Normal) and isinstance(q_logits, Normal):
        floats(p_loc=p_logits.loc, q_loc=q_logits.loc)
        return total(p_logits.distribution.kl_divergence(q_logits.distribution), legal)
    if isinstance(p_logits, Normal) or isinstance(q_logits, Normal):
        raise ValueError("A KL needs two normal distributions, or two arrays of logits.")
    p_logits, q_logits = floats(p_logits=p_logits, q_logits=q_logits)
    log_p, in_play = _normalise(p_logits, legal)
    log_q = log_softmax(q_logits, legal=legal)
    return jnp.sum(jnp.exp(log_p) * jnp.where(in_play, log_p - log_q, 0), axis=-1)


def pick(per_action: jax.Array, action: ArrayLike) -> jax.Array:
    """The entry of each action. One past the end gives NaN, never another action's entry."""
    index = shaped("action", action, per_action.shape[:-1])
    if not jnp.issubdtype(index.dtype, jnp.integer):
        raise ValueError(f"Expected integer actions, got {index.dtype}.")
    return jnp.take_along_axis(per_action, index[..., None], axis=-1, mode="fill")[..., 0]


def _normalise(logits: ArrayLike, legal: ArrayLike | None) -> tuple[jax.Array, jax.Array]:
    """Log-probabilities, and which actions are in play. A NaN logit stays NaN."""
    (logits,) = floats(logits=logits)
    chex.assert_shape(logits, (..., None), **refusal("Expected logits of shape [..., A]."))
    in_play = booleans("legal", legal, logits.shape, absent=True) & ~(logits <= _IMPOSSIBLE)
    return jax.nn.log_softmax(jnp.where(in_play, logits, _IMPOSSIBLE)), in_play
