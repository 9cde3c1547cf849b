"""Refuses a run that would not fit in memory, before anything is allocated."""

import jax

from agents.networks.views import has_views
from experiments.cluster import devices
from experiments.flags import script
from experiments.runs.specs import observation_bytes
from experiments.training.trainer import NetworkTrainer
from games import Spec

_COPIES = 8
"""An update holds the parameters and Adam's two moments twice, a gradient and an actor's copy."""

_LAYERS = 4
"""The activations that a gradient step holds at the least, in units of the widest layer."""


def check_memory(
    trainer: NetworkTrainer, spec: Spec, steps: float, minibatch: float, learners: int = 1
) -> None:
    """`steps` counts one player's steps in memory, and `minibatch` those learnt at once."""
    params = jax.tree.leaves(jax.eval_shape(trainer.network.init, jax.random.key(0)))
    widest = max(x.shape[-1] for x in params if x.ndim)
    step_bytes = observation_bytes(spec) + 5 * sum(x.size for x in spec.all_legal().values())
    minibatch *= spec.agents if has_views(spec) else 1
    floats = _COPIES * learners * sum(x.size for x in params) + _LAYERS * widest * minibatch
    if devices.accelerator():
        steps /= trainer.devices.count / jax.process_count()  # each has its part of the host's
    sizes = "--num_envs, --unroll_length, --replay_capacity or --batch_size"
    devices.check_fits(steps * step_bytes, "The steps held in memory need", sizes)
    sizes = "--width, --lstm or the size of a minibatch"
    devices.check_fits(4 * floats, "The network needs", sizes)
    script.note(trainer.devices.warning)
