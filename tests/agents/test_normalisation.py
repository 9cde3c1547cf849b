"""Running statistics, held to NumPy's over all the rows at once."""

import types

import jax
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.networks import normalisation


@settings(max_examples=10)
@given(st.integers(0, 2**31), st.sampled_from([0, 1e3]))
def test_batches_add_up_to_the_statistics_of_all_real_transitions(seed, offset):
    rng = np.random.default_rng(seed)
    seen, reward = offset + rng.normal(size=(3, 6, 4, 2, 3)), rng.normal(size=(3, 6, 4))
    mask = (rng.random((3, 5, 4)) < 0.7) & (np.arange(3) != seed % 4)[:, None, None]
    like = {"view": jax.ShapeDtypeStruct((2, 3), np.float32)}
    params = {normalisation.KEY: normalisation.blank(like, 1)}
    for x, r, m in zip(seen, reward, mask, strict=True):
        steps = types.SimpleNamespace(reward=r)
        unroll = types.SimpleNamespace(own_observation={"view": x}, steps=steps, mask=m)
        params = normalisation.updated(params, unroll)
    rows = seen[:, :-1][mask].reshape(-1, 3)
    found = normalisation.standardised(params[normalisation.KEY], {"view": rows})["view"]
    np.testing.assert_allclose(found, (rows - rows.mean(0)) / rows.std(0), atol=2e-3)
    unit = 10 * np.sqrt((reward[:, 1:][mask] ** 2).mean())
    np.testing.assert_allclose(normalisation.reward_unit(params), unit, rtol=1e-4)
