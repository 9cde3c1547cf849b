import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax
from hypothesis import given
from hypothesis import strategies as st

import losses
from tests.losses import oracles
from tests.losses.oracles import T, close, paths

lambdas = st.sampled_from([0.0, 0.3, 0.8, 1.0])
log_rhos = st.integers(0, 999).map(lambda s: np.random.default_rng(s).normal(size=T).astype("f"))

# Every return as a function of the same five arrays.
RETURNS = {
    "td_lambda": lambda v_tm1, **path: losses.td_lambda_returns(**path, lambda_=1.0),
    "upgo": losses.upgo_returns,
    "gae": lambda **path: losses.gae(**path, lambda_=1.0) + jax.lax.stop_gradient(path["v_tm1"]),
    "vtrace": lambda **path: losses.vtrace(**path, log_rho_tm1=0 * path["r_t"]).targets,
}
every_return = pytest.mark.parametrize("returns", RETURNS.values(), ids=RETURNS)


def path_of(r_t, v_tm1=None, v_t=None, discount=1.0, truncated_t=None, dtype=jnp.float32):
    zeros = [0] * len(r_t)
    return {
        "v_tm1": jnp.array(v_tm1 or zeros, dtype),
        "v_t": jnp.array(v_t or zeros, dtype),
        "r_t": jnp.array(r_t, dtype),
        "discount_t": jnp.full(len(r_t), discount),
        "truncated_t": jnp.array(truncated_t or zeros, bool),
    }


@given(paths(), lambdas)
def test_td_lambda_and_gae_match_the_mean_of_n_step_returns(path, lambda_):
    expected = oracles.td_lambda(**path, lambda_=lambda_)
    rest = {name: x for name, x in path.items() if name != "v_tm1"}
    close(jax.jit(losses.td_lambda_returns)(**rest, lambda_=lambda_), expected)
    close(jax.jit(losses.gae)(**path, lambda_=lambda_), expected - path["v_tm1"])


@given(paths())
def test_upgo_matches_its_definition(path):
    close(jax.jit(losses.upgo_returns)(**path), oracles.upgo(**path))


@given(paths(), log_rhos, lambdas, st.sampled_from([0.7, 1.0, 3.0]), st.sampled_from([0.5, 1.0]))
def test_vtrace_matches_its_sum(path, log_rho, lambda_, rho_bar, c_bar):
    options = {"lambda_": lambda_, "rho_bar": rho_bar, "c_bar": c_bar}
    actual = jax.jit(losses.vtrace)(**path, log_rho_tm1=log_rho, **options)
    close(actual, oracles.vtrace(**path, log_rho=log_rho, **options))


@pytest.mark.parametrize("lambda_", [0.6, 1.0])
def test_returns_match_rlax_without_time_limits(lambda_):
    v, r, log_rho = np.random.default_rng(0).normal(size=(3, 9)).astype("f")
    r, log_rho, d = r[1:], log_rho[1:], np.float32([0.9, 0.9, 0, 0.9, 1, 1, 0.5, 0.9])
    close(losses.td_lambda_returns(r, d, v[1:], lambda_), rlax.lambda_returns(r, d, v[1:], lambda_))
    close(
        losses.gae(v[:-1], v[1:], r, d, lambda_),
        rlax.truncated_generalized_advantage_estimation(r, d, lambda_, v),
    )
    ours = losses.vtrace(v[:-1], v[1:], r, d, log_rho, lambda_=lambda_)
    theirs = rlax.vtrace_td_error_and_advantage(v[:-1], v[1:], r, d, np.exp(log_rho), lambda_)
    close(ours.targets, v[:-1] + theirs.errors)
    assert np.allclose(ours.advantages, theirs.pg_advantage, atol=1e-5) == (lambda_ == 1)


@every_return
def test_batch_axes_equal_vmap(returns):
    rng = np.random.default_rng(0)
    path = {name: rng.random((T, 2, 3), "f") for name in ("v_tm1", "v_t", "r_t", "discount_t")}
    path["truncated_t"] = rng.random((T, 2, 3)) < 0.3
    mapped = jax.vmap(jax.vmap(lambda p: returns(**p), 1, 1), 1, 1)
    close(returns(**path), mapped(path))


def test_no_advantage_is_borrowed_across_a_time_limit():
    path = path_of([0] * 4, [1, 1, 100, 100], [1, 1, 100, 100], truncated_t=[0, 1, 0, 0])
    close(losses.vtrace(**path, log_rho_tm1=jnp.zeros(4)).advantages, 0)
    for returns in RETURNS.values():
        close(returns(**path) - path["v_tm1"], 0)


@every_return
def test_the_last_reward_of_an_unroll_counts(returns):
    close(returns(**path_of([0, 0, 1], discount=0.5)), [0.25, 0.5, 1])


@every_return
@pytest.mark.parametrize("dtype", [jnp.int32, jnp.bfloat16, jnp.float16])
def test_narrow_inputs_are_computed_in_float32(returns, dtype):
    result = returns(**path_of([1, 0, 1], discount=0.5, dtype=dtype))
    assert result.dtype == jnp.float32
    close(result, [1.25, 0.5, 1])


def test_targets_and_advantages_carry_no_gradient():
    def total(v, r, lambda_):
        path = path_of([0] * 3) | {"v_tm1": v, "v_t": 2 * v, "r_t": r}
        trace = losses.vtrace(**path, log_rho_tm1=-r, lambda_=lambda_)
        return sum(x.sum() for x in [*trace, *(returns(**path) for returns in RETURNS.values())])

    for gradient in jax.grad(total, (0, 1, 2))(jnp.arange(3.0), jnp.ones(3), 0.5):
        assert not gradient.any()


def test_upgo_tests_the_next_step():
    close(losses.upgo_returns(**path_of([0, 0, 0], [0, 1, 0], [1, 0, 5])), [1, 5, 5])


def test_vtrace_survives_extreme_ratios():
    trace = losses.vtrace(**path_of([1, 1, 1]), log_rho_tm1=jnp.array([1e4, -jnp.inf, jnp.inf]))
    close(trace.targets, [1, 0, 1])


@every_return
@pytest.mark.parametrize("name", ["v_t", "discount_t", "truncated_t"])
@pytest.mark.parametrize("shape", [(), (1,), (4,), (3, 1)])
def test_wrong_shapes_raise(returns, name, shape):
    with pytest.raises(ValueError, match=name):
        returns(**path_of([0, 0, 1]) | {name: jnp.ones(shape)})


def test_a_time_axis_and_a_fitting_lambda_are_required():
    with pytest.raises(ValueError, match=r"\[T, ...\]"):
        losses.td_lambda_returns(1.0, 1.0, 1.0, 1.0)
    with pytest.raises(ValueError, match="lambda_"):
        losses.td_lambda_returns(*jnp.ones((3, 4, 2)), jnp.ones(2))


def test_importing_loads_nothing_heavy():
    code = "import sys, losses; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "losses" in loaded
    assert not {"flax", "orbax", "envpool", "matplotlib", "gymnasium"} & set(loaded)
    assert not {"rlax", "distrax", "tensorflow_probability", "scipy"} & set(loaded)
