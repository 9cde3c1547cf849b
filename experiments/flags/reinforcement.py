"""The flags of reinforce.py, and the trainer that they describe."""

import dataclasses
from pathlib import Path
from typing import Any, Self

import jax
import optax

import agents
from agents.objectives.critic_warmup import CriticWarmUp
from experiments.errors import UserError
from experiments.flags import checks, script
from experiments.flags.game import GameFlags, inspected
from experiments.flags.learning import ALGORITHMS, LearningFlags, learning_parts
from experiments.flags.network import network_parts, origin
from experiments.flags.options import option
from experiments.runs import agent_files
from experiments.runs.specs import GameSettings
from experiments.training import Reinforce
from games import JaxGame, wrappers
from games.contract import Game


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReinforceFlags(LearningFlags, GameFlags):
    TOPIC = "Actors, fine-tuning and exploration"

    seeds: int | None = option(
        None, "On a JAX game, so many seeds train at once, from --seed on.", low=1, high=1024
    )
    actors: int = option(2, "So many threads share the emulators.", low=1, high=256)
    critic_warmup_steps: int = option(0, "For so many steps only a separate critic learns.", low=0)
    critic_step_scale: float = option(
        1.0, "A separate critic's learning rate is so many times the policy's.", low=1e-9
    )
    max_repeat: int = option(
        1,
        "The agent may hold an action for so many frames; steps then count frames.",
        low=1,
        high=1000,
    )
    time_limit: int = option(
        0, "On Atari, training episodes are cut after so many steps; 0 plays whole games.", low=0
    )
    previous_action: bool = option(False, "The network also sees its previous action.")
    policy_cloning_weight: float = option(0.0, "In impala, CLEAR's KL has this weight.", low=0)
    value_cloning_weight: float = option(
        0.0, "In impala, CLEAR's value term has this weight.", low=0
    )
    final_epsilon: float = option(
        0.02, "Q-learning ends with this chance of exploring.", low=0, high=1
    )
    epsilon_steps: int = option(50_000, "That chance falls from 1 over so many steps.", low=1)
    target_period: int = option(0, "A target network lasts so many updates; 0 is none.", low=0)
    log_steps: int = option(
        0, "A row of metrics covers so many steps; 0 makes 200 rows.", low=0, free=True
    )

    def resolved(self) -> Self:
        config = super().resolved()
        if (self.policy_cloning_weight or self.value_cloning_weight) and not self.replay_ratio:
            raise UserError("CLEAR's cloning weights act on replayed play; set --replay_ratio.")
        return config

    def make_game(self) -> Game:
        settings = GameSettings.of(vars(self))
        return settings.make(self.sticky_actions, self.microrts_path, self.time_limit)

    def optimiser(self) -> optax.GradientTransformation:
        if self.critic_step_scale == 1:
            return super().optimiser()
        scale = optax.masked(optax.scale(self.critic_step_scale), _is_critic)
        return optax.chain(super().optimiser(), scale)

    def epsilon_at(self, steps: int) -> float | None:
        """How often an actor explores; None if it samples from its policy."""
        schedule = _exploration(self, self.objective())
        return schedule and round(float(schedule(1.0 * steps)), 6)


def make_trainer(config: ReinforceFlags, path: Path) -> Reinforce:
    """For resolved settings, and the run in `path`."""
    stored = origin(config, path)
    inspected(game := _wrapped(config, config.make_game(), stored), config.game)
    if (config.seeds or 1) > 1 and not isinstance(game, JaxGame):
        raise UserError("--seeds needs a game in JAX. For this one, run each --seed apart.")
    if (config.seeds or 1) > 1 and config.total_steps > 2e9:
        raise UserError("With --seeds, steps are counted in 32 bits: --total_steps is at most 2e9.")
    parts = network_parts(config, game.spec, stored)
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
        rewards = getattr(getattr(inner, "objective", inner), "rewards", config.rewards())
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
        map(config._is_set, ("final_epsilon", "epsilon_steps"))
    )
    if asked or isinstance(getattr(objective, "objective", objective), agents.QLearning):
        return optax.linear_schedule(1.0, config.final_epsilon, 1.0 * config.epsilon_steps)
    return None
