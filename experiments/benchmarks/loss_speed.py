"""Times the losses that rlax has too: both compiled, on the same inputs, with equal results.

`td_lambda_returns` calls rlax, so its row shows what our checks and batch axes add.
"""

import functools
import timeit
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import rlax

import losses

T, B, A = 64, 512, 18  # AlphaStar's batch, and Atari's actions


def cases() -> dict[str, tuple[Callable, Callable]]:
    """For each loss, our call and rlax's, with the gradient where training takes one."""
    rng = np.random.default_rng(0)
    values, r, log_rho = (rng.normal(size=(n, B)).astype(np.float32) for n in (T + 1, T, T))
    discount = np.float32(0.99) * (rng.random((T, B)) > 0.02)
    logits, other = rng.normal(size=(2, T, B, A)).astype(np.float32)
    a = rng.integers(A, size=(T, B), dtype=np.int32)
    path = (values[:-1], values[1:], r, discount, log_rho)
    columns = functools.partial(jax.vmap, in_axes=1, out_axes=1)

    grad = jax.value_and_grad
    table: dict[str, tuple[Callable, Callable, tuple]] = {
        "td_lambda_returns": (
            functools.partial(losses.td_lambda_returns, lambda_=0.8),
            columns(functools.partial(rlax.lambda_returns, lambda_=0.8)),
            (r, discount, values[1:]),
        ),
        "vtrace": (losses.vtrace, columns(_rlax_vtrace), path),
        "gae": (
            lambda r, d, v: losses.gae(v[:-1], v[1:], r, d, 0.95),
            columns(lambda r, d, v: rlax.truncated_generalized_advantage_estimation(r, d, 0.95, v)),
            (r, discount, values),
        ),
        "policy_gradient_loss": (
            grad(lambda x, a, r: losses.policy_gradient_loss(losses.log_prob(x, a), r)),
            grad(lambda x, a, r: jax.vmap(rlax.policy_gradient_loss)(x, a, r, r * 0 + 1).mean()),
            (logits, a, r),
        ),
        "ppo_loss": (
            grad(losses.ppo_loss),
            grad(lambda x, r: rlax.clipped_surrogate_pg_loss(jnp.exp(x).ravel(), r.ravel(), 0.2)),
            (log_rho, r),
        ),
        "entropy": (
            grad(lambda x: losses.entropy(x).mean()),
            grad(lambda x: -jax.vmap(rlax.entropy_loss)(x, x[..., 0] * 0 + 1).mean()),
            (logits,),
        ),
        "kl": (
            grad(lambda q, p: losses.kl(p, q).mean()),
            grad(lambda q, p: rlax.categorical_kl_divergence(p, q).mean()),
            (logits, other),
        ),
        "q_learning_loss": (
            grad(losses.q_learning_loss),
            grad(lambda *x: rlax.huber_loss(jax.vmap(jax.vmap(rlax.q_learning))(*x)).mean()),
            (logits, a, r, discount, other),
        ),
    }
    return {
        name: (_compiled(ours, inputs), _compiled(theirs, inputs))
        for name, (ours, theirs, inputs) in table.items()
    }


def calls_per_second(call: Callable, seconds: float) -> float:
    """From the median time of a call, which a busy moment does not move."""
    once = timeit.timeit(call, number=1)
    return 1 / float(np.median(timeit.repeat(call, number=1, repeat=int(seconds / once) + 1)))


def _compiled(function: Callable, inputs: tuple) -> Callable:
    inputs = jax.device_put(inputs)
    program = jax.jit(function).lower(*inputs).compile()
    return lambda: jax.block_until_ready(program(*inputs))


def _rlax_vtrace(v_tm1: jax.Array, *others: jax.Array) -> tuple:
    v_t, r_t, discount_t, log_rho = others
    out = rlax.vtrace_td_error_and_advantage(v_tm1, v_t, r_t, discount_t, jnp.exp(log_rho))
    return v_tm1 + out.errors, out.pg_advantage
