"""Trains a league of neural agents on a game for two. The same command again resumes the run.

python experiments/self_play.py --flagfile=ministar_quick
python experiments/self_play.py --game=connect_four --method=alphastar --total_steps=5e6
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import jax

from experiments.cluster import hosts
from experiments.data.demonstrations import strategies
from experiments.evaluation import matches
from experiments.flags import script
from experiments.loops.beginning import first_agent
from experiments.neural import training
from experiments.neural.settings import Settings
from experiments.reports import clips, page
from experiments.runs import process
from experiments.runs.folder import default_workdir, open_run

__all__ = ["Config", "main", "run"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Settings):
    """The flags of this script; `--help` explains each."""


@hosts.together
def run(config: Config) -> script.Summary:
    """Trains, or resumes, and returns the summary. `win_rate` is against the game's bot."""
    default = default_workdir(config.game, config.method, config.seed)
    config = dataclasses.replace(config.resolved(), workdir=config.workdir or default)
    folder = Path(config.workdir).expanduser()
    process.cache_compilations()

    game = guided = config.make_game()
    training.check_game(config, game)
    first = first_agent(config, game.spec, folder, jax.random.key(config.seed))
    if config.z_from:
        library = strategies.library(config.z_from, game.spec)
        guided = strategies.guided(game, library, config.z_share, whole=False)

    with open_run(folder, config, "self_play"):
        champion, summary = training.train(config, game, guided, first, folder)
        summary = {"game": config.game, "method": config.method} | summary
        if hosts.leads():
            rival: matches.Contestant = "scripted" if matches.has_bot(game) else champion
            clips.write(
                folder, game, champion, rival, seed=config.seed, seconds=config.clip_seconds
            )
            page.conclude(folder, summary)
    return summary


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
