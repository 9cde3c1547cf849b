import re

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import agents
import games
from agents.networks import torsos
from games import TimeStep, wrappers
from games.minerl.spaces import SPEC

CRAFTING = ("craft", "nearbyCraft", "nearbySmelt")


def test_the_minerl_network_has_the_papers_sizes():
    spec = wrappers.spec_with_previous(wrappers.spec_with_multiplier(SPEC, 40))
    architecture = agents.Architecture(torso="minerl", lstm=256, inventory_heads=CRAFTING)
    shapes = jax.eval_shape(agents.make_network(spec, architecture).init, jax.random.key(0))

    def sizes(layers, kind):
        return [layer["kernel"].shape[-1] for name, layer in layers.items() if kind in name]

    assert (len(sizes(shapes["image_0"], "Conv")), sizes(shapes["image_0"], "Dense")) == (15, [256])
    assert sizes(shapes["vector"], "Dense") == sizes(shapes["inventory"], "Dense") == [256, 64]
    inputs = {head: shapes[f"policy_{head}"]["kernel"].shape[0] for head in spec.actions}
    assert inputs == {head: 256 + 64 * (head in CRAFTING) for head in spec.actions}


def test_the_inventory_branch_reaches_only_its_heads():
    architecture = agents.Architecture(torso="minerl", width=4, inventory_heads=["craft"])
    network, rng = agents.make_network(SPEC, architecture), np.random.default_rng(0)
    shapes = jax.eval_shape(network.init, jax.random.key(0))
    params = jax.tree.map(lambda x: 0.1 * rng.standard_normal(x.shape, x.dtype), shapes)
    other = params | {"inventory": jax.tree.map(lambda x: x + 1, params["inventory"])}
    seen = jax.tree.map(lambda x: jnp.ones((1, 1, *x.shape), x.dtype), SPEC.observation)
    steps = TimeStep(seen, None, None, None, None, jnp.ones((1, 1), bool), None)
    a, b = (jax.jit(network.apply)(each, steps, ())[0].logits for each in (params, other))
    assert [head for head in a if not np.array_equal(a[head], b[head])] == ["craft"]
    with pytest.raises(ValueError, match="no head 'cook'"):
        agents.make_network(SPEC, agents.Architecture(inventory_heads=("cook",)))


@pytest.mark.parametrize(
    ("game", "torso", "lstm"),
    [("catch", "mlp", 8), ("ministar", "team", 0), ("obtain_diamond", "impala_resnet", 0)],
)
def test_bfloat16_is_used_and_stays_near_float32(game, torso, lstm):
    spec, rng = games.make(game).spec, np.random.default_rng(0)
    full, half = (
        agents.make_network(spec, agents.Architecture(torso=torso, width=8, lstm=lstm, dtype=dtype))
        for dtype in ("float32", "bfloat16")
    )
    params = jax.tree.map(
        lambda x: np.float32(
            rng.normal(size=x.shape) / np.sqrt(x.size / max(x.shape[-1:], default=1) + 4)
        ),
        jax.eval_shape(full.init, jax.random.key(0)),
    )
    seen = jax.tree.map(lambda x: rng.random((2, 3, *x.shape)).astype(x.dtype), spec.observation)
    inputs = (
        params,
        TimeStep(seen, *[None] * 4, np.ones((2, 3), bool), None),
        full.initial_memory(3),
    )
    assert re.search(
        r"(dot_general|convolution).*\(tensor<\w*bf16>, tensor<\w*bf16>\)",
        jax.jit(half.apply).lower(*inputs).as_text(),
    )
    for ours, exact in zip(
        *(jax.tree.leaves(jax.jit(n.apply)(*inputs)) for n in (half, full)), strict=True
    ):
        assert ours.dtype == jnp.float32
        np.testing.assert_allclose(ours, exact, atol=0.03 * np.abs(exact).max() + 1e-3)


@pytest.mark.parametrize("size", [(6, 7), (1, 2)])
def test_the_pooling_and_its_gradient_are_flaxs(size):
    x = np.random.default_rng(0).standard_normal((2, *size, 3), np.float32)

    def both(pool):
        return jax.jit(lambda x: (pool(x), jax.grad(lambda x: jnp.square(pool(x)).sum())(x)))(x)

    theirs = both(lambda x: nn.max_pool(x, (3, 3), (2, 2), "SAME"))
    for ours, expected in zip(both(torsos.max_pool), theirs, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-6)


@settings(max_examples=6)
@given(*[st.tuples(st.integers(1, 4), st.integers(1, 3), st.integers(0, 9))] * 2)
def test_the_folded_convolution_and_its_gradient_are_laxs(rows, columns):
    strides, blocks, spare = np.transpose([rows, columns])
    rng, layout = np.random.default_rng(0), ("NHWC", "HWIO", "NHWC")
    x = rng.standard_normal((2, *(strides * blocks + spare), 3), np.float32)
    kernel = rng.standard_normal((*(strides * blocks), 3, 5), np.float32)

    def results(conv):
        def apply(x, kernel):
            return conv(x, kernel, strides.tolist(), "VALID", dimension_numbers=layout)

        y, pull_back = jax.vjp(apply, x, kernel)
        return y, *pull_back(jnp.cos(jnp.arange(y.size)).reshape(y.shape))

    ours, theirs = jax.jit(
        lambda: (results(torsos.folded_conv), results(jax.lax.conv_general_dilated))
    )()
    for got, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-4, strict=True)
