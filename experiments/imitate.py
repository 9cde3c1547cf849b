"""Trains an agent to predict demonstrated actions. The same command again resumes the run.

python experiments/imitate.py --demonstrations=runs/obtain_diamond-demos-0 --min_score=256
python experiments/imitate.py --flagfile=minerl_imitate --demonstrations=runs/minerl
"""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from agents import Agent
from experiments.cluster import hosts
from experiments.data.demonstrations import store
from experiments.data.demonstrations.selection import Selection
from experiments.errors import UserError
from experiments.evaluation import matches, scores
from experiments.flags import checks, script
from experiments.flags.options import option
from experiments.loops import imitation
from experiments.loops.beginning import additions, first_agent
from experiments.reports import clips, page
from experiments.runs import agent_files, process
from experiments.runs.folder import default_workdir, open_run
from experiments.runs.journal import Journal
from games import registry, wrappers
from games.contract import Game

__all__ = ["Config", "main", "run"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(imitation.Settings, Selection):
    """The flags of this script; `--help` explains each."""

    game: str = option("", "By default the set's. A module:factory must be named here.", free=True)
    episodes: int = option(10, "That the agent plays at the end.", low=0, high=10**6, free=True)


@hosts.together
def run(config: Config) -> script.Summary:
    """Trains, or resumes. The summary has the held-out `accuracy` of each head, and the scores."""
    process.cache_compilations()
    data = config.select()
    choice, spec = data.description.choice, data.description.spec
    default = default_workdir(choice.game, "imitation", config.seed)
    config = dataclasses.replace(config, workdir=config.workdir or default)
    folder = Path(config.workdir).expanduser()
    total_steps = config.total_steps or math.ceil(config.epochs * sum(data.training.values()))

    lengths = sorted([*data.training.values()] * math.ceil(config.batch_size / len(data.training)))
    rows = sum(lengths[-config.batch_size :]) + config.batch_size * config.unroll_length
    checks.check_memory(spec, rows, "Lower --batch_size, or cut episodes with --max_length.")
    if additions(config, spec, folder)[1] or config.previous_action:
        spec = wrappers.spec_with_previous(spec)
    agent = first_agent(config, spec, folder, jax.random.key(config.seed))
    if agent.architecture.critic == "opponent":
        raise UserError("The critic of --init_from sees an opponent, and demonstrations have none.")
    agent = dataclasses.replace(agent, second_seat=None)
    game = _game(config, data.description, agent)

    def save_agent(params: Any, steps: int) -> None:
        choice.save_agent(
            folder / "agent", dataclasses.replace(agent, params=params), steps, config
        )

    with open_run(folder, config, "imitate", data.fingerprint):
        with Journal(config, total_steps, 0, save_agent) as journal:
            settings = dataclasses.replace(config, total_steps=total_steps)
            agent = dataclasses.replace(
                agent, params=imitation.train(settings, data, agent, journal)
            )
        summary = journal.summary() | data.counts
        names = {head: f"held_out_accuracy_{head}" for head in spec.actions}
        summary["accuracy"] = {head: summary[n] for head, n in names.items() if n in summary}
        if hosts.leads():
            summary |= _play(config, folder, game, agent) if game else {}
            page.conclude(folder, summary)
    return summary


def _game(config: Config, description: store.Description, agent: Agent) -> Game | None:
    """None for Minecraft, and for a game that is code which only the set names."""
    choice = description.choice
    if config.game:
        choice = dataclasses.replace(choice, game=config.game)
    elif choice.game == registry.MINERL or registry.is_factory(choice.game):
        return None
    game = choice.make_game()
    game = wrappers.wrap(game, *wrappers.added(agent.spec, game.spec))
    agent_files.check_fits(agent, game.spec, "of these demonstrations")
    return game


def _play(config: Config, folder: Path, game: Game, agent: Agent) -> script.Summary:
    against_bot = game.spec.players > 1 and matches.has_bot(game)
    opponent: matches.Contestant = "scripted" if against_bot else None
    clips.write(folder, game, agent, opponent, seed=config.seed, seconds=config.clip_seconds)
    if not config.episodes:
        return {}
    with matches.Referee(game, episodes=config.episodes, seed=config.seed) as referee:
        totals, _ = referee.play(agent, opponent, progress=True)
    return {"episodes": config.episodes} | scores.results(totals, game.spec)


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
