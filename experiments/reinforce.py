"""Trains one agent by reinforcement learning. The same command again resumes the run.

python experiments/reinforce.py --flagfile=ice_hockey_quick.cfg
python experiments/reinforce.py --game=CartPole-v1 --algorithm=impala --total_steps=2e5
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from agents.seeds import Seeds
from experiments.cluster import hosts
from experiments.errors import UserError
from experiments.evaluation import estimates
from experiments.flags import checks, script
from experiments.loops import training
from experiments.loops.beginning import GameChoice, first_agent, wrapped
from experiments.loops.settings import Training
from experiments.reports import clips, page
from experiments.runs import process
from experiments.runs.folder import default_workdir, open_run
from experiments.runs.journal import Journal

__all__ = ["Config", "main", "run"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Training, GameChoice):
    """The flags of this script; `--help` explains each."""


@hosts.together
def run(config: Config) -> script.Summary:
    """Trains, or resumes, and returns the summary."""
    default = default_workdir(config.game, config.algorithm, config.seed)
    config = dataclasses.replace(config.resolved(), workdir=config.workdir or default)
    folder = Path(config.workdir).expanduser()
    process.cache_compilations()

    game = wrapped(config.make_game(), config, folder)
    checks.check_sizes(config, game)
    each = Seeds(config.seeds or 1)
    seeds = [(config.seed + index) % 2**32 for index in range(each.count)]
    keys = [jax.random.split(jax.random.key(seed)) for seed in seeds]
    firsts = [first_agent(config, game.spec, folder, init_key) for init_key, _ in keys]
    agent = dataclasses.replace(firsts[0], params=each.stack([first.params for first in firsts]))
    if config.critic_warmup_steps and agent.architecture.critic == "shared":
        raise UserError("--critic_warmup_steps would move a shared torso; set --critic=separate.")
    epsilon = config.epsilon_at(config.epsilon_steps)
    agent = dataclasses.replace(agent, epsilon=epsilon, second_seat=None)

    def save_agent(params: Any, steps: int) -> None:
        agents = [dataclasses.replace(agent, params=own) for own in each.unstack(params)]
        config.save_agent(folder / "agent", agents[0], steps)
        for seed, own in zip(seeds * each.axes, agents, strict=False):
            alone = dataclasses.replace(config, seed=seed, seeds=None)
            alone.save_agent(folder / "agent" / f"seed_{seed}", own, steps)

    with open_run(folder, config, "reinforce"):
        with Journal(config, config.total_steps, config.log_steps, save_agent) as journal:
            params = training.train(config, game, agent, each.stack([k for _, k in keys]), journal)
        summary = journal.summary()
        if "by_seed" in summary:
            summary["estimates"] = estimates.estimates(estimates.by_figure(summary["by_seed"]))
        if hosts.leads():
            agent = dataclasses.replace(agent, params=each.unstack(params)[0])
            clips.write(folder, game, agent, agent, seed=config.seed, seconds=config.clip_seconds)
            page.conclude(folder, summary)
    return summary


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
