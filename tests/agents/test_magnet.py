"""The regularised policy gradients, against their closed forms on one state."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st

import agents
import losses
from agents import Magnet, Output, Unroll
from experiments.training.exploiter import FadingBarrier
from games import TimeStep

triples = st.lists(st.floats(-1, 1), min_size=3, max_size=3).map(np.array)
weights = st.floats(0.3, 2)


def output(logits):
    return Output({"a": jnp.tile(jnp.float32(logits), (2, 1, 1))}, jnp.zeros((2, 1)))


def one_move(mu, action=0, legal=(True, True, True)):
    zeros, valid = np.zeros((2, 1), np.float32), np.array([[False], [True]])
    steps = TimeStep(
        zeros, zeros + 5, valid, zeros > 0, {"a": np.tile(legal, (2, 1, 1))}, valid, zeros
    )
    logits = {"a": losses.log_softmax(mu, legal=np.array(legal))[None, None]}
    return Unroll(steps, {"a": np.array([[action]])}, logits, zeros, (), valid[:1])


@jax.jit
@jax.value_and_grad
def regularised(logits, q, unroll, reference, pulls):
    def expected_loss(output, *_):
        return -jax.nn.softmax(output.logits["a"][0, 0]) @ q, {}

    return Magnet(objective=expected_loss, **pulls)(output(logits), unroll, reference)[0]


def best_policy(q, mu, rho, **pulls):
    given = q, one_move(mu), None if rho is None else output(rho), pulls

    def loss(logits):
        return jax.tree.map(np.float64, regularised(logits, *given))

    return scipy.special.softmax(scipy.optimize.minimize(loss, np.zeros(3), jac=True).x)


@settings(max_examples=15)
@given(triples, triples, st.none() | triples, weights, weights)
def test_the_minimum_is_the_update_of_magnetic_mirror_descent(q, mu, rho, alpha, eta):
    magnet = 0 if rho is None else rho
    expected = scipy.special.softmax((mu + alpha * eta * magnet + eta * q) / (1 + alpha * eta))
    found = best_policy(q, mu, rho, weight=alpha, proximal_weight=1 / eta)
    assert found == pytest.approx(expected, abs=2e-3)


def test_a_barrier_leaves_a_mistake_a_chance_that_falls_only_as_one_over_its_cost():
    chances = best_policy(np.array([0.0, -1, -2]), np.zeros(3), None, barrier_weight=0.03)
    assert chances[1:] == pytest.approx([0.01, 0.005], rel=0.02)


def test_an_exploiters_barrier_fades_with_the_square_of_what_is_left():
    magnet = Magnet(objective=lambda *_: (0.0, {}), barrier_weight=2)
    fading, played = (
        FadingBarrier(magnet=magnet, steps=100),
        (output([0, 1, 2]), one_move(np.zeros(3))),
    )
    found = [fading(*played, fading.begin(None, steps))[0] for steps in (0, 50, 120)]
    assert found == pytest.approx(magnet(*played, None)[0] * np.array([1, 0.25, 0]))
    assert found[0] > 0


def test_the_penalty_is_the_log_ratio_among_the_legal_actions():
    unroll = one_move(np.log([0.2, 0.6, 0.2]), action=1, legal=(True, True, False))
    paid = Magnet(objective=lambda _, unroll, __: (unroll.steps.reward[1, 0], {}), penalty=2)
    assert paid(output([0, 0, 0]), unroll, None)[0] == pytest.approx(5 - 2 * np.log(0.75 / 0.5))
    magnet = output(np.log([0.7, 0.1, 0.2]))
    assert paid(output([0, 0, 0]), unroll, magnet)[0] == pytest.approx(5 - 2 * np.log(6))


@given(triples, triples)
def test_the_kl_to_a_reference_starts_from_the_policy_and_leaves_the_reference_alone(pi, rho):
    expected = scipy.stats.entropy(*scipy.special.softmax([pi, rho], axis=1))
    assert losses.reference_kl_loss({"a": pi}, {"a": rho}) == pytest.approx(expected, abs=1e-6)
    assert not jax.grad(losses.reference_kl_loss, 1)({"a": pi}, {"a": rho})["a"].any()


def test_distillation_copies_the_policy_and_the_value():
    unroll = one_move(mu := np.log([0.2, 0.5, 0.3]))
    loss = agents.Distillation(value_weight=3)
    assert loss(output(mu), unroll, None)[0] == pytest.approx(0, abs=1e-6)
    expected = scipy.stats.entropy(np.exp(mu), [1, 1, 1]) + 3 * 2**2 / 2
    higher = unroll._replace(value=unroll.value + 2)
    assert loss(output([0, 0, 0]), higher, None)[0] == pytest.approx(expected)
