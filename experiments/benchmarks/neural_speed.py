"""Training steps per second of a league. Evaluation matches cost time and add none."""

import dataclasses
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
import scipy

import league
from experiments import demonstrate, reinforce, self_play
from experiments.benchmarks import device_reads, training_speed
from experiments.flags import leagues, parsing
from experiments.flags.learning import LearningFlags
from experiments.runs.folder import RunFolder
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


class Grown:
    """A league on MiniStar with the default flags, that has so many frozen players.

    The players are new networks on the disk. Their table is made up: games between rising skills.
    """

    def __init__(self, method: str, frozen: int, seed: int) -> None:
        config = self_play.Config(method=method, seed=seed, total_steps=10**9).resolved()
        self._scratch = tempfile.TemporaryDirectory()
        folder = RunFolder(Path(self._scratch.name), "self_play")
        self._trainer, _ = leagues.make_trainer(config, folder.path)
        self._outputs = outputs_of(self._trainer, folder, config.cached_players)
        first = _grown(self._trainer, self._trainer.init(jax.random.key(seed)), frozen, seed)
        self._state = self._outputs.offload(first)
        self.steps_per_second(training_speed.WARM_UP)

    def steps_per_second(self, rounds: int) -> float:
        before, start = self._state.steps, time.perf_counter()
        for _ in range(rounds):
            self._state = self._outputs.offload(self._trainer.step(self._state)[0])
        return (self._state.steps - before) / (time.perf_counter() - start)

    def device_megabytes(self) -> float:
        """Of its state and its arena."""
        held = jax.tree.leaves((self._state, self._trainer.arena(self._state)))
        return sum({id(x): x.nbytes for x in held if isinstance(x, jax.Array)}.values()) / 1e6

    def reads(self) -> int:
        """From the device, in one `step`."""
        with device_reads.counted() as reads:
            self._state = self._trainer.step(self._state)[0]
        return len(reads)


def _grown(trainer: SelfPlay, state: State, frozen: int, seed: int) -> State:
    grown, orders = state.league, list[league.Order]()
    while grown.frozen.sum() < frozen:
        grown, order = snapshot(grown, len(orders) % len(grown.opponents), with_results=False)
        orders.append(league.Order(order.player))
    home, away = league.unplayed(grown)
    home, away = home[grown.frozen[home]], away[grown.frozen[home]]
    if not len(home):
        return state
    wins = np.random.default_rng(seed).binomial(32, scipy.special.expit(4 * (home - away) / frozen))
    grown = league.record(grown, home, away, wins / 16 - 1)
    return trainer.carry_out(state._replace(league=grown), orders)
