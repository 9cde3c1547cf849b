"""The KL to a frozen teacher, through the whole learner step."""

import jax
import numpy as np
import optax

import agents
from agents.teaching import Taught, Teacher, advise
from tests.agents.unrolls import setup


def test_a_teacher_keeps_its_own_memory_from_unroll_to_unroll():
    network, params, first, second = setup("catch", lstm=4)
    blank = network.initial_memory(4)
    _, teacher = advise(network, Teacher(params, blank), first, np.array([[3, 1], [0, 2], [3, 1]]))
    forgetful = second._replace(memory=jax.tree.map(np.zeros_like, second.memory))
    [advice], _ = advise(network, teacher, forgetful, [np.arange(4)])
    acted = jax.nn.log_softmax(advice.logits["action"][:-1])
    np.testing.assert_allclose(acted, second.logits["action"], atol=1e-5)


def test_the_kl_draws_a_learner_to_its_teacher():
    network, params, unroll, _ = setup("catch", lstm=4)
    teacher = Teacher(params, network.initial_memory(4))
    [advice], _ = advise(network, teacher, unroll, [np.arange(4)])

    def nothing(output, unroll, reference):
        return 0.0, {}

    objective = Taught(objective=nothing, weight=0.5)
    learner = agents.Learner(network=network, objective=objective, optimiser=optax.adam(1.0))
    assert learner.step(learner.init(params), unroll, 0.01, None, advice)[1]["teacher_kl"] < 1e-6

    state, history = learner.init(network.init(jax.random.key(1))), []
    for _ in range(100):
        state, metrics = learner.step(state, unroll, 0.01, None, advice)
        history.append(metrics)
    assert history[0]["loss"] == 0.5 * history[0]["teacher_kl"]
    assert history[-1]["teacher_kl"] < 0.1 * history[0]["teacher_kl"]
