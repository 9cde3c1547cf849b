"""The flags of learning from rewards, and the objective that they describe."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import agents
from agents.networks.alphastar.sizes import SIZES
from agents.networks.architecture import CRITICS
from experiments.errors import UserError
from experiments.flags import script
from experiments.flags.network import NetworkFlags, teacher_params
from experiments.flags.options import option
from experiments.runs import folder
from games.capabilities import HasSymmetries
from games.contract import Game
from games.outside import factories

_PPO = {"unroll_length": 32, "epochs": 3, "minibatches": 4, "lambda_": 0.95}
ALGORITHMS: dict[str, dict[str, Any]] = {
    "ppo": _PPO,
    "mmd": _PPO | {"magnet_weight": 0.05, "proximal_weight": 0.05},
    "nash_pg": _PPO | {"magnet_weight": 0.2, "magnet_period": 1000},
    "mappo": {"unroll_length": 32, "epochs": 1, "minibatches": 8, "lambda_": 0.9},
    "a2c": {"unroll_length": 8, "epochs": 1, "minibatches": 1, "lambda_": 1.0},
    "impala": {"unroll_length": 8, "epochs": 1, "minibatches": 1, "lambda_": 1.0},
    "alphastar": {"unroll_length": 16, "epochs": 1, "minibatches": 1, "lambda_": 1.0},
    "q_learning": {"unroll_length": 8, "epochs": 1, "minibatches": 1},
    "alphazero": {"unroll_length": 32, "epochs": 1, "minibatches": 8, "lambda_": 0.7}
    | {"simulations": 16, "replay_ratio": 3, "replay_capacity": 16_384},
}
_SELDOM = {"simulations": 0, "replay_ratio": 0, "replay_capacity": 2048}
_PULLS = ("magnet_weight", "magnet_penalty", "proximal_weight", "barrier_weight")
_MAGNET = dict.fromkeys((*_PULLS, "magnet_period"), 0)
ACTOR_CRITICS = ("ppo", "mmd", "nash_pg", "mappo", "a2c", "impala", "alphastar")

# A built-in algorithm refuses a flag that it would ignore.
_USED_BY = {
    **dict.fromkeys(("lambda_", "value_weight", "critic"), (*ACTOR_CRITICS, "alphazero")),
    **dict.fromkeys(("entropy_weight", "critic_warmup_steps", "teacher_weight"), ACTOR_CRITICS),
    # Search knows the game's own rewards alone.
    **dict.fromkeys(
        ("clip_rewards", "reward_scale", "shaping", "step_cost"), (*ACTOR_CRITICS, "q_learning")
    ),
    "simulations": ("alphazero",),
    "ppo_clip": ("ppo", "mmd", "nash_pg", "mappo"),
    **dict.fromkeys(_MAGNET, ("ppo", "mmd", "nash_pg", "mappo", "a2c", "impala")),
    **dict.fromkeys(("td_lambda", "upgo_weight"), ("impala", "alphastar")),
    **dict.fromkeys(("pseudo_weight", "opening_weight"), ("alphastar",)),
    **dict.fromkeys(
        ("clip_advantages", "policy_cloning_weight", "value_cloning_weight"), ("impala",)
    ),
    "replay_ratio": ("impala", "q_learning", "alphazero"),
    **dict.fromkeys(("final_epsilon", "epsilon_steps", "target_period"), ("q_learning",)),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ObjectiveFlags(NetworkFlags):
    TOPIC = "The built-in objectives"

    discount: float = option(0.99, "A reward loses this factor, γ, with each step.", low=0, high=1)
    lambda_: float | None = option(
        None,
        "Returns use this λ: 0.95 for ppo, 0.9 for mappo, 0.7 for alphazero, and else 1.",
        low=0,
        high=1,
    )
    clip_rewards: bool = option(False, "Training clips each reward to ±1.")
    reward_scale: float = option(1.0, "Training multiplies each reward by this.", low=1e-9)
    shaping: float = option(0.0, "Training adds the game's potential with this weight.", low=0)
    step_cost: float | None = option(
        None,
        "Training takes this off each reward; by default 0.02 in a MiniStar league, else 0.",
        low=0,
    )
    value_weight: float = option(1.0, "Half the squared value error has this weight.", low=0)
    entropy_weight: float = option(0.01, "The entropy bonus has this weight.", low=0)
    ppo_clip: float = option(0.2, "ppo and mappo clip the ratio at 1 ± this.", low=0, high=1)
    upgo_weight: float | None = option(
        None, "UPGO has this weight. By default it is 1 for alphastar and 0 for impala.", low=0
    )
    clip_advantages: bool = option(False, "impala drops negative advantages.")
    td_lambda: float | None = option(
        None,
        "The value of impala or alphastar learns TD(λ) with this λ; alphastar's is 0.8.",
        low=0,
        high=1,
    )
    pseudo_weight: float = option(
        1.0, "alphastar scales its losses for following z by this.", low=0
    )

    def rewards(self) -> agents.Rewards:
        return agents.Rewards(
            discount=self.discount,
            clip=self.clip_rewards,
            shaping=self.shaping,
            step_cost=self.step_cost or 0.0,
            scale=self.reward_scale,
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class LearningFlags(ObjectiveFlags):
    TOPIC = "Learning from rewards"

    algorithm: str = option(
        "ppo", "This objective is minimised.", choices=(*ALGORITHMS,), factory=True
    )
    critic: str = option(
        "shared",
        "The value shares the policy's torso, has its own, or also sees the opponent.",
        choices=CRITICS,
    )
    num_envs: int = option(16, "So many games are in play at once.", low=1, high=65_536)
    unroll_length: int | None = option(
        None,
        "A batch has so many steps of each game: 16 for alphastar, 32 for ppo, mappo and "
        "alphazero, else 8.",
        low=1,
        high=10_000,
    )
    synchronous: bool = option(False, "Actors wait for the learner, so play is never stale.")
    epochs: int | None = option(
        None, "A batch is used so many times: 3 for ppo, else 1.", low=1, high=1000
    )
    minibatches: int | None = option(
        None, "An epoch has so many updates: 4 for ppo, 8 for mappo and alphazero, else 1.", low=1
    )
    teacher_from: str = option("", "This stored agent is the teacher; by default --init_from is.")
    teacher_weight: float = option(0.0, "The KL to the teacher has this weight.", low=0)
    opening_weight: float = option(0.0, "alphastar adds this much KL on early action types.", low=0)

    magnet_weight: float | None = option(
        None, "The KL to the magnet has this weight: 0.05 for mmd, 0.2 for nash_pg, else 0.", low=0
    )
    magnet_penalty: float | None = option(
        None, "An action costs this much reward times its log-ratio to the magnet.", low=0
    )
    magnet_period: int | None = option(
        None,
        "The magnet is a copy of the policy that is renewed after so many updates: 1000 for "
        "nash_pg. With 0 it is uniform.",
        low=0,
    )
    proximal_weight: float | None = option(
        None, "The KL to the policy that acted has this weight: 0.05 for mmd, else 0.", low=0
    )
    barrier_weight: float | None = option(
        None, "A log barrier of this weight keeps every legal action in play.", low=0
    )

    replay_ratio: int | None = option(
        None,
        "So many unrolls are replayed for each fresh one: 3 for alphazero, else 0.",
        low=0,
        high=255,
    )
    replay_capacity: int | None = option(
        None, "The replay buffer holds so many unrolls: 16384 for alphazero, else 2048.", low=1
    )
    simulations: int | None = option(
        None, "Search looks at so many positions for each move: 16 for alphazero.", low=0, high=1000
    )
    opening_moves: int = option(
        0,
        "An episode of a turn-based game starts after up to so many random moves.",
        low=0,
        high=1000,
    )

    def resolved(self) -> Self:
        """With the algorithm's defaults. An objective of the user's has the default algorithm's."""
        for name, users in _USED_BY.items() if self.algorithm in ALGORITHMS else ():
            if self.algorithm not in users and self._is_set(name):
                raise UserError(
                    f"--{name} has no effect on --algorithm={self.algorithm}; it is for "
                    f"{' and '.join(users)}."
                )
        if self.teacher_weight and not (self.init_from or self.teacher_from):
            raise UserError("--teacher_weight needs a teacher; set --init_from or --teacher_from.")
        if self.teacher_from and not self.teacher_weight:
            raise UserError("--teacher_from has no effect without --teacher_weight.")
        if self.opening_weight and not self.teacher_weight:
            raise UserError("--opening_weight adds to the KL to a teacher; set --teacher_weight.")
        defaults = ALGORITHMS.get(self.algorithm) or ALGORITHMS[type(self).algorithm] | {
            "lambda_": None
        }
        upgo = {"upgo_weight": float(self.algorithm == "alphastar")}
        config = self._with_defaults(_SELDOM | _MAGNET | defaults | upgo)
        if config.algorithm == "alphazero" and not config.simulations:
            raise UserError("--algorithm=alphazero learns from search; --simulations cannot be 0.")
        if config.magnet_period and not config.magnet_weight and not config.magnet_penalty:
            raise UserError("--magnet_period needs --magnet_weight or --magnet_penalty.")
        if config.teacher_weight and config.replay_ratio:
            raise UserError(
                "A teacher follows fresh play only. With --replay_ratio, use "
                "--policy_cloning_weight in place of --teacher_weight."
            )
        return config

    def objective(self) -> agents.Objective:
        """For resolved settings."""
        if self.algorithm not in ALGORITHMS:
            return factories.make(self.algorithm, Callable, "an objective", UserError)
        kind, more = _OBJECTIVES[self.algorithm]
        values = vars(self) | {"rewards": self.rewards(), "epsilon": self.ppo_clip} | more
        names = (field.name for field in dataclasses.fields(kind))
        return kind(**{name: values[name] for name in names if values.get(name) is not None})

    def _is_set(self, name: str) -> bool:
        value, default = getattr(self, name, None), getattr(type(self), name, None)
        is_off = value == 0 and name in ("upgo_weight", "step_cost", *_SELDOM, *_MAGNET)
        return value != default and not is_off


# An objective takes the flags that have the names of its fields.
_OBJECTIVES: dict[str, tuple[Any, dict[str, Any]]] = {
    "ppo": (agents.PPO, {}),
    "mmd": (agents.PPO, {}),
    "nash_pg": (agents.PPO, {}),
    "mappo": (agents.PPO, {"per_head": True}),
    "a2c": (agents.ActorCritic, {}),
    "impala": (agents.Impala, {}),
    "alphastar": (agents.AlphaStarLoss, {}),
    "q_learning": (agents.QLearning, {}),
    "alphazero": (agents.AlphaZero, {"entropy_weight": 0.0}),
}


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
    names = (*ObjectiveFlags.__annotations__, "policy_cloning_weight", "value_cloning_weight")
    if config.algorithm not in ALGORITHMS and (ignored := [*filter(config._is_set, names)]):
        flags = ", ".join(f"--{name}" for name in ignored)
        script.note(f"{config.algorithm} is not given {flags}. Make them the factory's arguments.")
    objective = config.objective()
    pulls = {name.removeprefix("magnet_"): getattr(config, name) for name in _PULLS}
    if any(pulls.values()):
        if isinstance(objective, agents.StatefulObjective):
            raise UserError("A magnet or a barrier needs an objective with no state of its own.")
        objective = agents.Magnet(objective=objective, **pulls)
    if period := config.magnet_period or getattr(config, "target_period", 0):
        if isinstance(objective, agents.StatefulObjective):
            raise UserError("--target_period needs an objective that has no state of its own.")
        objective = agents.TargetNetwork(objective=objective, period=period)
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
