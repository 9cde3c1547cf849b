"""Trains each learner of a league on its own columns of one unroll."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from agents import Learner, LearnerState
from agents.learner import descend
from agents.networks.network import Output
from agents.teaching import Teacher, advise
from agents.unroll import Unroll, select
from experiments.flags.checks import check_finite
from experiments.neural.settings import Settings
from league.matchmaking import generator


class Lesson(NamedTuple):
    """An unroll, each learner's `columns` of it and entropy bonus, and the run's `steps`."""

    unroll: Unroll
    columns: Sequence[np.ndarray]
    bonuses: Sequence[float]
    steps: int


class Learnt(NamedTuple):
    """The metrics are the mean over the learners."""

    learners: tuple[LearnerState, ...]
    teacher: Teacher | None
    metrics: dict[str, float]


def learn(
    config: Settings,
    learner: Learner,
    states: Sequence[LearnerState],
    teacher: Teacher | None,
    lesson: Lesson,
    key: jax.Array,
) -> Learnt:
    """Minibatches have one size, so more data makes more steps."""
    assert config.epochs, "the settings have been resolved"
    assert config.minibatches
    size, rng, learnt = config.num_envs // config.minibatches, generator(key), []
    rate = config.learning_rate_at(min(lesson.steps, config.total_steps))
    for state, own, bonus in zip(states, lesson.columns, lesson.bonuses, strict=True):
        order = np.concatenate([rng.permutation(own) for _ in range(config.epochs)])
        filled = np.resize(order, (-(-len(order) // size), size))  # the last wraps around
        batches = (select(lesson.unroll, batch) for batch in filled)
        advice: list[Output] = []
        if teacher:
            advice, teacher = advise(learner.network, teacher, lesson.unroll, list(filled))
        learnt.append(descend(learner, state, batches, rate, bonus, advice))
    learners, each = zip(*learnt, strict=True)
    metrics = jax.tree.map(lambda *values: sum(values) / len(values), *each)
    check_finite(metrics, lesson.steps)
    return Learnt(learners, teacher, metrics | {"learning_rate": rate})
