"""The flags of every script that trains a network by gradient descent."""

import dataclasses

import optax

from agents.networks.architecture import TORSO_NAMES
from agents.networks.precision import DTYPES
from experiments.cluster.hosts import Hosts
from experiments.flags.options import option


@dataclasses.dataclass(frozen=True, kw_only=True)
class Descent(Hosts):
    """The network, the optimiser and the run folder."""

    TOPIC = "The run, the network and the optimiser"

    workdir: str = option("", "The run folder.", free=True)
    seed: int = option(0, "Seeds the network, the actions and the games.", low=0, high=2**32 - 1)
    total_steps: int = option(100_000, "Of training.", low=1, grows=True)

    torso: str = option("auto", "By default, by the observation.", choices=("auto", *TORSO_NAMES))
    width: int = option(0, "Of the dense layers; 0 is the paper's.", low=0, high=8192)
    lstm: int = option(0, "The size of the LSTM; 0 is none.", low=0, high=8192)
    inventory_heads: tuple[str, ...] = option((), "Heads with a branch that sees the inventory.")
    dtype: str | None = option(None, "Of the network's products.", choices=DTYPES)
    init_from: str = option("", "An agent to start from; it sets the network.")

    learning_rate: float = option(5e-4, "Adam's, at the start.", low=0)
    learning_rate_decay: float = option(0.9, "The share lost, linearly, by the end.", low=0, high=1)
    max_gradient_norm: float = option(0.5, "Longer gradients are shortened.", low=1e-9)

    checkpoint_seconds: float = option(30.0, "Time between checkpoints.", low=0, free=True)
    clip_seconds: float = option(30.0, "Of play in the report.", low=0, high=600, free=True)
    tensorboard: bool = option(False, "Also log for TensorBoard.", free=True)

    def learning_rate_at(self, steps: int) -> float:
        return self.learning_rate * (1 - self.learning_rate_decay * steps / self.total_steps)

    def optimiser(self) -> optax.GradientTransformation:
        """With a learning rate of 1, as a `Learner` wants it."""
        clip = optax.clip_by_global_norm(self.max_gradient_norm)
        return optax.chain(clip, optax.adam(1.0, eps=1e-5))
