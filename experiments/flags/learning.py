"""The flags of learning from rewards, and the objective that they describe."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import agents
from agents.networks.alphastar.sizes import SIZES
from agents.networks.architecture import CRITICS
from agents.turn_taking import is_memoryless
from experiments.errors import UserError
from experiments.flags import script
from experiments.flags.algorithms import ALGORITHMS, only, taking
from experiments.flags.network import NetworkFlags, teacher_params
from experiments.flags.options import built, flags_from, option, redefault
from experiments.runs import folder
from games import Entry, registry
from games.capabilities import HasSymmetries
from games.contract import Game
from games.options import declared
from games.outside import factories

_Objectives: Any = flags_from("algorithm", {name: a.options for name, a in ALGORITHMS.items()})
_PULLS = declared(agents.Magnet)


@dataclasses.dataclass(frozen=True, kw_only=True)
class LearningFlags(_Objectives, NetworkFlags):
    """A flag that is None takes the default of the game, the script or the algorithm, in turn."""

    TOPIC = "Learning from rewards"
    DEFAULTS: ClassVar[dict[str, Any]] = {}

    algorithm: str = option(
        "ppo", "The objective to minimise.", choices=(*ALGORITHMS,), factory=True, common=True
    )
    learning_rate: float | None = redefault(  # type: ignore[assignment]
        NetworkFlags, "learning_rate", None, usual=NetworkFlags.learning_rate
    )
    critic: str = option(
        "shared",
        "The value's network: the policy's torso, its own, or one that also sees the opponent.",
        choices=CRITICS,
        only=taking("value_weight"),
    )
    num_envs: int = option(16, "The number of games in play at once.", low=1, high=65_536)
    unroll_length: int | None = option(
        None, "The number of steps of each game in a batch.", usual=8, low=1, high=10_000
    )
    synchronous: bool = option(False, "Whether actors wait for the learner, so no play is stale.")
    epochs: int | None = option(
        None, "The number of passes over each batch.", usual=1, low=1, high=1000
    )
    minibatches: int | None = option(None, "The number of updates in each pass.", usual=1, low=1)
    opening_moves: int = option(
        0, "The most random moves that open an episode of a turn-based game.", low=0, high=1000
    )
    teacher_from: str = option(
        "", "The stored agent that teaches; empty means --init_from.", only=taking("value_weight")
    )
    teacher_weight: float = option(
        0.0, "The weight of the KL to the teacher.", low=0, only=taking("value_weight")
    )
    opening_weight: float = option(
        0.0, "The weight of a further such KL on early actions.", low=0, only=only("alphastar")
    )
    magnet_period: int | None = option(
        None,
        "The number of updates after which the magnet becomes a copy of the policy; with 0 it is "
        "uniform.",
        usual=0,
        low=0,
        only=taking("magnet_weight"),
    )
    replay_ratio: int | None = option(
        None,
        "The number of unrolls that are replayed for each fresh one.",
        usual=0,
        low=0,
        high=255,
        only=only(*(name for name, algorithm in ALGORITHMS.items() if algorithm.replays)),
    )
    replay_capacity: int | None = option(
        None, "The number of unrolls in any replay buffer.", usual=2048, low=1
    )
    simulations: int | None = option(
        None,
        "The number of positions that search looks at for each move.",
        usual=0,
        low=0,
        high=1000,
        only=only("alphazero"),
    )

    def resolved(self) -> Self:
        """With all defaults. An objective of the user's has the default algorithm's batches."""
        if algorithm := ALGORITHMS.get(self.algorithm):
            self._refuse_idle("algorithm", self._defaults())
            own = algorithm.defaults
        else:
            changes = ALGORITHMS[type(self).algorithm].changes
            own = {name: x for name, x in changes.items() if name not in declared(_Objectives)}
        config = self._with_defaults(self._defaults(own))
        if config.teacher_weight and not (config.init_from or config.teacher_from):
            raise UserError("--teacher_weight needs a teacher; set --init_from or --teacher_from.")
        if config.teacher_from and not config.teacher_weight:
            raise UserError("--teacher_from has no effect without --teacher_weight.")
        if config.opening_weight and not config.teacher_weight:
            raise UserError("--opening_weight adds to the KL to a teacher; set --teacher_weight.")
        if config.algorithm == "alphazero" and not config.simulations:
            raise UserError("--algorithm=alphazero learns from search; --simulations cannot be 0.")
        if config.magnet_period and not config.magnet_weight and not config.magnet_penalty:
            raise UserError("--magnet_period needs --magnet_weight or --magnet_penalty.")
        clones = config.policy_cloning_weight or config.value_cloning_weight
        if clones and not config.replay_ratio:
            raise UserError("CLEAR's cloning weights act on replayed play; set --replay_ratio.")
        return config

    def objective(self) -> agents.Objective:
        """For resolved settings."""
        if self.algorithm in ALGORITHMS:
            return ALGORITHMS[self.algorithm].make(self)
        return factories.make(self.algorithm, Callable, "an objective", UserError)

    def _defaults(self, of_algorithm: Mapping[str, Any] | None = None) -> dict[str, Any]:
        fields = declared(LearningFlags)
        usual = {name: f.metadata["usual"] for name, f in fields.items()}
        usual = {name: value for name, value in usual.items() if value is not None}
        of_game = self._defaults_of(registry.load(getattr(self, "game", "")))
        if unknown := sorted({*of_game} - {*usual}):
            raise UserError(f"A game cannot give {unknown[0]} a default, only {', '.join(usual)}.")
        return {**usual, **(of_algorithm or {}), **self.DEFAULTS, **of_game}

    def _defaults_of(self, entry: Entry) -> Mapping[str, Any]:
        return entry.defaults


def learning_parts(
    config: LearningFlags, game: Game, network: agents.Network, path: Path | None = None
) -> dict[str, Any]:
    """The objective and the sizes that `Reinforce` and `SelfPlay` take, for resolved settings.

    A run that has begun in `path` has the teacher in its checkpoint.
    """
    commands = network.architecture.built_in in SIZES
    if config.algorithm == "alphastar" and not commands:
        raise UserError(
            "--algorithm=alphastar needs AlphaStar's network, as on microrts or minicraft."
        )
    if config.algorithm == "q_learning" and commands:
        raise UserError("AlphaStar's network has no action values; choose another --algorithm.")
    if config.algorithm not in ALGORITHMS:
        usual, names = config._defaults(), sorted({*declared(_Objectives)} - {*_PULLS})
        if flags := ", ".join(f"--{n}" for n in names if vars(config)[n] != usual.get(n)):
            script.note(f"{config.algorithm} is not given {flags}. Make them its arguments.")
    objective = config.objective()
    if any(getattr(config, name) for name in _PULLS):
        if isinstance(objective, agents.StatefulObjective):
            raise UserError("A magnet or a barrier needs an objective with no state of its own.")
        objective = built(agents.Magnet, config, objective=objective)
    if period := config.magnet_period or getattr(config, "target_period", 0):
        if isinstance(objective, agents.StatefulObjective):
            raise UserError("--target_period needs an objective that has no state of its own.")
        objective = agents.TargetNetwork(objective=objective, period=period)
    if config.teacher_weight and config.replay_ratio and not is_memoryless(network):
        raise UserError(
            "A teacher with a memory follows fresh play only. With --replay_ratio, use "
            "--policy_cloning_weight in place of --teacher_weight."
        )
    if config.teacher_weight:
        is_needed = config.teacher_from and not (path and folder.has_begun(path))
        objective = agents.TeacherKL(
            objective=objective,
            weight=config.teacher_weight,
            opening_weight=config.opening_weight,
            teacher=teacher_params(config, config.teacher_from, game.spec, network)
            if is_needed
            else None,
        )
    sizes: tuple[str, ...] = ("num_envs", "unroll_length", "epochs", "minibatches", "synchronous")
    sizes += ("replay_ratio", "replay_capacity", "opening_moves")
    parts = {"objective": objective} | {name: getattr(config, name) for name in sizes}
    if config.simulations:
        discount = config.discount ** (1 / game.spec.players)  # γ is for a player's own moves
        parts["search"] = agents.Search(simulations=config.simulations, discount=discount)
        parts["augment"] = isinstance(game, HasSymmetries)
    return parts
