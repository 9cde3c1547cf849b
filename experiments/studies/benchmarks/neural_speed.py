"""Training steps per second of a league. Evaluation matches cost time and add none."""

import dataclasses
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
import psutil
import scipy

import league
from experiments import demonstrate, reinforce, self_play
from experiments.flags import leagues, parsing
from experiments.flags.learning import LearningFlags
from experiments.runs.folder import RunFolder
from experiments.studies.benchmarks import training_speed
from experiments.training import SelfPlay
from experiments.training.league_state import State
from experiments.training.outputs import outputs_of
from league.state import snapshot


def plain(rounds: int, seed: int) -> float:
    """`reinforce.py` with the league's learner and batch, and one network in both seats."""
    like = self_play.Config(seed=seed).resolved()
    shared = {field.name: getattr(like, field.name) for field in dataclasses.fields(LearningFlags)}
    # A league's minibatch has num_envs / minibatches columns, and here there are twice as many.
    shared["minibatches"] *= 2
    config = reinforce.Config(game=like.game, **shared)
    return training_speed.ours(config, rounds * like.round_iterations)


def in_league(method: str, rounds: int, seed: int) -> float:
    """A real run on MiniStar with the default flags, but for the measurements against the bot."""
    return _of_league(self_play.Config(method=method, seed=seed), rounds)


def on_minicraft(rounds: int, seed: int) -> float:
    """The same of `minicraft_league`, whose z come from a few fresh demonstrations."""
    with tempfile.TemporaryDirectory() as demos:
        flags = ["--flagfile=minicraft_demonstrate", "--episodes=32", f"--workdir={demos}"]
        demonstrate.run(parsing.parse(demonstrate.Config, flags))
        flags = ["--flagfile=minicraft_league", f"--z_from={demos}", f"--seed={seed}"]
        return _of_league(parsing.parse(self_play.Config, flags), rounds)


def _of_league(config: self_play.Config, rounds: int) -> float:
    config = dataclasses.replace(config, measurements=0).resolved()
    assert config.unroll_length, "the settings have been resolved"
    batch = config.num_envs * config.unroll_length * config.round_iterations
    return training_speed.of_run(self_play.run, config, batch, rounds)


def with_players(method: str, frozen: int, rounds: int, seed: int) -> tuple[float, float]:
    """The speed of a league that has so many frozen players, and the process's megabytes.

    The players are new networks on the disk. Their table is made up: games between rising skills.
    """
    config = self_play.Config(method=method, seed=seed, total_steps=10**9).resolved()
    with tempfile.TemporaryDirectory() as scratch:
        trainer, _ = leagues.make_trainer(config, Path(scratch))
        outputs = outputs_of(trainer, RunFolder(Path(scratch), "self_play"), config.cached_players)
        state = outputs.offload(_grown(trainer, trainer.init(jax.random.key(seed)), frozen, seed))
        for index in range(training_speed.WARM_UP + rounds):
            if index == training_speed.WARM_UP:
                before, start = state.steps, time.perf_counter()
            state = outputs.offload(trainer.step(state)[0])
        speed = (state.steps - before) / (time.perf_counter() - start)
        return speed, psutil.Process().memory_info().rss / 1e6


def _grown(trainer: SelfPlay, state: State, frozen: int, seed: int) -> State:
    grown, orders = state.league, list[league.Order]()
    while grown.frozen.sum() < frozen:
        grown, order = snapshot(grown, len(orders) % len(grown.opponents), with_results=False)
        orders.append(league.Order(order.player))
    home, away = league.unplayed(grown)
    home, away = home[grown.frozen[home]], away[grown.frozen[home]]
    wins = np.random.default_rng(seed).binomial(32, scipy.special.expit(4 * (home - away) / frozen))
    grown = league.record(grown, home, away, wins / 16 - 1)
    return trainer.carry_out(state._replace(league=grown), orders)
