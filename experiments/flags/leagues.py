"""The flags of a neural league, and the trainers that they describe."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import jax

import league
from agents import Agent, Magnet
from experiments.data.demonstrations import strategies
from experiments.errors import UserError
from experiments.evaluation import matches
from experiments.flags import checks, flagfile, parsing, players, script
from experiments.flags.algorithms import taking
from experiments.flags.exploiters import ExploiterFlags
from experiments.flags.game import GameFlags, inspected
from experiments.flags.learning import LearningFlags, learning_parts
from experiments.flags.network import network_parts, origin
from experiments.flags.options import Only, option, redefault
from experiments.flags.schemes import METHODS, SchemeFlags, make_scheme
from experiments.flags.sweep import SweepFlags
from experiments.runs import agent_files
from experiments.training import SelfPlay, exploiter
from games import Entry, registry
from games.contract import Game
from games.options import declared

# A scheme's lengths of time, in units of --period.
_PERIODS = {"snapshot_steps": 3, "plateau_steps": 1, "timeout_steps": 6}
_NEURAL = {"lowest_entropy": 0.0, "highest_entropy": 0.01, "races": 1}


@dataclasses.dataclass(frozen=True, kw_only=True)
class LeagueFlags(SweepFlags, ExploiterFlags, LearningFlags, SchemeFlags, GameFlags):
    """How a league of neural agents is trained. A step is one step of one game."""

    TOPIC = "The league"
    DEFAULTS: ClassVar = {"learning_rate": 3e-3, "value_weight": 4.0, "entropy_weight": 0.015}

    game: str = redefault(GameFlags, "game", "ministar")
    method: str = redefault(SchemeFlags, "method", "self_play")
    total_steps: int = redefault(LearningFlags, "total_steps", 2_000_000)
    algorithm: str = redefault(
        LearningFlags, "algorithm", "mappo", choices=(*taking("value_weight").users,)
    )
    learning_rate_decay: float = redefault(LearningFlags, "learning_rate_decay", 0.0)
    max_gradient_norm: float = redefault(LearningFlags, "max_gradient_norm", 1.0)
    num_envs: int = redefault(LearningFlags, "num_envs", 192)

    seeds: int | None = option(
        None, "The number of seeds to run and compare, from --seed on.", low=1, high=1024, free=True
    )
    period: int = option(
        100_000,
        "The unit of the method's times: unless they are set, --plateau_steps, --snapshot_steps "
        "and --timeout_steps are 1, 3 and 6 times this.",
        low=1,
    )
    pairings: int = option(12, "The most frozen opponents that a round draws.", low=1, high=256)
    main_share: float | None = option(
        None,
        "The main agents' share of the games; unset means that all learners get as many.",
        low=0.01,
        high=0.99,
        only=Only("method", ("alphastar",)),
    )
    entropy_until: float | None = option(
        None, "The share of the run after which the entropy bonus has faded to 0.", low=0.01, high=1
    )
    per_seat: bool = option(False, "Whether each seat has a population of its own.")
    round_iterations: int = option(
        8, "The number of unrolls after which the scheme decides anew.", low=1
    )
    evaluation_games: int = option(
        32, "The number of games that fill a cell of the payoff table.", low=1, high=1_000_000
    )
    evaluation_share: float = option(
        0.25, "The most steps of those games for each training step.", low=0
    )
    count_evaluation: bool = option(False, "Whether those steps count towards --total_steps.")
    payoff_decay: float | None = option(
        None,
        "The factor by which each game multiplies a pair's earlier results; unset means the "
        "method's own.",
        low=0.5,
        high=1,
    )
    max_episode_steps: int = option(
        matches.MAX_EPISODE_STEPS, "The most steps that an episode may have.", low=1, free=True
    )
    cached_players: int = option(
        32, "The number of frozen players that stay in memory.", low=1, free=True
    )
    population: str = option(
        "equilibrium",
        "The mixture of frozen players that is stored as RUN/population.",
        choices=("equilibrium", "average"),
        free=True,
    )
    fixed_players: tuple[str, ...] = option(
        (), "The outside players that join the league, such as scripted or roshambo/all."
    )
    fixed_share: float = option(
        0.5, "The share of a main agent's matches that is kept for them.", low=0, high=1
    )
    z_from: tuple[str, ...] = option((), "The demonstrations whose wins give main agents a z.")
    z_share: float = option(1.0, "The share of the main agents' episodes with a z.", low=0, high=1)
    measurements: int = option(
        20, "The number of measurements by fixed opponents and NashConv.", low=0, free=True
    )
    bot_episodes: int = option(
        256, "The number of episodes against each opponent in a measurement.", low=1, free=True
    )
    opponents: tuple[str, ...] = option(
        (),
        "The opponents that measure it; empty means the game's bot, or random and MCTS.",
        free=True,
    )

    exploiter_measurements: int = option(
        3, "The number of measurements that train an exploiter, if it has steps.", low=1, free=True
    )
    exploiter_target: str = option(
        "champion", "The agent that it exploits.", choices=("champion", "population"), free=True
    )

    def method_defaults(self) -> dict[str, Any]:
        neural = _NEURAL | {name: count * self.period for name, count in _PERIODS.items()}
        neural["parallel_oracle"] = self.method == "mho"
        return {name: neural.get(name, value) for name, value in super().method_defaults().items()}

    def resolved(self) -> Self:
        """The same settings with the method's and the algorithm's defaults, if they agree."""
        config = LearningFlags.resolved(SchemeFlags.resolved(self))
        if config.method in METHODS:
            config = config._with_defaults({"payoff_decay": make_scheme(config).decay})
        config._check_exploiter()
        if config.exploiter_steps and not config.measurements:
            raise UserError("--exploiter_steps has no effect with --measurements=0.")
        if config.z_share != 1 and not config.z_from:
            raise UserError("--z_share has no effect without --z_from.")
        if config.fixed_share != type(self).fixed_share and not config.fixed_players:
            raise UserError("--fixed_share has no effect without --fixed_players.")
        if config.num_envs % (parts := config.minibatches or 1):
            raise UserError(f"--minibatches={parts} must divide --num_envs={config.num_envs}.")
        return config

    def _defaults_of(self, entry: Entry) -> Mapping[str, Any]:
        return {**entry.defaults, **entry.league_defaults}

    def scheme(self) -> league.Scheme:
        """For resolved settings."""
        scheme = make_scheme(self)
        flags = {"main_share": self.main_share, "decay": self.payoff_decay}
        given: Any = {name: value for name, value in flags.items() if value is not None}
        return dataclasses.replace(scheme, **given) if given else scheme


def make_trainer(config: LeagueFlags, path: Path) -> tuple[SelfPlay, Game]:
    """For resolved settings. The trainer's game is guided by any z, and the other is plain."""
    stored, game = origin(config, path), config.make_game()
    game = guided = agent_files.game_for(game, stored.spec) if stored else game
    if config.z_from:
        library = strategies.library(config.z_from, game.spec)
        guided = strategies.guided(game, library, config.z_share, whole=False)
    trainer = _trainer(config, guided, stored, config.scheme(), path)
    if (
        not inspected(game, config.game).zero_sum
        and game.spec.players == 2
        and not game.spec.judged
    ):
        script.note(
            f"Warning: the rewards of {config.game} do not sum to zero, and the scheme assumes "
            "that they do. Its payoffs count only who scored more."
        )
    if config.evaluation_share and registry.is_foreign(config.game):
        # One game finds an endless episode far sooner than a whole batch of them would.
        with matches.Engine(game, 1, max_steps=config.max_episode_steps) as engine:
            engine.play(None, None, config.seed)
    return trainer, game


def exploiter_flags(path: str) -> dict[str, Any]:
    """Of a flagfile of `self_play.py`, those that say how to learn."""
    if path and (own := flagfile.script_in(flagfile.find(path))) not in ("", "self_play"):
        raise UserError(f"{path} is for {own}.py, and an exploiter takes self_play.py's flags.")
    others = {*declared(SchemeFlags), *declared(ExploiterFlags)}
    others |= {"torso", "width", "lstm", "inventory_heads", "critic", "normalise"}
    others |= {"init_from", "teacher_from", "teacher_weight", "opening_weight", "z_from", "z_share"}
    others |= {"fixed_players", "fixed_share"}
    flags = parsing.given(LeagueFlags, [f"--flagfile={path}"] * bool(path))
    return {flag: value for flag, value in flags.items() if flag not in others}


def make_exploiter(path: str, name: str, game: Game, target: Agent, steps: int) -> SelfPlay:
    """A lone learner with the target's network."""
    if target.epsilon is not None:
        raise UserError("An exploiter needs an agent with a policy, and this one is ε-greedy.")
    flags = exploiter_flags(path)
    flags.setdefault("learning_rate_decay", 1.0)
    if game.spec.stakes and "algorithm" not in flags:  # as calibrated on Leduc poker
        flags = {"reward_scale": game.spec.stakes**-0.5, "barrier_weight": 0.02} | flags
    flags |= {"game": name, "total_steps": steps, "per_seat": target.is_per_seat}
    flags |= {"evaluation_share": 0, "synchronous": True}
    config = LeagueFlags(**flags).resolved()
    trainer = _trainer(config, game, target, exploiter.against(target))
    if not isinstance(magnet := trainer.objective, Magnet):
        return trainer
    fading = exploiter.FadingBarrier(magnet=magnet, steps=steps)
    return dataclasses.replace(trainer, objective=fading)


def _trainer(
    config: LeagueFlags,
    game: Game,
    stored: Agent | None,
    scheme: league.Scheme,
    path: Path | None = None,
) -> SelfPlay:
    parts = network_parts(config, game.spec, stored, game)
    parts |= learning_parts(config, game, parts["network"], path)
    names = ["round_iterations", "evaluation_games", "evaluation_share", "count_evaluation"]
    names += ["max_episode_steps", "per_seat", "fixed_share"]
    parts |= {name: getattr(config, name) for name in names}
    parts["fixed_players"] = [*players.several(config.fixed_players, game, config.torso).values()]
    if until := config.entropy_until:
        parts["entropy_schedule"] = lambda steps: max(
            1 - (steps / until / config.total_steps) ** 2, 0
        )
    parts["averaged"] = config.population == "average"
    trainer = SelfPlay(
        game, **parts, scheme=scheme, pairings=config.pairings, stop_at=config.total_steps
    )
    steps = config.num_envs * (trainer.unroll_length + 1) / jax.process_count()
    # A learner takes as much memory as eight copies of a player, of which the roster has two.
    copies = trainer.learners + config.pairings // 2
    replayed = trainer.replay_capacity * trainer.unroll_length * bool(trainer.replay_ratio)
    held, steps = 2 * game.spec.players * steps, steps * (1 + trainer.replay_ratio)
    held += replayed * trainer.learners
    checks.check_memory(trainer, game.spec, held, steps / trainer.minibatches, copies)
    return trainer
