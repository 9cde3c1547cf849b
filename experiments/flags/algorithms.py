"""What each `--algorithm` is made of. Its flags follow from the dataclasses of those parts."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import agents
from experiments.flags.options import Only, Options, built
from games.options import declared


@dataclasses.dataclass(frozen=True)
class Algorithm:
    """An objective, and the settings under which it has this name.

    Attributes:
        changes: The defaults of flags, where they are not the declared ones.
        parts: The other dataclasses whose options it takes,
        without: except for these.
        fixed: The objective's fields that are no flags.
        replays: Whether it can learn from replayed play.
    """

    objective: type
    changes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    parts: tuple[type, ...] = (agents.Rewards, agents.Magnet)
    without: tuple[str, ...] = ()
    fixed: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    replays: bool = False

    @property
    def options(self) -> dict[str, dataclasses.Field]:
        found = declared(self.objective, *self.parts)
        return {flag: field for flag, field in found.items() if flag not in self.without}

    @property
    def defaults(self) -> dict[str, Any]:
        return {flag: field.default for flag, field in self.options.items()} | {**self.changes}

    def make(self, flags: Options) -> agents.Objective:
        return built(self.objective, flags, rewards=built(agents.Rewards, flags), **self.fixed)


_PPO = {"unroll_length": 32, "epochs": 3, "minibatches": 4}
_ONE_EPOCH = {"unroll_length": 32, "minibatches": 8}
ALGORITHMS = {
    "ppo": Algorithm(agents.PPO, _PPO),
    "mmd": Algorithm(agents.PPO, _PPO | {"magnet_weight": 0.05, "proximal_weight": 0.05}),
    "nash_pg": Algorithm(agents.PPO, _PPO | {"magnet_weight": 0.2, "magnet_period": 1000}),
    "mappo": Algorithm(agents.PPO, _ONE_EPOCH | {"lambda_": 0.9}, fixed={"per_head": True}),
    "a2c": Algorithm(agents.ActorCritic),
    "impala": Algorithm(agents.Impala, replays=True),
    "alphastar": Algorithm(
        agents.AlphaStarLoss,
        {"unroll_length": 16, "value_weight": 1.0, "entropy_weight": 0.01},
        parts=(agents.Rewards,),
    ),
    "q_learning": Algorithm(agents.QLearning, parts=(agents.Rewards,), replays=True),
    "alphazero": Algorithm(
        agents.AlphaZero,
        _ONE_EPOCH | {"simulations": 16, "replay_ratio": 3, "replay_capacity": 16_384},
        parts=(agents.Rewards,),
        # Search knows the game's own rewards alone.
        without=("clip_rewards", "reward_scale", "shaping", "step_cost"),
        replays=True,
    ),
}


def only(*names: str) -> Only:
    """For a flag that these algorithms alone take."""
    return Only("algorithm", names)


def taking(flag: str) -> Only:
    """For a flag that the same algorithms take as another."""
    return only(*(name for name, algorithm in ALGORITHMS.items() if flag in algorithm.options))
