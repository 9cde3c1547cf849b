"""The flags of a neural league."""

import dataclasses
from typing import Any, Self

import league
from experiments.errors import UserError
from experiments.flags.options import option
from experiments.flags.schemes import METHODS, Population, make_scheme
from experiments.loops.beginning import GameChoice
from experiments.loops.settings import ACTOR_CRITICS, Learning

# A scheme's lengths of time, in units of --period.
_PERIODS = {"snapshot_steps": 3, "plateau_steps": 1, "timeout_steps": 6}
_NEURAL = {"lowest_entropy": 0.0, "highest_entropy": 0.01, "races": 1}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(Learning, Population, GameChoice):
    """How a league of neural agents is trained. A step is one step of one game."""

    TOPIC = "The league"

    game: str = option("ministar", "A game for two from docs/games.md, or module:factory.")
    workdir: str = option("", "The run folder; by default runs/GAME-METHOD-SEED.", free=True)
    total_steps: int = option(2_000_000, "Of training; more extends a run.", low=1, grows=True)
    algorithm: str = option("mappo", "The oracle's objective.", choices=ACTOR_CRITICS)
    learning_rate: float = option(3e-3, "Adam's, at the start.", low=0)
    learning_rate_decay: float = option(
        0.0, "The share lost by the end; it slows learners that start late.", low=0, high=1
    )
    max_gradient_norm: float = option(1.0, "Longer gradients are shortened.", low=1e-9)
    value_weight: float = option(4.0, "Of half the squared value error.", low=0)
    entropy_weight: float = option(0.015, "Of the entropy bonus.", low=0)
    step_cost: float | None = option(None, "Of a step in training; MiniStar 0.02, else 0.", low=0)
    num_envs: int = option(192, "Games in play at once.", low=1, high=65_536)

    period: int = option(
        100_000, "A learner's steps: unset, plateau_steps is 1, snapshot 3, timeout 6.", low=1
    )
    tables: int = option(12, "Pairings in play at once; they share the games.", low=1, high=256)
    per_seat: bool = option(False, "Each seat has a population. Otherwise all play both seats.")
    round_iterations: int = option(8, "Unrolls between two decisions of the scheme.", low=1)
    evaluation_games: int = option(32, "That fill one cell of the table.", low=1, high=1_000_000)
    evaluation_share: float = option(0.25, "Most evaluation steps per training step.", low=0)
    payoff_decay: float = option(0.99, "Of a pair's results, with each game.", low=0.5, high=1)
    cached_players: int = option(32, "Frozen players kept in memory.", low=1, free=True)

    z_from: tuple[str, ...] = option((), "Demonstrations whose wins give main agents their z.")
    z_share: float = option(1.0, "Of their episodes that draw a z.", low=0, high=1)

    measurements: int = option(20, "Against the bot, or of NashConv, in all.", low=0, free=True)
    bot_episodes: int = option(256, "Against the bot in each measurement.", low=1, free=True)

    def method_defaults(self) -> dict[str, Any]:
        neural = _NEURAL | {name: count * self.period for name, count in _PERIODS.items()}
        neural["parallel_oracle"] = self.method == "mho"
        return {name: neural.get(name, value) for name, value in METHODS[self.method].items()}

    def resolved(self) -> Self:
        """The same settings with the method's and the algorithm's defaults, if they agree."""
        config = Learning.resolved(Population.resolved(self))
        if config.step_cost is None:
            config = dataclasses.replace(
                config, step_cost=0.02 * config.game.startswith("ministar")
            )
        if config.z_share != 1 and not config.z_from:
            raise UserError("--z_share has no effect without --z_from.")
        for name in ("tables", "minibatches"):
            if config.num_envs % getattr(config, name):
                raise UserError(
                    f"--{name}={getattr(config, name)} must divide --num_envs={config.num_envs}."
                )
        learners = len(config.scheme().init(symmetric=not config.per_seat)[0].opponents)
        if config.tables % learners:
            raise UserError(
                f"--tables={config.tables} must be a multiple of the league's {learners} learners, "
                "so that all play equally often."
            )
        return config

    def scheme(self) -> league.Scheme:
        """For resolved settings."""
        return dataclasses.replace(make_scheme(self), decay=self.payoff_decay)
