"""Continuous heads, held to SciPy and to the closed form of the KL divergence."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import losses


@given(st.integers(0, 2**31))
def test_only_the_numbers_that_count_add_up(seed):
    rng = np.random.default_rng(seed)
    (a, log_s, b, log_t, x), legal = rng.normal(size=(5, 4, 3)), rng.random((4, 3)) < 0.7
    p, q, s, t = losses.Normal(a, log_s), losses.Normal(b, log_t), np.exp(log_s), np.exp(log_t)
    kl = log_t - log_s + (s**2 + (a - b) ** 2) / (2 * t**2) - 0.5
    for found, terms in [
        (losses.log_prob(p, x, legal=legal), stats.norm(a, s).logpdf(x)),
        (losses.entropy(p, legal=legal), stats.norm(a, s).entropy()),
        (losses.kl(p, q, legal=legal), kl),
    ]:
        np.testing.assert_allclose(found, (terms * legal).sum(axis=-1), rtol=1e-4, atol=1e-5)
