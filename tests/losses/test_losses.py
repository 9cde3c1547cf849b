"""The scalar losses: policy, value, imitation, and AlphaStar's split ones."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax
import scipy.special
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import losses
from tests.losses import oracles
from tests.losses.oracles import T, close, paths

rngs = st.integers(0, 2**32 - 1).map(np.random.default_rng)
masks = st.lists(st.booleans(), min_size=T, max_size=T).filter(any).map(np.array)

# Losses of a prediction x and a constant y, with each step's term written out.
PAIRWISE = {
    losses.policy_gradient_loss: lambda x, y: -x * y,
    losses.clipped_advantage_loss: lambda x, y: -x * max(y, 0),
    losses.ppo_loss: lambda x, y: -min(np.exp(x) * y, np.clip(np.exp(x), 0.8, 1.2) * y),
    losses.value_loss: lambda x, y: (x - y) ** 2 / 2,
    losses.value_cloning_loss: lambda x, y: (x - y) ** 2,
}
pairwise = pytest.mark.parametrize("loss", PAIRWISE)


@functools.cache
def with_gradient(loss, argnums=0, **options):
    """Compiled once for all of a test's examples."""
    return jax.jit(jax.value_and_grad(loss, argnums), **options)


@pairwise
@given(rngs, masks)
def test_a_loss_is_the_mean_of_its_terms_over_the_mask(loss, rng, mask):
    x, y = rng.normal(size=(2, T)).astype("f")
    close(jax.jit(loss)(x, y, mask=mask), np.mean(list(map(PAIRWISE[loss], x[mask], y[mask]))))


@pairwise
def test_masked_steps_and_constants_get_no_gradient(loss):
    x, y = jnp.array([-0.1, -jnp.inf, jnp.nan]), jnp.array([2.0, jnp.nan, jnp.inf])
    value, (dx, dy) = jax.value_and_grad(loss, (0, 1))(x, y, mask=jnp.array([1, 0, 0]))
    close(value, PAIRWISE[loss](-0.1, 2.0))
    assert dx[0] != 0
    assert not np.any([*dx[1:], *dy])
    value, dx = jax.value_and_grad(loss)(x, y, mask=jnp.zeros(3, bool))
    assert not np.any([value, *dx])


@pairwise
def test_losses_vmap_and_refuse_to_broadcast(loss):
    x, y = np.random.default_rng(0).normal(size=(2, 4, 3)).astype("f")
    close(jax.vmap(loss)(x, y).mean(), loss(x, y))
    with pytest.raises(ValueError, match="one shape"):
        loss(x, y[:, :1])
    with pytest.raises(ValueError, match="mask"):
        loss(x, y, mask=np.ones(3))


def test_ppo_has_no_gradient_beyond_the_clip_even_if_the_ratio_overflows():
    log_rho, advantages = jnp.array([0.5, 200.0, -0.5, 0.5]), jnp.array([1.0, 1.0, -1.0, -1.0])
    close(jax.grad(losses.ppo_loss)(log_rho, advantages), [0, 0, 0, np.exp(0.5) / 4])


def test_policy_losses_match_rlax():
    rng = np.random.default_rng(0)
    logits, (x, y), a = rng.normal(size=(T, 4)), rng.normal(size=(2, T)), rng.integers(4, size=T)
    ours = losses.policy_gradient_loss(losses.log_prob(logits, a), y)
    close(ours, rlax.policy_gradient_loss(logits, a, y, np.ones(T)))
    close(losses.ppo_loss(x, y, epsilon=0.1), rlax.clipped_surrogate_pg_loss(np.exp(x), y, 0.1))
    close(losses.entropy_loss({"a": logits}), rlax.entropy_loss(logits, np.ones(T)))


@given(paths(), masks)
def test_td_lambda_loss_pulls_values_to_fixed_returns(path, mask):
    error = path["v_tm1"] - oracles.td_lambda(**path, lambda_=0.8)
    loss = with_gradient(losses.td_lambda_loss, (0, 1))
    *arrays, truncated_t = path.values()
    value, (dv_tm1, dv_t) = loss(*arrays, 0.8, truncated_t=truncated_t, mask=mask)
    close(value, (error[mask] ** 2).mean() / 2)
    close(dv_tm1, error * mask / mask.sum())
    assert not dv_t.any()


@given(rngs, masks)
def test_q_learning_matches_a_loop_and_rlax(rng, mask):
    q_tm1, q_t = 2 * rng.normal(size=(2, T, 3)).astype("f")
    a, r, d = rng.integers(3, size=T), rng.normal(size=T), rng.choice([0, 0.9], T)
    legal = rng.random((T, 3)) < 0.5
    errors = [r[t] + d[t] * max(q_t[t, legal[t]], default=0) - q_tm1[t, a[t]] for t in range(T)]
    loss = with_gradient(losses.q_learning_loss, 4)
    value, dq_t = loss(q_tm1, a, r, d, q_t, legal_t=legal, mask=mask)
    close(value, scipy.special.huber(1, errors)[mask].mean())
    assert not dq_t.any()
    theirs = rlax.huber_loss(jax.vmap(rlax.q_learning)(q_tm1, a, r, d, q_t)).mean()
    close(loss(q_tm1, a, r, d, q_t)[0], theirs)


@given(rngs, masks)
def test_losses_over_heads_sum_the_heads_in_use(rng, mask):
    sizes = {"type": 3, "target": 5}
    ours, other = ({h: rng.normal(size=(T, n)) for h, n in sizes.items()} for _ in range(2))
    actions = {"type": rng.integers(3, size=T), "target": rng.integers(4, size=T)}
    legal = {"target": np.tile(np.arange(5) < 4, (T, 1))}
    options = {"legal": legal, "used": {"target": actions["type"] == 0}, "mask": mask}

    def expected(term):
        total = 0
        for t in np.flatnonzero(mask):
            for head in ["type", "target"] if actions["type"][t] == 0 else ["type"]:
                p, q = (scipy.special.softmax(x[head][t, :4]) for x in (ours, other))
                total += term(p, q, actions[head][t], sizes[head])
        return total / mask.sum()

    entropy = scipy.stats.entropy
    close(
        losses.imitation_loss(ours, actions, **options), expected(lambda p, q, a, n: -np.log(p[a]))
    )
    close(losses.entropy_loss(ours, **options), expected(lambda p, q, a, n: -entropy(p)))
    close(
        losses.entropy_loss(ours, normalised=True, **options),
        expected(lambda p, q, a, n: -entropy(p) / np.log(n)),
    )
    for loss in (losses.teacher_kl_loss, losses.policy_cloning_loss):
        close(loss(ours, other, **options), expected(lambda p, q, a, n: entropy(q, p)))


def test_the_student_learns_and_the_teacher_does_not():
    student, teacher = {"a": jnp.zeros(2)}, {"a": jnp.log(jnp.array([0.9, 0.1]))}
    d_student, d_teacher = jax.grad(losses.teacher_kl_loss, (0, 1))(student, teacher)
    close(d_student["a"], [-0.4, 0.4])
    assert not d_teacher["a"].any()


@given(paths(), rngs, masks)
def test_split_losses_correct_each_group_by_its_own_ratio(path, rng, mask):
    groups = (("type",), ("delay",), ("units", "point"))
    heads = [head for group in groups for head in group]
    log_pi, log_mu = ({h: -rng.random(T, "f") for h in heads} for _ in range(2))
    used = {head: rng.random(T) < 0.6 for head in ("units", "point")}
    for head in used:  # whatever an unused argument holds must not matter
        log_mu[head][~used[head]] = np.nan

    def upgo(log_rho):
        return np.minimum(np.exp(log_rho), 1) * (oracles.upgo(**path) - path["v_tm1"])

    for loss, advantages in {
        losses.split_vtrace_loss: lambda log_rho: oracles.vtrace(**path, log_rho=log_rho)[1],
        losses.split_upgo_loss: upgo,
    }.items():
        compiled = with_gradient(loss, static_argnames="groups")
        value, gradient = compiled(log_pi, log_mu, **path, groups=groups, used=used, mask=mask)
        for group in groups:
            log_rho = sum(np.where(used.get(h, True), log_pi[h] - log_mu[h], 0) for h in group)
            for head in group:
                close(gradient[head], -advantages(log_rho) * used.get(head, 1) * mask / mask.sum())
        close(value, sum(gradient[head] @ log_pi[head] for head in heads))


@pytest.mark.parametrize("loss", [losses.split_vtrace_loss, losses.split_upgo_loss])
@pytest.mark.parametrize(
    "wrong",
    [
        {"groups": [["a"]]},
        {"groups": [["a", "b"], ["b"]]},
        {"used": {"c": np.ones(3)}},
        {"used": {"a": np.ones((3, 1))}},
        {"log_mu_a": {"a": np.ones(3)}},
        {"log_mu_a": {"a": np.ones(1), "b": np.ones(1)}},
    ],
)
def test_split_losses_refuse_heads_that_do_not_match(loss, wrong):
    x, heads = np.ones(3), {"a": np.ones(3), "b": np.ones(3)}
    good = {"log_pi_a": heads, "log_mu_a": heads, "v_tm1": x, "v_t": x, "r_t": x, "discount_t": x}
    with pytest.raises(ValueError, match=next(iter(wrong))):
        loss(**good | wrong)
