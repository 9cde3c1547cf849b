"""Times the league: a large one game by game, and whole runs on a matrix game."""

import tempfile
import time

import jax
import numpy as np

import league
from experiments import matrix_game
from experiments.benchmarks.timing import per_second
from league.state import snapshot

PLAYERS = 1000


def games_per_second(rounds: int, seed: int) -> float:
    """AlphaStar's league of 1,000 players, where each game is matched and recorded on its own.

    After one game for each of its 12 learners, it also checks its snapshot rules and plans anew.
    """
    scheme, rng = league.AlphaStar(), np.random.default_rng(seed)
    state, _ = scheme.init()
    learners = len(state.opponents)
    while len(state.frozen) < PLAYERS:
        state, _ = snapshot(state, len(state.frozen) % learners, with_results=False)
    home, away = league.unplayed(state, among_frozen=False)
    state = league.record(state, home, away, rng.uniform(-1, 1, len(home)))

    keys = iter(list(jax.random.split(jax.random.key(seed), rounds * (learners + 1))))
    start = time.perf_counter()
    for _ in range(rounds):
        state = scheme.plan(state)
        for learner in range(learners):
            match = league.match(state, next(keys), learner)
            state = league.record(state, match.home, match.away, rng.integers(-1, 2), steps=1)
        state, _ = scheme.advance(state, next(keys))
    return rounds * learners / (time.perf_counter() - start)


def iterations_per_second(iterations: int, seed: int) -> float:
    """MHO on Blotto (10, 4), with its run folder and report."""
    with tempfile.TemporaryDirectory() as scratch:
        config = matrix_game.Config(
            game="blotto", iterations=iterations, seed=seed, workdir=scratch
        )
        return per_second(lambda: matrix_game.run(config)["iterations"])
