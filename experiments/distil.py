"""Distils a league's population into one network, or an agent into one that sees less.

    python experiments/distil.py --agent=runs/leduc_poker/population --width=128 --total_steps=2e7
    python experiments/distil.py --flagfile=ice_hockey_pixels

The same command again resumes the run.
"""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from agents import Agent
from experiments import training
from experiments.cluster import hosts
from experiments.errors import UserError
from experiments.evaluation import NashConv, matches
from experiments.evaluation.exact import is_listable
from experiments.flags import checks, folders, players, script
from experiments.flags.game import check_named, trusted_torsos
from experiments.flags.network import NetworkFlags, network_parts, origin
from experiments.flags.options import option, redefault
from experiments.reports import clips, page
from experiments.runs import agent_files
from experiments.training.dagger import DAgger
from experiments.training.distil import State
from games import wrappers
from games.contract import Game

_FOR_DAGGER = ("replay_ratio", "replay_capacity", "temperature")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(NetworkFlags):
    """The flags of this script; `--help` explains each. A step is one step of one game."""

    TOPIC = "Distillation"

    total_steps: int = redefault(NetworkFlags, "total_steps", 2_000_000)
    learning_rate: float = redefault(NetworkFlags, "learning_rate", 3e-3)
    learning_rate_decay: float = redefault(NetworkFlags, "learning_rate_decay", 1.0)
    agent: str = option(
        "", "The stored agent that teaches, such as RUN/population.", common=True, free=True
    )
    game: str = option(
        "", "The game; empty means the agent's. A module:factory must be named here.", free=True
    )
    observation: str = option("", "The student's observation on Atari; empty means its teacher's.")
    replay_ratio: int = option(
        0, "The number of unrolls replayed for each fresh one, with --observation.", low=0, high=255
    )
    replay_capacity: int = option(2048, "The number of unrolls in the replay buffer.", low=1)
    temperature: float = option(
        1.0,
        "The divisor of the stored student's logits, with --observation.",
        low=0.01,
        free=True,
    )
    num_envs: int = option(1024, "The number of games in play at once.", low=1, high=65_536)
    pairings: int = option(
        32, "The number of draws of the teacher's members that share the games.", low=1, high=256
    )
    unroll_length: int = option(
        32, "The number of steps of each game in a batch.", low=1, high=10_000
    )
    minibatches: int = option(8, "The number of updates from each batch.", low=1)
    measurements: int = option(10, "The number of measurements of NashConv.", low=0, free=True)
    episodes: int = option(
        200, "The number of episodes that the student plays at the end.", low=1, free=True
    )


@script.on_all_hosts
def run(config: Config) -> script.Summary:
    """Trains, or resumes. The summary has the student's results `against_teacher`.

    In a small game it also has the exact `nash_conv` and `teacher_nash_conv`. With
    `--observation`, the student's scores are under `student`.
    """
    if not config.agent:
        raise UserError("--agent is required: a league's RUN/population, or any stored agent.")
    torsos = trusted_torsos([config.torso], config.game)
    teacher, settings = players.load(config.agent, torsos)
    check_named(settings.game, config.game, "This agent")
    settings = settings._replace(game=config.game or settings.game)
    game = agent_files.game_for(settings.make(), teacher.spec)
    agent_files.check_fits(teacher, game.spec, config.agent)
    if config.observation:
        settings = settings._replace(observation=config.observation)
    elif idle := [name for name in _FOR_DAGGER if vars(config)[name] != getattr(Config, name)]:
        raise UserError(f"--{idle[0]} has no effect without --observation.")
    config, folder = folders.prepare(config, "distil", settings.game, "distilled")
    folder = dataclasses.replace(folder, settings=settings, fingerprint=_fingerprint(teacher))
    trainer: Any
    if config.observation:
        its, game = wrappers.unwrapped(game), settings.make()
        trainer = _dagger(config, teacher, its, game, origin(config, folder.path))
    else:
        trainer = _trainer(config, game, teacher, origin(config, folder.path))
    exact = NashConv(game) if is_listable(game) else None

    def measure(state: State) -> script.Summary:
        return {"nash_conv": exact(trainer.agent(state))} if exact else {}

    with folder.opened():
        options = config._run_options()
        options |= {"measure": measure, "measurements": config.measurements}
        state = trainer.init(jax.random.key(config.seed))
        state = training.run(trainer, state, config.total_steps, workdir=folder, **options)
        summary, student = {"game": settings.game} | folder.summary(), trainer.agent(state)
        summary |= {"teacher_nash_conv": exact(teacher)} if exact else {}
        if hosts.leads():
            match = {"episodes": config.episodes, "seed": config.seed}
            name, rival = ("student", None) if config.observation else ("against_teacher", teacher)
            summary[name] = matches.play(game, student, rival, **match)
            clips.write(folder.path, game, student, rival, config.seed, config.clip_seconds)
            page.conclude(folder.path, summary)
    return summary


def _trainer(config: Config, game: Game, teacher: Agent, stored: Agent | None) -> training.Distil:
    """A new student is as wide as its teacher, unless the flags say otherwise."""
    if not stored and not config.width:
        config = dataclasses.replace(config, width=teacher.architecture.width)
    parts = network_parts(config, game.spec, stored, game)
    parts |= {n: vars(config)[n] for n in ("num_envs", "pairings", "unroll_length", "minibatches")}
    trainer = training.Distil(game, teacher=teacher, **parts)
    steps = 2 * config.num_envs * (config.unroll_length + 1) / jax.process_count()
    copies = 1 + config.pairings // 4
    checks.check_memory(trainer, game.spec, steps, steps / config.minibatches, copies)
    return trainer


def _dagger(config: Config, teacher: Agent, its: Game, game: Game, stored: Agent | None) -> DAgger:
    parts = network_parts(config, game.spec, stored, game)
    names = ("num_envs", "unroll_length", "minibatches", *_FOR_DAGGER)
    trainer = DAgger.of(teacher, its, game, **parts, **{name: vars(config)[name] for name in names})
    batch, rows = config.num_envs * (1 + config.replay_ratio), config.unroll_length + 1
    held = rows * (batch + trainer.replay_capacity * bool(config.replay_ratio))
    checks.check_memory(trainer, trainer.game.spec, held, rows * batch / config.minibatches)
    return trainer


def _fingerprint(teacher: Agent) -> str:
    leaves = jax.tree.leaves([teacher.members(seat) for seat in (0, 1)])
    return hashlib.sha256(b"".join(np.asarray(leaf).tobytes() for leaf in leaves)).hexdigest()


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
