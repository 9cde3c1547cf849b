"""Trains one agent by reinforcement learning. The same command again resumes the run.

python experiments/reinforce.py --flagfile=ice_hockey_quick.cfg
python experiments/reinforce.py --game=CartPole-v1 --algorithm=impala --total_steps=2e5
"""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from experiments.cli import script
from experiments.errors import UserError
from experiments.loops import training
from experiments.loops.beginning import GameChoice, first_agent, wrapped
from experiments.loops.settings import Training
from experiments.reports import clips, page, records
from experiments.runs import files, process
from experiments.runs.folder import default_workdir, open_run
from experiments.runs.journal import Journal

__all__ = ["Config", "main", "run"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Training, GameChoice):
    """The flags of this script; `--help` explains each."""


def run(config: Config) -> script.Summary:
    """Trains, or resumes, and returns the summary."""
    default = default_workdir(config.game, config.algorithm, config.seed)
    config = dataclasses.replace(config.resolved(), workdir=config.workdir or default)
    folder = Path(config.workdir).expanduser()
    process.cache_compilations()

    game = wrapped(config.make_game(), config, folder)
    training.check_sizes(config, game.spec)
    init_key, train_key = jax.random.split(jax.random.key(config.seed))
    agent = first_agent(config, game.spec, folder, init_key)
    if config.critic_warmup_steps and agent.architecture.critic == "shared":
        raise UserError("--critic_warmup_steps would move a shared torso; set --critic=separate.")
    epsilon = config.epsilon_at(config.epsilon_steps)
    agent = dataclasses.replace(agent, epsilon=epsilon, second_seat=None)

    def save_agent(params: Any, steps: int) -> None:
        config.save_agent(folder / "agent", dataclasses.replace(agent, params=params), steps)

    with open_run(folder, config, "reinforce"):
        with Journal(
            folder,
            total_steps=config.total_steps,
            log_steps=config.log_steps,
            checkpoint_seconds=config.checkpoint_seconds,
            tensorboard=config.tensorboard,
            save_agent=save_agent,
        ) as journal:
            params = training.train(config, game, agent, train_key, journal)
        files.write_json(folder / "summary.json", journal.summary())
        agent = dataclasses.replace(agent, params=params)
        clips.write(folder, game, agent, agent, seed=config.seed, seconds=config.clip_seconds)
        page.write(folder / "report.html", records.read([folder]))
    print(f"Report: {folder / 'report.html'}", file=sys.stderr)
    return journal.summary()


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
