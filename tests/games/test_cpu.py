"""The optimisation barriers are in programs for a CPU alone, and change no result."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import games
from games.contract import init_batch
from games.cpu import barrier


@pytest.mark.parametrize("name", ["ministar", "minicraft"])
def test_only_a_program_for_a_cpu_has_barriers(name):
    game = games.make(name)
    traced = jax.jit(lambda key: init_batch(game, key, 2)).trace(jax.random.key(0))
    for platform in ("cpu", "cuda", "tpu"):
        program = traced.lower(lowering_platforms=(platform,)).as_text()
        assert ("optimization_barrier" in program) == (platform == "cpu")


def test_gradients_pass_through_a_barrier_beside_leaves_that_have_none():
    def loss(x):
        tree = barrier({"sine": jnp.sin(x), "positive": x > 0, "key": jax.random.key(0)})
        return tree["sine"] * tree["positive"]

    x, slopes = jnp.array([-1.0, 0.5, 2.0]), jax.jit(jax.vmap(jax.grad(loss)))
    np.testing.assert_allclose(slopes(x), [0, np.cos(0.5), np.cos(2)], rtol=1e-6)
    assert (
        "optimization_barrier" not in slopes.trace(x).lower(lowering_platforms=("tpu",)).as_text()
    )
