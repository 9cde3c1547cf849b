"""The reasons that docstrings give for not calling rlax. If one fails, rlax may serve there now."""

import jax
import jax.numpy as jnp
import numpy as np
import rlax

import losses
from tests.losses.oracles import close


def test_rlax_borrows_from_the_next_episode_at_a_time_limit():
    v, r, one = jnp.array([1.0, 1, 100, 100]), jnp.zeros(4), jnp.ones(4)
    truncated = jnp.arange(4) == 1
    cut = jnp.where(truncated, 0.0, 1.0)
    values = jnp.append(v, 100)
    close(rlax.truncated_generalized_advantage_estimation(r, one, cut, values)[1], 99)
    close(rlax.vtrace_td_error_and_advantage(v, v, r, one, one, cut).pg_advantage[1], 99)
    close(losses.gae(v, v, r, one, 1.0, truncated_t=truncated), 0)
    close(losses.vtrace(v, v, r, one, r, truncated_t=truncated).advantages, 0)


def test_rlax_is_not_finite_when_actions_are_ruled_out():
    nothing, first = jnp.full(2, -jnp.inf), jnp.array([0, -jnp.inf])
    softmax = rlax.softmax()
    for ours, theirs in [
        (losses.log_prob(nothing, 0), softmax.logprob(jnp.array(0), nothing)),
        (losses.entropy(nothing), softmax.entropy(nothing)),
        (losses.kl(nothing, nothing), softmax.kl(nothing, nothing)),
        (losses.kl(jnp.zeros(2), first), softmax.kl(jnp.zeros(2), first)),
    ]:
        assert np.isfinite(ours)
        assert not np.isfinite(theirs)


def test_rlax_counts_masked_steps_in_its_mean():
    logits, a, one, mask = jnp.zeros((2, 2)), jnp.zeros(2, int), jnp.ones(2), jnp.array([1.0, 0])
    ours = losses.policy_gradient_loss(losses.log_prob(logits, a), one, mask=mask)
    close(rlax.policy_gradient_loss(logits, a, one, mask), ours / 2)
    close(rlax.entropy_loss(logits, mask), losses.entropy_loss({"a": logits}, mask=mask) / 2)


def test_an_overflowing_ratio_spoils_the_gradient_of_rlax_ppo():
    log_rho, one = jnp.array([200.0]), jnp.ones(1)
    theirs = jax.grad(lambda x: rlax.clipped_surrogate_pg_loss(jnp.exp(x), one, 0.2))
    assert np.isnan(theirs(log_rho))
    assert jax.grad(losses.ppo_loss)(log_rho, one) == 0


def test_rlax_reads_an_action_past_the_end_as_the_last():
    step = (jnp.array([5.0, 7.0]), jnp.array(2), 0.0, 0.0, jnp.zeros(2))
    assert rlax.q_learning(*step) == -7
    assert np.isnan(losses.q_learning_loss(*step))
