"""Stops a run that cannot work: before it starts, or when it diverges."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import psutil

from experiments.cluster.devices import share
from experiments.errors import RunError, UserError
from experiments.loops.settings import Training
from experiments.runs.specs import observation_bytes
from games import JaxGame, Spec
from games.contract import Game


def check_sizes(config: Training, game: Game) -> None:
    """Refuses a batch that does not divide, or play that would not fit in memory."""
    assert config.minibatches, "the settings have been resolved"
    assert config.unroll_length
    spec, seeds = game.spec, config.seeds or 1
    if seeds > 1 and not isinstance(game, JaxGame):
        raise UserError("--seeds needs a game in JAX. For this one, run each --seed apart.")
    share(config.num_envs, "num_envs")
    fresh = config.num_envs * spec.players
    batch = fresh * (1 + config.replay_ratio)
    if batch % config.minibatches:
        raise UserError(
            f"--minibatches={config.minibatches} must divide the batch's {batch} unrolls "
            "(--num_envs × players × (1 + --replay_ratio))."
        )
    stored = config.replay_capacity if config.replay_ratio else 0
    if 0 < stored < fresh:
        raise UserError(f"--replay_capacity must hold at least one iteration's {fresh} unrolls.")
    check_memory(spec, seeds * (batch + stored) * (config.unroll_length + 1) // jax.process_count())


def check_memory(
    spec: Spec, steps: int, advice: str = "Lower --num_envs, --unroll_length or --replay_capacity."
) -> None:
    """Refuses to hold so many of one player's steps if they would take half of the memory."""
    step_bytes = observation_bytes(spec)
    step_bytes += 5 * sum(spec.actions.values())  # logits and legal actions
    needed = steps * step_bytes
    memory = psutil.virtual_memory().total
    if needed > memory / 2:
        raise UserError(
            f"The steps held in memory need {needed / 1e9:,.1f} GB, and the limit is half of this "
            f"machine's {memory / 1e9:.1f} GB. {advice}"
        )


def check_finite(metrics: Mapping[str, Any], steps: int) -> None:
    """Stops a run whose learner has diverged."""
    for name in ("loss", "gradient_norm"):
        if not np.isfinite(metrics[name]).all():
            raise RunError(
                f"The {name} became NaN or infinite after step {steps:,}; nothing was saved past "
                "the last good checkpoint. Check the game's rewards and observations, or start a "
                "new --workdir with a lower --learning_rate."
            )
