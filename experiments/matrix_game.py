"""Runs a population scheme on a matrix game. The same command again resumes the run.

python experiments/matrix_game.py --game=blotto --method=mho
python experiments/matrix_game.py --payoff=win_rates.csv --method=psro --iterations=300
"""

import dataclasses
import functools
import sys
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from experiments.data.tables.game import MatrixGame
from experiments.errors import RunError
from experiments.flags import matrix_source, script
from experiments.flags.options import option
from experiments.flags.schemes import Population, make_scheme
from experiments.reports import page
from experiments.runs import files, league_files, process
from experiments.runs.folder import default_workdir, open_run
from experiments.runs.journal import Journal
from experiments.training.exact_oracle import ExactOracle, State

__all__ = ["Config", "main", "run"]

MAX_PLAYERS = 5000


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(matrix_source.Source, Population):
    """The flags of this script; `--help` explains each. A step is one update of one learner."""

    workdir: str = option("", "The run folder; by default runs/GAME-METHOD-SEED.", free=True)
    seed: int = option(0, "Seeds the policies.", low=0, high=2**32 - 1)
    iterations: int = option(100, "Updates of each learner.", low=1, high=2000, grows=True)
    learning_rate: float = option(0.5, "The share of the way to a best reply.", low=0, high=1)
    relative_entropy: bool = option(True, "Entropy weights scale with what is left to gain.")
    checkpoint_seconds: float = option(30.0, "Time between checkpoints.", low=0, free=True)
    tensorboard: bool = option(False, "Also log for TensorBoard.", free=True)


def run(config: Config) -> script.Summary:
    """Trains, or resumes, and returns the summary. NashConv is in the game's own payoffs."""
    config, game = config.resolved(), matrix_source.load(config)
    default = default_workdir(game.name, config.method, config.seed)
    config = dataclasses.replace(config, workdir=config.workdir or default)
    folder = Path(config.workdir).expanduser()
    for note in game.notes:
        print(note, file=sys.stderr)
    process.cache_compilations()
    oracle = make_oracle(config, game)

    with open_run(folder, config, "matrix_game", game=game.fingerprint()):
        save = functools.partial(_save, folder, game, oracle)
        with Journal(config, config.iterations, 1, save) as journal:
            state = oracle.init(jax.random.key(config.seed))
            # A checkpoint cannot hold an empty array, so the history opens with the start.
            history = _equilibrium(oracle, state)
            state, history = journal.resume((state, history), growing=True)
            while not journal.finished:
                if len(state.policies) > MAX_PLAYERS:
                    raise RunError(f"The league has outgrown the limit of {MAX_PLAYERS:,} players.")
                state = oracle.iterate(state)
                history = np.vstack([history, _equilibrium(oracle, state)])
                results = {"iterations": journal.steps + 1} | oracle.figures(state)
                keyless = (state._replace(key=None), history)
                journal.record((state, history), keyless, steps=1, results=results, metrics={})
        about = {"game": game.name, "method": config.method, "notes": list(game.notes)}
        page.conclude(folder, summary := about | journal.summary())
    return summary


def make_oracle(config: Config, game: MatrixGame) -> ExactOracle:
    """The oracle and its scheme, for resolved settings."""
    scheme = make_scheme(config)
    return ExactOracle(
        game.payoff, game.symmetric, scheme, config.learning_rate, config.relative_entropy
    )


def _equilibrium(oracle: ExactOracle, state: State) -> np.ndarray:
    """`[1, S]`: the population's equilibrium as a mixture of the game's strategies."""
    return oracle.distinct(state.mixture[None] @ state.policies).astype(np.float32)


def _save(
    folder: Path, game: MatrixGame, oracle: ExactOracle, now: tuple[State, np.ndarray], steps: int
) -> None:
    state, history = now
    labels = [f"row {label}" for label in game.rows] + [f"column {label}" for label in game.columns]
    stored = league_files.StoredLeague(
        payoffs=state.league.table.payoffs(),
        **state.league.players._asdict(),
        mixture=state.mixture,
        policies=oracle.distinct(state.policies),
        history=history[1:],
        labels=game.rows if game.symmetric else tuple(labels),
    )
    league_files.save(folder, stored)
    seats = zip(
        (game.rows, game.columns),
        oracle.strategies(state, state.mixture),
        oracle.strategies(state, oracle.champions(state)),
        strict=True,
    )
    row, column = (
        {"labels": names, "nash_mixture": mixed.tolist(), "final_policy": final.tolist()}
        for names, mixed, final in seats
    )
    content = {"format": 1, "iterations": steps, "row": row, "column": column}
    files.write_json(folder / "agent" / "strategy.json", content)


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
