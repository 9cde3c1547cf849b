"""AlphaStar's network where each idle unit takes an order, on made-up and crowded positions."""

import jax
import numpy as np
import pytest

import agents
import games
from games.strategy import orders

SPEC = games.make("microrts").spec
NETWORK = agents.make_network(SPEC, agents.Architecture(torso="alphastar_small"))
B, RNG, HEADS = 64, np.random.default_rng(0), sorted(SPEC.actions)
# Fresh output layers are nearly zero, which would hide mistakes.
PARAMS = jax.tree.map(
    lambda x: np.float32(RNG.normal(size=x.shape) / np.sqrt(x.shape[0] + 8)),
    jax.eval_shape(NETWORK.init, jax.random.key(0)),
)


def crowded():
    """All the orders act on six cells, and the budget pays for two or three of them."""
    seen = jax.tree.map(
        lambda x: RNG.integers(2, size=(B, *x.shape)).astype(x.dtype), SPEC.observation
    )
    masks = seen["masks"]
    masks["cell"] = RNG.integers(6, size=masks["cell"].shape).astype(masks["cell"].dtype)
    masks["budget"] += 2
    masks["cost"][:, 0] = masks["claims"][:, 0] = 0
    legal = {
        head: (RNG.random((B, n)) < 0.5) | (np.arange(n) == 0) for head, n in SPEC.actions.items()
    }
    zeros, no = np.zeros(B, np.float32), np.zeros(B, bool)
    return games.TimeStep(seen, zeros, no, no, legal, no, zeros)


@pytest.mark.long
def test_sampled_orders_fit_together_and_each_depends_on_those_before_it():
    step, memory = crowded(), NETWORK.initial_memory(B)
    decide = jax.jit(agents.policy.decide, static_argnums=0)
    decision, _ = jax.device_get(decide(NETWORK, PARAMS, step, memory, jax.random.key(0)))
    masks, chosen = (
        step.observation["masks"],
        np.stack([decision.action[head] for head in HEADS], 1),
    )
    for index, choices in enumerate(chosen):
        assert all(step.legal[head][index, c] for head, c in zip(HEADS, choices, strict=True))
        cells = masks["cell"][index, range(len(HEADS)), choices][masks["claims"][index, choices]]
        assert len(set(cells)) == len(cells)
        assert masks["cost"][index, choices].sum() <= masks["budget"][index]
    assert (chosen > 0).mean() > 0.8
    assert all(each.all() for each in orders.used(masks, step.legal, decision.action).values())

    @jax.jit
    def forced(action):
        steps, action = jax.tree.map(lambda x: x[None], (step, action))
        logits = NETWORK.apply(PARAMS, steps, memory, action)[0].logits
        return [jax.nn.softmax(logits[head][0]) for head in HEADS]

    def same(action):
        pairs = zip(forced(action), HEADS, strict=True)
        return [np.allclose(p, jax.nn.softmax(decision.logits[h]), atol=1e-5) for p, h in pairs]

    assert same(decision.action) == [True] * 4
    assert same(decision.action | {HEADS[1]: 0 * chosen[:, 1]}) == [True, True, False, False]
