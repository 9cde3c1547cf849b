"""Refuses a run that would not fit in memory, before anything is allocated."""

import jax
import psutil

from experiments.errors import UserError
from experiments.flags import script
from experiments.runs.specs import observation_bytes
from experiments.training.trainer import NetworkTrainer
from games import Spec

_COPIES = 8
"""An update holds the parameters and Adam's two moments twice, a gradient and an actor's copy."""

_LAYERS = 4
"""The activations that a gradient step holds at the least, in units of the widest layer."""


def _accelerator() -> tuple[int, str] | None:
    """The bytes that JAX may use on this host's first device, and its name. A CPU has none."""
    device = jax.local_devices()[0]
    limit = device.platform != "cpu" and (device.memory_stats() or {}).get("bytes_limit")
    return (limit, f"the {device.device_kind}") if limit else None


def check_memory(
    trainer: NetworkTrainer, spec: Spec, steps: float, minibatch: float, learners: int = 1
) -> None:
    """`steps` counts one player's steps in memory, and `minibatch` those learnt at once."""
    params = jax.tree.leaves(jax.eval_shape(trainer.network.init, jax.random.key(0)))
    widest = max(x.shape[-1] for x in params if x.ndim)
    step_bytes = observation_bytes(spec) + 5 * sum(
        spec.actions.values()
    )  # logits and legal actions
    floats = _COPIES * learners * sum(x.size for x in params) + _LAYERS * widest * minibatch
    sizes = "--num_envs, --unroll_length, --replay_capacity or --batch_size"
    if accelerator := _accelerator():
        steps /= trainer.devices.count / jax.process_count()  # each has its part of the host's
    memory, owner = accelerator or (psutil.virtual_memory().total, "this machine")
    for what, needed, flags in (
        ("The steps held in memory need", steps * step_bytes, sizes),
        ("The network needs", 4 * floats, "--width, --lstm or the size of a minibatch"),
    ):
        if needed > memory / 2:
            raise UserError(
                f"{what} {needed / 1e9:,.1f} GB, and the limit is half of {owner}'s "
                f"{memory / 1e9:.1f} GB. Lower {flags}."
            )
    script.note(trainer.devices.warning)
