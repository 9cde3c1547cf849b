"""The training loop: act, replay, learn, and hand each iteration to the run folder."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np

from agents import Agent, LearnerState, Network, Output, Unroll, make_network, replay
from agents.acting import ActorState
from agents.learner import learn
from agents.networks.sharding import sharded
from agents.objectives import CriticWarmUp
from agents.seeds import Seeds
from agents.teaching import Teacher, advise
from experiments.cluster.devices import Devices
from experiments.evaluation import estimates
from experiments.evaluation.scores import Scoreboard, outline
from experiments.flags.checks import check_finite
from experiments.loops.settings import Training, make_learner
from experiments.runs.journal import Journal
from experiments.training.actors import Actors
from experiments.training.keys import split_in_three
from games import JaxGame
from games.contract import Game


class State(NamedTuple):
    """What a checkpoint holds. With several seeds, each array has a leading axis over them.

    `actors` is empty for emulators, whose games cannot be stored.
    """

    learner: LearnerState
    key: jax.Array
    scores: Scoreboard
    actors: list[ActorState]
    teacher: Teacher | None


def train(config: Training, game: Game, agent: Agent, key: jax.Array, journal: Journal) -> Any:
    """Trains `agent`, or goes on from the journal's checkpoint, and returns the parameters.

    With several seeds, the parameters and the key are stacked.
    """
    assert config.epochs, "the settings have been resolved"
    assert config.minibatches
    assert config.unroll_length
    spec, pure = game.spec, isinstance(game, JaxGame)
    devices, each = Devices(config.num_envs, "num_envs"), Seeds(config.seeds or 1)
    network = make_network(spec, agent.architecture)
    learner = make_learner(config, sharded(network, devices.mesh))
    warm_up = dataclasses.replace(learner, objective=CriticWarmUp(rewards=config.rewards()))
    key, games_key = each(_split_in_two)(key)
    fresh_scores = each.stack([Scoreboard.empty(config.num_envs, spec)] * each.count)
    teacher = None
    if config.teacher_weight:
        memory = network.initial_memory(config.num_envs * spec.players)
        teacher = Teacher(agent.params, each.stack([memory] * each.count))

    with Actors(game, network, config.unroll_length, config.synchronous, devices, each) as actors:
        if pure:
            actors.start(config.num_envs, config.actors, games_key)
        state = State(each(learner.init)(agent.params), key, fresh_scores, actors.states, teacher)
        state = journal.resume(state)
        learnt, teacher = devices.replicate((state.learner, state.teacher))
        state = state._replace(learner=learnt, teacher=teacher)
        if pure:
            actors.states = state.actors
        elif not journal.finished:
            # Seeds that depend on the stored key keep a resumed run from replaying old games.
            actors.start(config.num_envs, config.actors, jax.random.fold_in(state.key, 2**31))
            state = state._replace(scores=state.scores._replace(running=fresh_scores.running))

        buffer = None
        while not journal.finished:
            key, replay_key, learn_key = each(split_in_three)(state.key)
            batch = fresh = actors.unroll(state.learner.params, config.epsilon_at(journal.steps))
            if config.replay_ratio:
                if not buffer:
                    buffer = each(replay.empty, capacity=config.replay_capacity)(fresh)
                    buffer = devices.split(buffer, 1 + each.axes)
                buffer = each(replay.add, donate=(0,))(buffer, fresh)
                batch = each(replay.mix, ratio=config.replay_ratio)(buffer, fresh, replay_key)
            advice, teacher = None, state.teacher
            if teacher:
                [advice], teacher = each(_advise, network=learner.network)(teacher, fresh)
            warming = journal.steps < config.critic_warmup_steps
            learnt, metrics = learn(
                warm_up if warming else learner,
                state.learner,
                batch,
                rate := config.learning_rate_at(0 if warming else journal.steps),
                learn_key,
                epochs=config.epochs,
                minibatches=config.minibatches,
                advice=advice,
                each=each,
            )
            check_finite(metrics, journal.steps)
            played = outline(fresh.steps)
            steps = int(played.valid[..., 1:, :].sum()) // (spec.players * each.count)
            steps += actors.repeats
            if warming and journal.steps + steps >= config.critic_warmup_steps:
                # Adam's bias correction is spent, and the actor's moments are still zero.
                learnt = learnt._replace(optimiser=each(learner.init)(learnt.params).optimiser)

            pairs = zip(each.unstack(state.scores), each.unstack(played), strict=True)
            boards = [board.record(own, spec) for board, own in pairs]
            state = State(learnt, key, each.stack(boards), actors.states * pure, teacher)
            results, metrics = _figures([board.figures(spec) for board in boards], metrics)
            journal.record(
                state,
                learnt.params,
                steps=steps,
                results=results | {"updates": int(np.asarray(learnt.updates).max())},
                metrics=metrics | {"learning_rate": rate},
            )
    return devices.local(state.learner.params)


def _advise(teacher: Teacher, unroll: Unroll, network: Network) -> tuple[list[Output], Teacher]:
    return advise(network, teacher, unroll, [np.arange(unroll.value.shape[1])])


def _split_in_two(key: jax.Array) -> tuple[jax.Array, ...]:
    return tuple(jax.random.split(key))


def _figures(results: list[dict[str, float]], metrics: dict[str, Any]) -> tuple[dict, dict]:
    """Those of a lone seed, or the interquartile means of several, with the results `by_seed`."""
    if len(results) == 1:
        return results[0], metrics
    pooled = estimates.pooled(estimates.by_figure(results))
    return pooled | {"by_seed": results}, estimates.pooled(metrics)
