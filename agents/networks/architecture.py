"""The choices that describe a network, and which of them suit a game."""

import dataclasses

import flax.linen as nn
import jax

from agents.networks import precision, team, views
from agents.networks.alphastar.sizes import SIZES
from agents.networks.torsos import TORSOS
from games import registry
from games.contract import Spec
from games.strategy import commands

TORSO_NAMES = (*TORSOS, "team", *SIZES, *registry.TORSOS)
CRITICS = ("shared", "separate", "opponent")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Architecture:
    """With a game's spec, all that is needed to build a network again.

    Attributes:
        torso: `mlp`, `residual_mlp`, `nature_cnn`, `impala_resnet`, `minerl`, or `team` for
            MiniStar's units. Beside a convolutional torso, the parts of an observation
            that are not images go through an `mlp`. `minerl` is the ResNet with layers of 256 and
            64 for those. `alphastar_small`, `alphastar_medium` and `alphastar_paper` are whole
            networks, for games of commands and of orders. Some games have torsos of their own,
            such as Ice Hockey's `rink`, which docs/games.md describes.
            A torso of your own is a Linen module from observations `[N, ...]` to features
            `[N, D]`. It is given float32, with `uint8` scaled to [0, 1], and a dict as a dict.
        width: Of the torso's dense layers; 0 is the width in its paper.
        lstm: The size of the LSTM; 0 is none.
        critic: The value comes from the policy's `shared` torso, from a `separate` network, or
            from a separate one that also sees the `opponent`'s observation.
        inventory_heads: These heads also get the observation's `inventory`, through layers of
            256 and 64 that go round the LSTM.
        dtype: Of the hidden layers' products: `float32` or `bfloat16`. Parameters stay float32.
        opening_steps: If not 0, the parameters are two such networks. The one named `opening`
            makes so many choices in each episode, and `rest` takes over.
        normalise: Whether the network keeps running statistics among its parameters. They
            standardise the floats that it sees, but for images, and scale the rewards that it
            learns from.
        factory: The `module:factory` that made a torso of your own. Stored agents record it.
    """

    torso: str | nn.Module = "mlp"
    width: int = 0
    lstm: int = 0
    critic: str = "shared"
    inventory_heads: tuple[str, ...] = ()
    dtype: str = "float32"
    opening_steps: int = 0
    normalise: bool = False
    factory: str = dataclasses.field(default="", compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "inventory_heads", tuple(self.inventory_heads))

    @property
    def built_in(self) -> str:
        """The torso's name, or nothing for a torso of your own."""
        return self.torso if isinstance(self.torso, str) else ""


OWN_NETWORK = Architecture(torso="own_network")
"""Stands for the architecture of a `Network` that `make_network` did not build."""


def has_images(spec: Spec, side: int = 1) -> bool:
    """Whether a convolutional torso has anything to look at, at least `side` high and wide."""
    shapes = [part.shape for part in jax.tree.leaves(views.of_one_agent(spec))]
    return any(len(shape) == 3 and min(shape[:2]) >= side for shape in shapes)


def usual_torso(spec: Spec) -> str:
    """The torso that suits a game's observation."""
    if commands.has_form(spec):
        return "alphastar_small"
    if team.is_team(spec):
        return "team"
    if has_images(spec, 36):
        return "nature_cnn"
    takes_turns = isinstance(spec.observation, dict) and "turn" in spec.observation
    return "residual_mlp" if takes_turns and has_images(spec) else "mlp"


def check(spec: Spec, architecture: Architecture) -> None:
    """Raises `ValueError` for choices that do not suit the game, or each other."""
    torso = architecture.built_in
    if torso not in TORSO_NAMES and not isinstance(architecture.torso, nn.Module):
        raise ValueError(
            f"There is no torso {architecture.torso!r}; choose from {list(TORSO_NAMES)}, or give a "
            "module of flax.linen."
        )
    if architecture.critic not in CRITICS:
        raise ValueError(f"There is no critic {architecture.critic!r}; choose from {CRITICS}.")
    if architecture.dtype not in precision.DTYPES:
        raise ValueError(f"There is no dtype {architecture.dtype!r}; there are {precision.DTYPES}.")
    if torso == "team" and not team.is_team(spec):
        raise ValueError("The team torso needs a game of units, such as MiniStar.")
    if torso in SIZES and not commands.has_form(spec):
        raise ValueError(f"{torso} needs a game of commands, such as microrts or minicraft.")
    if torso in SIZES and architecture.normalise:
        raise ValueError(f"{torso} scales its own inputs, and cannot normalise them.")
    if torso in SIZES and architecture.critic == "separate":
        raise ValueError(f"The values of {torso} share its core: the critic is shared or opponent.")
    if torso in registry.TORSOS and not (own := registry.torso(torso)).suits(spec.observation):
        raise ValueError(f"The {torso} torso needs {own.needs}.")
    if torso not in ("", "mlp", "residual_mlp", "team", *registry.TORSOS) and not has_images(spec):
        raise ValueError(f"The {torso} needs images, but this game shows vectors.")
    if architecture.inventory_heads:
        parts = spec.observation if isinstance(spec.observation, dict) else {}
        if spec.agents or not hasattr(parts.get("inventory"), "shape"):
            raise ValueError("Inventory heads need an observation with a part named inventory.")
        if unknown := sorted({*architecture.inventory_heads} - {*spec.actions}):
            raise ValueError(f"There is no head {unknown[0]!r}; the game has {[*spec.actions]}.")
