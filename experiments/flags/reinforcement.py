"""The flags of reinforce.py, and the trainer that they describe."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import optax

import agents
from agents.objectives.critic_warmup import CriticWarmUp
from experiments.errors import UserError
from experiments.flags import checks, script
from experiments.flags.algorithms import ALGORITHMS, only, taking
from experiments.flags.game import GameFlags, inspected
from experiments.flags.learning import LearningFlags, learning_parts
from experiments.flags.network import network_parts, origin
from experiments.flags.options import built, option
from experiments.runs import agent_files
from experiments.training import Reinforce
from games import JaxGame, wrappers
from games.contract import Game

_Q_LEARNING = only("q_learning")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReinforceFlags(LearningFlags, GameFlags):
    TOPIC = "Actors, fine-tuning and exploration"

    seeds: int | None = option(
        None,
        "The number of seeds that train at once on a JAX game, from --seed on.",
        low=1,
        high=1024,
    )
    actors: int = option(2, "The number of threads that share the emulators.", low=1, high=256)
    critic_warmup_steps: int = option(
        0,
        "The number of first steps in which only a separate critic learns.",
        low=0,
        only=taking("entropy_weight"),
    )
    critic_step_scale: float = option(
        1.0, "The ratio of a separate critic's learning rate to the policy's.", low=1e-9
    )
    max_repeat: int = option(
        1,
        "The most frames for which an action may be held; steps then count frames.",
        low=1,
        high=1000,
    )
    previous_action: bool = option(False, "Whether the network also sees its previous action.")
    final_epsilon: float = option(
        0.02, "The final chance of a random action.", low=0, high=1, only=_Q_LEARNING
    )
    epsilon_steps: int = option(
        50_000, "The number of steps over which that chance falls from 1.", low=1, only=_Q_LEARNING
    )
    target_period: int = option(
        0,
        "The number of updates that a target network lasts; 0 means none.",
        low=0,
        only=_Q_LEARNING,
    )
    log_steps: int = option(
        0, "The number of steps in a row of metrics; 0 makes 200 rows.", low=0, free=True
    )

    def optimiser(self) -> optax.GradientTransformation:
        if self.critic_step_scale == 1:
            return super().optimiser()
        scale = optax.masked(optax.scale(self.critic_step_scale), _is_critic)
        return optax.chain(super().optimiser(), scale)


def make_trainer(config: ReinforceFlags, path: Path) -> Reinforce:
    """For resolved settings, and the run in `path`."""
    stored = origin(config, path)
    inspected(game := _wrapped(config, config.make_game(), stored), config.game)
    if (config.seeds or 1) > 1 and not isinstance(game, JaxGame):
        raise UserError("--seeds needs a game in JAX. For this one, run each --seed apart.")
    if (config.seeds or 1) > 1 and config.total_steps > 2e9:
        raise UserError("With --seeds, steps are counted in 32 bits: --total_steps is at most 2e9.")
    parts = network_parts(config, game.spec, stored, game)
    parts |= learning_parts(config, game, parts["network"], path)
    parts["epsilon"] = _exploration(config, parts["objective"])
    if config.critic_step_scale != 1 and not _has_own_critic(parts["network"]):
        script.note("--critic_step_scale has no effect, since the value has no network of its own.")
    if warm_up := config.critic_warmup_steps:
        if parts["network"].architecture.critic == "shared":
            raise UserError(
                "--critic_warmup_steps would move a shared torso; set --critic=separate."
            )
        inner = parts["objective"]
        rewards = getattr(
            getattr(inner, "objective", inner), "rewards", built(agents.Rewards, config)
        )
        parts["objective"] = CriticWarmUp(objective=inner, steps=warm_up, rewards=rewards)
        parts["schedule"] = lambda steps: config.learning_rate_at(steps * (steps >= warm_up))
    trainer = Reinforce(
        game,
        **parts,
        actors=config.actors,
        # By then Adam's bias correction is spent, and the actor's moments are still zero.
        restart_optimiser_at=warm_up,
    )
    seeds, rows = config.seeds or 1, (trainer.unroll_length + 1) / jax.process_count()
    batch = seeds * rows * config.num_envs * game.spec.players * (1 + trainer.replay_ratio)
    replayed = seeds * rows * trainer.replay_capacity * bool(trainer.replay_ratio)
    minibatch = batch / (trainer.minibatches or 1)
    checks.check_memory(trainer, game.spec, batch + replayed, minibatch, seeds)
    return trainer


def _is_critic(params: dict[str, Any]) -> dict[str, bool]:
    return {name: name == "critic" for name in params}


def _has_own_critic(network: agents.Network) -> bool:
    return network.architecture.critic != "shared" and not network.autoregressive


def _wrapped(config: ReinforceFlags, game: Game, stored: agents.Agent | None) -> Game:
    """With the step multiplier and the previous action that the agent or the flags want."""
    if not stored:
        return wrappers.wrap(game, config.max_repeat, config.previous_action)
    max_repeat, previous_action = wrappers.added(stored.spec, game.spec)
    if config.max_repeat not in (1, max_repeat) or config.previous_action > previous_action:
        raise UserError("The agent in --init_from does not fit --max_repeat or --previous_action.")
    return agent_files.game_for(game, stored.spec)


def _exploration(config: ReinforceFlags, objective: Any) -> Any:
    """An objective of the user's acts ε-greedily if it is Q-learning, or if a flag of ε is set."""
    asked = config.algorithm not in ALGORITHMS and any(
        getattr(config, name) != getattr(ReinforceFlags, name)
        for name in ("final_epsilon", "epsilon_steps")
    )
    if asked or isinstance(getattr(objective, "objective", objective), agents.QLearning):
        return optax.linear_schedule(1.0, config.final_epsilon, 1.0 * config.epsilon_steps)
    return None
