"""The flags of reinforcement learning, and the learner that they describe."""

import dataclasses
from typing import Any, Self

import agents
from agents.networks.architecture import CRITICS
from agents.objectives.alphastar import AlphaStarLoss
from agents.teaching import Taught
from experiments.errors import UserError
from experiments.flags.options import option
from experiments.loops.descent import Descent

_DEFAULTS: dict[str, dict[str, Any]] = {
    "ppo": {"unroll_length": 32, "epochs": 3, "minibatches": 4, "lambda_": 0.95},
    "mappo": {"unroll_length": 32, "epochs": 1, "minibatches": 8, "lambda_": 0.9},
    "a2c": {"unroll_length": 8, "epochs": 1, "minibatches": 1, "lambda_": 1.0},
    "impala": {"unroll_length": 8, "epochs": 1, "minibatches": 1, "lambda_": 1.0},
    "alphastar": {"unroll_length": 16, "epochs": 1, "minibatches": 1, "lambda_": 1.0},
    "q_learning": {"unroll_length": 8, "epochs": 1, "minibatches": 1},
}
ACTOR_CRITICS = ("ppo", "mappo", "a2c", "impala", "alphastar")
# A flag that an algorithm would ignore is refused.
_USED_BY = {
    "lambda_": ACTOR_CRITICS,
    "value_weight": ACTOR_CRITICS,
    "entropy_weight": ACTOR_CRITICS,
    "critic": ACTOR_CRITICS,
    "critic_warmup_steps": ACTOR_CRITICS,
    "ppo_clip": ("ppo", "mappo"),
    "teacher_weight": ACTOR_CRITICS,
    "td_lambda": ("impala", "alphastar"),
    "upgo_weight": ("impala", "alphastar"),
    "pseudo_weight": ("alphastar",),
    "opening_weight": ("alphastar",),
    "clip_advantages": ("impala",),
    "policy_cloning_weight": ("impala",),
    "value_cloning_weight": ("impala",),
    "replay_ratio": ("impala", "q_learning"),
    "final_epsilon": ("q_learning",),
    "epsilon_steps": ("q_learning",),
    "target_period": ("q_learning",),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Learning(Descent):
    """How a network learns from rewards, whatever the game, alone or in a league."""

    TOPIC = "Learning from rewards"

    workdir: str = option("", "The run folder; by default runs/GAME-ALGORITHM-SEED.", free=True)
    total_steps: int = option(100_000, "Agent steps; more extends a stored run.", low=1, grows=True)
    algorithm: str = option("ppo", "The objective.", choices=tuple(_DEFAULTS))
    critic: str = option(
        "shared", "With the policy's torso, apart, or also seeing the opponent.", choices=CRITICS
    )

    num_envs: int = option(16, "Games in play at once.", low=1, high=65_536)
    unroll_length: int | None = option(
        None, "Steps per iteration; ppo and mappo 32, alphastar 16, else 8.", low=1, high=10_000
    )
    synchronous: bool = option(False, "Actors wait for the learner, so play is never stale.")

    epochs: int | None = option(None, "Passes over a batch; 3 for ppo, else 1.", low=1, high=1000)
    minibatches: int | None = option(None, "Updates per pass; ppo 4, mappo 8, else 1.", low=1)

    discount: float = option(0.99, "γ.", low=0, high=1)
    lambda_: float | None = option(None, "λ; 0.95 for ppo, 0.9 for mappo, else 1.", low=0, high=1)
    clip_rewards: bool = option(False, "Learn from rewards clipped to ±1.")
    reward_scale: float = option(1.0, "Multiplies the game's rewards in training.", low=1e-9)
    shaping: float = option(0.0, "The weight of the game's potential in training rewards.", low=0)
    step_cost: float | None = option(None, "Taken off each reward in training.", low=0)
    value_weight: float = option(1.0, "Of half the squared value error.", low=0)
    entropy_weight: float = option(0.01, "Of the entropy bonus.", low=0)
    teacher_weight: float = option(0.0, "Of the KL to the agent in --init_from.", low=0)

    ppo_clip: float = option(0.2, "ppo, mappo: ε.", low=0, high=1)
    upgo_weight: float = option(0.0, "impala, alphastar: adds UPGO.", low=0)
    clip_advantages: bool = option(False, "impala: drops negative advantages.")
    td_lambda: float | None = option(
        None, "impala: the value learns TD(λ). alphastar: that λ; unset, 0.8.", low=0, high=1
    )
    pseudo_weight: float = option(1.0, "alphastar: scales the losses for following z.", low=0)
    opening_weight: float = option(0.0, "alphastar: more KL on early action types.", low=0)

    def resolved(self) -> Self:
        """The same settings with the algorithm's defaults filled in, if they agree."""
        for field in dataclasses.fields(self):
            users = _USED_BY.get(field.name, tuple(_DEFAULTS))
            if self.algorithm not in users and getattr(self, field.name) != field.default:
                raise UserError(
                    f"--{field.name} has no effect on --algorithm={self.algorithm}; it is for "
                    f"{' and '.join(users)}."
                )
        if self.teacher_weight and not self.init_from:
            raise UserError("--teacher_weight needs a teacher; set --init_from.")
        if self.opening_weight and not self.teacher_weight:
            raise UserError("--opening_weight adds to the KL to a teacher; set --teacher_weight.")
        defaults = _DEFAULTS[self.algorithm]
        unset = {name: defaults[name] for name in defaults if getattr(self, name) is None}
        return dataclasses.replace(self, **unset)

    def objective(self) -> agents.Objective:
        """For resolved settings."""
        shared: dict[str, Any] = {
            "rewards": self.rewards(),
            "lambda_": self.lambda_,
            "value_weight": self.value_weight,
            "entropy_weight": self.entropy_weight,
        }
        if self.algorithm == "a2c":
            return agents.ActorCritic(**shared)
        if self.algorithm in ("ppo", "mappo"):
            return agents.PPO(**shared, epsilon=self.ppo_clip, per_head=self.algorithm == "mappo")
        if self.algorithm == "alphastar":
            shared |= {} if self.td_lambda is None else {"td_lambda": self.td_lambda}
            return AlphaStarLoss(
                **shared, upgo_weight=self.upgo_weight, pseudo_weight=self.pseudo_weight
            )
        return agents.Impala(
            **shared,
            upgo_weight=self.upgo_weight,
            clip_advantages=self.clip_advantages,
            td_lambda=self.td_lambda,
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
class Training(Learning):
    """How one agent is trained. It may also replay old play, or learn action values."""

    TOPIC = "Actors, replay and exploration"

    seeds: int | None = option(None, "JAX games: trains so many, from --seed on.", low=1, high=1024)
    actors: int = option(2, "Threads that share the games.", low=1, high=256)
    critic_warmup_steps: int = option(0, "At first only a separate critic learns.", low=0)
    max_repeat: int = option(
        1, "Adds a step multiplier up to this; --total_steps then counts frames.", low=1, high=1000
    )
    previous_action: bool = option(False, "The network also sees its previous action.")
    policy_cloning_weight: float = option(0.0, "impala: CLEAR's KL on replayed play.", low=0)
    value_cloning_weight: float = option(0.0, "impala: CLEAR's value term.", low=0)
    replay_ratio: int = option(0, "impala, q_learning: replayed per fresh unroll.", low=0, high=255)
    replay_capacity: int = option(2048, "One player's unrolls that replay holds.", low=1)
    final_epsilon: float = option(0.02, "q_learning: exploration at the end.", low=0, high=1)
    epsilon_steps: int = option(50_000, "q_learning: steps over which ε falls from 1.", low=1)
    target_period: int = option(0, "q_learning: updates per target network; 0 is none.", low=0)
    log_steps: int = option(0, "Steps per row of metrics; 0 makes 200 rows.", low=0, free=True)

    def resolved(self) -> Self:
        config = super().resolved()
        if (self.policy_cloning_weight or self.value_cloning_weight) and not self.replay_ratio:
            raise UserError("CLEAR's cloning weights act on replayed play; set --replay_ratio.")
        if self.teacher_weight and self.replay_ratio:
            raise UserError(
                "A teacher follows fresh play only. With --replay_ratio, use "
                "--policy_cloning_weight in place of --teacher_weight."
            )
        return config

    def epsilon_at(self, steps: int) -> float | None:
        """How often an actor explores; None if it samples from its policy."""
        if self.algorithm != "q_learning":
            return None
        return 1 - (1 - self.final_epsilon) * min(steps / self.epsilon_steps, 1)

    def objective(self) -> agents.Objective:
        if self.algorithm == "q_learning":
            return agents.QLearning(rewards=self.rewards())
        objective = super().objective()
        if not isinstance(objective, agents.Impala):
            return objective
        return dataclasses.replace(
            objective,
            policy_cloning_weight=self.policy_cloning_weight,
            value_cloning_weight=self.value_cloning_weight,
        )


def make_learner(config: Learning, network: agents.Network) -> agents.Learner:
    """The learner for resolved settings."""
    objective = config.objective()
    if config.teacher_weight:
        objective = Taught(
            objective=objective, weight=config.teacher_weight, opening_weight=config.opening_weight
        )
    return agents.Learner(
        network=network,
        objective=objective,
        optimiser=config.optimiser(),
        reference_period=config.target_period if isinstance(config, Training) else 0,
    )
