"""The training loop: act, replay, learn, and hand each iteration to the run folder."""

import dataclasses
import math
from typing import Any, NamedTuple

import jax
import numpy as np
import psutil

from agents import Agent, LearnerState, make_network, replay
from agents.acting import ActorState
from agents.learner import learn
from agents.objectives import CriticWarmUp
from agents.teaching import Teacher, advise
from experiments.errors import RunError, UserError
from experiments.loops.actors import Actors
from experiments.loops.keys import split_in_three
from experiments.loops.scores import Scoreboard
from experiments.loops.settings import Training, make_learner
from experiments.runs.journal import Journal
from games import JaxGame, Spec
from games.contract import Game


class State(NamedTuple):
    """What a checkpoint holds. `actors` is empty for emulators, whose games cannot be stored."""

    learner: LearnerState
    key: jax.Array
    scores: Scoreboard
    actors: list[ActorState]
    teacher: Teacher | None


def train(config: Training, game: Game, agent: Agent, key: jax.Array, journal: Journal) -> Any:
    """Trains `agent`, or goes on from the journal's checkpoint, and returns the parameters."""
    assert config.epochs, "the settings have been resolved"
    assert config.minibatches
    assert config.unroll_length
    spec, pure = game.spec, isinstance(game, JaxGame)
    network = make_network(spec, agent.architecture)
    learner = make_learner(config, network)
    warm_up = dataclasses.replace(learner, objective=CriticWarmUp(rewards=config.rewards()))
    key, games_key = jax.random.split(key)
    fresh_scores = Scoreboard.empty(config.num_envs, spec)
    columns = np.arange(config.num_envs * spec.players)
    teacher = None
    if config.teacher_weight:
        teacher = Teacher(agent.params, network.initial_memory(len(columns)))

    with Actors(game, network, config.unroll_length, config.synchronous) as actors:
        if pure:
            actors.start(config.num_envs, config.actors, games_key)
        state = State(learner.init(agent.params), key, fresh_scores, actors.states, teacher)
        state = journal.resume(state)
        if pure:
            actors.states = state.actors
        elif not journal.finished:
            # Seeds that depend on the stored key keep a resumed run from replaying old games.
            actors.start(config.num_envs, config.actors, jax.random.fold_in(state.key, 2**31))
            state = state._replace(scores=state.scores._replace(running=fresh_scores.running))

        buffer = None
        while not journal.finished:
            key, replay_key, learn_key = split_in_three(state.key)
            batch = fresh = actors.unroll(state.learner.params, config.epsilon_at(journal.steps))
            if config.replay_ratio:
                buffer = replay.add(buffer or replay.empty(fresh, config.replay_capacity), fresh)
                batch = replay.mix(buffer, fresh, replay_key, config.replay_ratio)
            advice, teacher = None, state.teacher
            if teacher:
                [advice], teacher = advise(network, teacher, fresh, [columns])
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
            )
            check_finite(metrics, journal.steps)
            steps = int(np.asarray(fresh.steps.valid)[1:].sum()) // spec.players + actors.repeats
            if warming and journal.steps + steps >= config.critic_warmup_steps:
                # Adam's bias correction is spent, and the actor's moments are still zero.
                learnt = learnt._replace(optimiser=learner.init(learnt.params).optimiser)

            scores = state.scores.record(fresh.steps, spec)
            state = State(learnt, key, scores, actors.states * pure, teacher)
            journal.record(
                state,
                learnt.params,
                steps=steps,
                results=state.scores.figures(spec) | {"updates": int(learnt.updates)},
                metrics=metrics | {"learning_rate": rate},
            )
    return state.learner.params


def check_sizes(config: Training, spec: Spec) -> None:
    """Refuses a batch that does not divide, or play that would not fit in memory."""
    assert config.minibatches, "the settings have been resolved"
    assert config.unroll_length
    fresh = config.num_envs * spec.players
    batch = fresh * (1 + config.replay_ratio)
    if batch % config.minibatches:
        raise UserError(
            f"--minibatches={config.minibatches} must divide the batch's {batch} unrolls "
            "(--num_envs × players × (1 + --replay_ratio))."
        )
    stored = config.replay_capacity if config.replay_ratio else 0
    if 0 < stored < fresh:
        raise UserError(f"--replay_capacity must hold at least one iteration's {fresh} unrolls.")
    check_memory(spec, (batch + stored) * (config.unroll_length + 1))


def check_memory(
    spec: Spec, steps: int, advice: str = "Lower --num_envs, --unroll_length or --replay_capacity."
) -> None:
    """Refuses to hold so many of one player's steps if they would take half of the memory."""
    step_bytes = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(spec.observation))
    step_bytes += 5 * sum(spec.actions.values())  # logits and legal actions
    needed = steps * step_bytes
    memory = psutil.virtual_memory().total
    if needed > memory / 2:
        raise UserError(
            f"The steps held in memory need {needed / 1e9:,.1f} GB, and the limit is half of this "
            f"machine's {memory / 1e9:.1f} GB. {advice}"
        )


def check_finite(metrics: dict[str, float], steps: int) -> None:
    """Stops a run whose learner has diverged."""
    for name in ("loss", "gradient_norm"):
        if not math.isfinite(metrics[name]):
            raise RunError(
                f"The {name} became NaN or infinite after step {steps:,}; nothing was saved past "
                "the last good checkpoint. Check the game's rewards and observations, or start a "
                "new --workdir with a lower --learning_rate."
            )
