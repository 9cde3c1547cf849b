"""Trains an agent to predict demonstrated actions. The same command again resumes the run.

python experiments/imitate.py --demonstrations=runs/obtain_diamond-demos-0 --min_score=256
python experiments/imitate.py --flagfile=minerl_imitate --demonstrations=runs/minerl
"""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path

import jax
import optax

from agents import Agent, Imitation
from experiments import training
from experiments.cluster import hosts
from experiments.data.demonstrations.selection import OUTCOMES, Demonstrations, load_demonstrations
from experiments.errors import UserError
from experiments.evaluation import matches, scores
from experiments.evaluation.players import SCRIPTED, has_bot
from experiments.flags import checks, folders, script
from experiments.flags.game import LocalOptions
from experiments.flags.network import NetworkFlags, network_parts, origin
from experiments.flags.options import option, redefault
from experiments.reports import clips, page
from experiments.runs import agent_files
from games import Spec, registry, wrappers
from games.capabilities import HasSymmetries, Symmetries
from games.contract import Game

__all__ = ["Config", "main", "run"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(LocalOptions, NetworkFlags):
    """The flags of this script; `--help` explains each. A step is one demonstrated action."""

    TOPIC = "The demonstrations, and imitation"

    total_steps: int = option(
        0, "The number of steps to train for; 0 leaves it to --epochs.", low=0, grows=True
    )
    learning_rate: float = redefault(NetworkFlags, "learning_rate", 1e-3)
    max_gradient_norm: float = redefault(NetworkFlags, "max_gradient_norm", 100.0)

    demonstrations: tuple[str, ...] = option(
        (), "The folders of demonstrate.py to imitate.", common=True, free=True
    )
    min_score: float | None = option(None, "The lowest score of an episode that is kept.")
    min_rating: float | None = option(
        None, "The lowest rating of a player who is kept; the unrated are left out."
    )
    outcome: str = option(
        "", "The outcome of the episodes that are kept; empty means any.", choices=(*OUTCOMES,)
    )
    held_out: float = option(
        0.1, "The share of the episodes that is measured and not learnt.", low=0, high=0.9
    )
    epochs: float = option(
        10.0,
        "The number of passes over the data. A larger one extends a stored run.",
        common=True,
        low=1e-6,
        grows=True,
    )
    batch_size: int = option(
        64, "The number of episodes that are read side by side.", low=1, high=4096
    )
    unroll_length: int = option(
        8, "The number of steps of each episode in an update.", low=1, high=10_000
    )
    previous_action: bool = option(False, "Whether the network also sees its previous action.")
    value_weight: float | None = option(
        None,
        "The weight of half the squared error of the value against the outcome; unset means 1 for "
        "games from PGN or SGF, and else 0.",
        low=0,
    )
    augment: bool | None = option(
        None,
        "Whether boards are also learnt turned and mirrored; unset means for PGN and SGF.",
    )
    measurements: int = option(
        10, "The number of measurements on the held-out episodes.", low=1, free=True
    )
    l2: float = option(0.0, "The weight of half the parameters' squared length.", low=0)
    game: str = option(
        "", "The game; empty means the set's. A module:factory must be named here.", free=True
    )
    episodes: int = option(
        10, "The number of episodes that the agent plays at the end.", low=0, high=10**6, free=True
    )

    def optimiser(self) -> optax.GradientTransformation:
        plain = super().optimiser()
        return optax.chain(optax.add_decayed_weights(self.l2), plain) if self.l2 else plain

    def select(self) -> Demonstrations:
        """The episodes that these flags choose."""
        rules = ("min_score", "min_rating", "outcome", "held_out")
        return load_demonstrations(
            self.demonstrations, **{name: vars(self)[name] for name in rules}
        )


@script.on_all_hosts
def run(config: Config) -> script.Summary:
    """Trains, or resumes. The summary has the held-out `accuracy` of each head, and the scores."""
    data = config.select()
    settings = data.description.settings
    config, folder = folders.prepare(config, "imitate", settings.game, "imitation")
    folder = dataclasses.replace(folder, settings=settings, fingerprint=data.fingerprint)
    total_steps = config.total_steps or math.ceil(config.epochs * sum(data.training.values()))
    trainer = _trainer(dataclasses.replace(config, total_steps=total_steps), data, folder.path)
    state = trainer.init(jax.random.key(config.seed))
    game = _game(config, data, trainer.agent(state))

    with folder.opened():
        options: dict = config._run_options() | {"measurements": config.measurements}
        state = training.run(trainer, state, total_steps, workdir=folder, **options)
        summary = folder.summary() | data.counts
        names = {head: f"held_out_accuracy_{head}" for head in data.spec.actions}
        summary["accuracy"] = {head: summary[n] for head, n in names.items() if n in summary}
        if hosts.leads():
            summary |= _play(config, folder.path, game, trainer.agent(state)) if game else {}
            page.conclude(folder.path, summary)
    return summary


def _trainer(config: Config, data: Demonstrations, path: Path) -> training.Imitate:
    stored, size, length = origin(config, path), config.batch_size, config.unroll_length
    if stored and stored.architecture.critic == "opponent":
        raise UserError("The critic of --init_from sees an opponent, and demonstrations have none.")
    previous = config.previous_action or bool(stored and wrappers.added(stored.spec, data.spec)[1])
    spec: Spec = wrappers.spec_with_previous(data.spec) if previous else data.spec
    if config.torso == "auto" and not stored:
        own = registry.find(data.description.settings.game).torso
        config = dataclasses.replace(config, torso=own or "auto")
    parts = network_parts(config, spec, stored)
    weight = float(data.has_turns_alone) if config.value_weight is None else config.value_weight
    parts |= {"objective": Imitation(value_weight=weight), "symmetries": _symmetries(config, data)}
    trainer = training.Imitate(
        data, **parts, batch_size=size, unroll_length=length, previous_action=previous
    )
    lengths = sorted([*data.training.values()] * math.ceil(size / len(data.training)))
    checks.check_memory(trainer, spec, sum(lengths[-size:]) + size * length, size * length)
    return trainer


def _symmetries(config: Config, data: Demonstrations) -> Symmetries | None:
    if not (data.has_turns_alone if config.augment is None else config.augment):
        return None
    if isinstance(game := _made(config, data), HasSymmetries):
        return game.symmetries
    if config.augment:
        raise UserError("--augment needs a board with symmetries, and this game has none.")
    return None


def _made(config: Config, data: Demonstrations) -> Game | None:
    """None for Minecraft, and for a game that is code which only the set names."""
    settings = data.description.settings
    if not config.game and (
        registry.find(settings.game) is registry.MINERL or registry.is_factory(settings.game)
    ):
        return None
    return settings._replace(game=config.game or settings.game).make(config)


def _game(config: Config, data: Demonstrations, agent: Agent) -> Game | None:
    if game := _made(config, data):
        game = agent_files.game_for(game, agent.spec)
        agent_files.check_fits(agent, game.spec, "of these demonstrations")
    return game


def _play(config: Config, path: Path, game: Game, agent: Agent) -> script.Summary:
    opponent = SCRIPTED if game.spec.players > 1 and has_bot(game) else None
    clips.write(path, game, agent, opponent, config.seed, config.clip_seconds)
    if not config.episodes:
        return {}
    with matches.Engine(game, config.episodes) as engine:
        totals, _ = engine.play(agent, opponent, config.seed, progress=True)
    return {"episodes": config.episodes} | scores.results(totals, game.spec)


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
