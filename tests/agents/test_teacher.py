"""The KL to a frozen teacher, through the whole learner step."""

import functools

import jax
import numpy as np
import optax

import agents
from agents.unroll import select
from tests.agents.unrolls import drawn, setup


def nothing(output, unroll, reference):
    return 0.0, {}


TEACHER = agents.TeacherKL(objective=nothing, weight=0.5)


def test_a_teacher_keeps_its_own_memory_from_unroll_to_unroll():
    network, params, first, second = setup("catch", lstm=4)
    state = TEACHER.init(network, params, 4)
    reference = jax.jit(functools.partial(TEACHER.reference, network))
    for columns in np.array([[3, 1], [0, 2], [3, 1]]):
        _, state = reference(state, jax.jit(select)(first, columns), columns)
    forgetful = second._replace(memory=jax.tree.map(np.zeros_like, second.memory))
    (logits, _), _ = reference(TEACHER.begin(state, 0), forgetful, np.arange(4))
    acted = jax.nn.log_softmax(logits["action"])
    np.testing.assert_allclose(acted, second.logits["action"], atol=1e-5)


def test_the_kl_draws_a_restarted_learner_back_to_its_teacher():
    network, params, unroll, _ = setup("catch", lstm=4)
    learner = agents.Learner(network=network, objective=TEACHER, optimiser=optax.adam(1.0))
    state, history = learner.init(params, 4), []
    assert learner.step(state, unroll, 0.01)[1]["teacher_kl"] < 1e-6
    state = learner.restart(state, drawn(network, 0.1, seed=1))
    for _ in range(100):
        state, metrics = learner.step(state, unroll, 0.01)
        history.append(metrics)
    assert history[0]["loss"] == 0.5 * history[0]["teacher_kl"]
    assert history[-1]["teacher_kl"] < 0.1 * history[0]["teacher_kl"]
