"""Trains one agent by reinforcement learning. The same command again resumes the run.

python experiments/reinforce.py --flagfile=ice_hockey_quick.cfg
python experiments/reinforce.py --game=CartPole-v1 --algorithm=impala --total_steps=2e5
python experiments/reinforce.py --game=catch --sweep=learning_rate=1e-3,1e-2 --seeds=5
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax

from experiments import training
from experiments.cluster import hosts
from experiments.evaluation import estimates
from experiments.flags import folders, script
from experiments.flags.reinforcement import ReinforceFlags, make_trainer
from experiments.flags.sweep import SweepFlags
from experiments.reports import clips, page
from experiments.studies import sweep
from experiments.training.seeds import Seeds

__all__ = ["Config", "main", "run"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(SweepFlags, ReinforceFlags):
    """The flags of this script; `--help` explains each."""


@script.on_all_hosts
def run(config: Config) -> script.Summary:
    """Trains, or resumes, and returns the summary. With a sweep, it is that of all the runs."""
    if config.sweep:
        return sweep.run(config)
    config, folder = folders.prepare(config, "reinforce", config.game, config.algorithm)
    alone = make_trainer(config, folder.path)
    seeds = [(config.seed + index) % 2**32 for index in range(config.seeds or 1)]
    trainer: Any = Seeds(alone, seeds) if len(seeds) > 1 else alone

    with folder.opened():
        state = training.run(
            trainer,
            trainer.init(jax.random.key(config.seed)),
            config.total_steps,
            workdir=folder,
            log_steps=config.log_steps,
            **config._run_options(),
        )
        agent, summary = trainer.agent(state), folder.summary()
        if "by_seed" in summary:
            summary["estimates"] = estimates.estimates(estimates.by_figure(summary["by_seed"]))
        if hosts.leads():
            clips.write(folder.path, alone.game, agent, agent, config.seed, config.clip_seconds)
            page.conclude(folder.path, summary)
    return summary


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
