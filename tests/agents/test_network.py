import jax
import jax.numpy as jnp
import numpy as np
import pytest

import agents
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
