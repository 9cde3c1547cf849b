"""Runs a population scheme on a matrix game. The same command again resumes the run.

python experiments/matrix_game.py --game=blotto --method=mho
python experiments/matrix_game.py --payoff=win_rates.csv --method=psro --iterations=300
"""

import dataclasses
from collections.abc import Sequence

import jax

from experiments import training
from experiments.data.tables.game import MatrixGame
from experiments.errors import UserError
from experiments.flags import folders, matrix_source, script
from experiments.flags.network import RunFlags
from experiments.flags.options import option
from experiments.flags.schemes import SchemeFlags, make_scheme
from experiments.reports import page
from experiments.training.exact_oracle import ExactOracle

__all__ = ["Config", "main", "run"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(RunFlags, matrix_source.Source, SchemeFlags):
    """The flags of this script; `--help` explains each. A step is one update of one learner."""

    TOPIC = "The oracle"

    iterations: int = option(
        100, "The number of updates of each learner.", common=True, low=1, high=2000, grows=True
    )
    learning_rate: float = option(
        0.5, "The share of the way to a best reply that an update goes.", low=0, high=1
    )
    relative_entropy: bool = option(
        True, "Whether entropy weights scale with what is left to gain."
    )


def run(config: Config) -> script.Summary:
    """Trains, or resumes, and returns the summary. NashConv is in the game's own payoffs."""
    game = matrix_source.load(config.resolved())
    config, folder = folders.prepare(config, "matrix_game", game.name, config.method)
    script.note(*game.notes)
    oracle = make_oracle(config, game)

    with dataclasses.replace(folder, fingerprint=game.fingerprint()).opened() as folder:
        state = oracle.init(jax.random.key(config.seed))
        training.run(
            oracle, state, config.iterations, workdir=folder, log_steps=1, **config._run_options()
        )
        about = {"game": game.name, "method": config.method, "notes": list(game.notes)}
        page.conclude(folder.path, summary := about | folder.summary())
    return summary


def make_oracle(config: Config, game: MatrixGame) -> ExactOracle:
    """The oracle and its scheme, for resolved settings."""
    if config.method == "relay":
        raise UserError("--method=relay needs a game that goes on after its opening; try psro.")
    rules = config.learning_rate, config.relative_entropy
    return ExactOracle(
        game.payoff, game.symmetric, make_scheme(config), *rules, (game.rows, game.columns)
    )


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
