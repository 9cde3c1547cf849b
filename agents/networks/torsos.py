"""The parts of a network that see one observation at a time: `[B, ...]` to `[B, features]`."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from agents.networks.convolution import folded_conv
from games import registry

_INIT = nn.initializers.he_normal()
_GENTLE = nn.initializers.variance_scaling(0.3, "fan_in", "normal")
SMALL = nn.initializers.variance_scaling(1e-4, "fan_in", "normal")
"""For output layers, so that a policy starts near uniform and a value near 0."""


class Mlp(nn.Module):
    """Two PReLU layers: 512 wide in Kabaghe and Roy, "AI Agent for Ice Hockey Atari 2600"."""

    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = x.reshape(len(x), -1)
        for _ in range(2):
            x = nn.PReLU()(nn.Dense(self.width, kernel_init=_INIT)(x))
        return x


class FeatureMlp(nn.Module):
    """An `Mlp` on the features that a game's own function works out."""

    features: Callable[[jax.Array], jax.Array]
    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return Mlp(self.width)(self.features(x))


class ResidualMlp(nn.Module):
    """Three residual blocks of gated layers (Shazeer, "GLU Variants Improve Transformer").

    On a CPU it learns a board sooner than convolutions do.
    """

    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        norm, inner = nn.RMSNorm(use_scale=False), max(5 * self.width // 8, 1)
        x = nn.Dense(self.width, kernel_init=_INIT)(x.reshape(len(x), -1))
        for _ in range(3):
            gated = nn.relu(nn.Dense(inner)(normed := norm(x))) * nn.Dense(inner)(normed)
            x = x + nn.Dense(self.width, kernel_init=_GENTLE)(gated)
        return nn.relu(norm(x))


class Funnel(nn.Module):
    """A layer, and one a quarter as wide: 256 and 64 in Scheller et al.'s MineRL agent."""

    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for width in (self.width, max(self.width // 4, 1)):
            x = nn.relu(nn.Dense(width, kernel_init=_INIT)(x))
        return x


class NatureCnn(nn.Module):
    """Mnih et al., "Human-level control through deep reinforcement learning"; width 512."""

    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        if min(x.shape[1:3]) < 36:
            raise ValueError(f"The Nature CNN needs images of 36×36 or more, got {x.shape[1:]}.")
        conv = functools.partial(nn.Conv, kernel_init=_INIT, conv_general_dilated=folded_conv)
        for channels, size, stride in ((32, 8, 4), (64, 4, 2), (64, 3, 1)):
            x = nn.relu(conv(channels, (size, size), stride, "VALID")(x))
        return nn.relu(nn.Dense(self.width, kernel_init=_INIT)(x.reshape(len(x), -1)))


class ImpalaResNet(nn.Module):
    """The 15 convolutions of Espeholt et al., "IMPALA"; width 256."""

    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for channels in (16, 32, 32):
            x = max_pool(nn.Conv(channels, (3, 3))(x))
            for _ in range(2):
                inner = nn.Conv(channels, (3, 3))(nn.relu(x))
                x = x + nn.Conv(channels, (3, 3))(nn.relu(inner))
        return nn.relu(nn.Dense(self.width)(nn.relu(x).reshape(len(x), -1)))


def max_pool(x: jax.Array) -> jax.Array:
    """Over 3×3, at stride 2. On a CPU, the gradient of Flax's takes over three times as long."""
    for axis in (1, 2):
        size, padding = x.shape[axis], [(0, 0)] * x.ndim
        padding[axis] = (size % 2, 2)
        wide = jnp.pad(x, padding, constant_values=-jnp.inf)
        a, b, c = (jax.lax.slice_in_dim(wide, i, i + size, 2, axis) for i in range(3))
        x = jnp.maximum(jnp.maximum(a, b), c)
    return x


# For images, for the other parts, and the usual width. With None, images count as other parts.
TORSOS: dict[str, tuple[Any, Any, int]] = {
    "mlp": (None, Mlp, 512),
    "residual_mlp": (None, ResidualMlp, 256),
    "nature_cnn": (NatureCnn, Mlp, 512),
    "impala_resnet": (ImpalaResNet, Mlp, 256),
    "minerl": (ImpalaResNet, Funnel, 256),
}


def parts_of(name: str) -> tuple[Any, Any, int]:
    """The same three for one of those torsos, or for a game's own."""
    if name in TORSOS:
        return TORSOS[name]
    own = registry.torso(name)
    for_vectors = functools.partial(FeatureMlp, own.features) if own.features else Mlp
    return own.images, for_vectors, own.width
