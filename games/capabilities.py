"""What a game or a pool may offer beyond the contract.

Each ability is a protocol, so a game has it by having the method, and inherits from nothing.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import jax
import numpy as np

if TYPE_CHECKING:
    from games.contract import Action, Cast, Game, HostGame, TimeStep
    from games.pads import Pad
    from games.strategy import Library

__all__ = [
    "CostlyToOpen",
    "CountsRepeats",
    "Explains",
    "Guidable",
    "HasBot",
    "HasBotView",
    "HasBots",
    "HasControls",
    "HasEarlierReading",
    "HasOpenings",
    "HasRaces",
    "HasSavable",
    "HasSolo",
    "Renders",
    "Restarts",
    "SavesStates",
    "SpreadsActions",
    "StepsSeparately",
]


@runtime_checkable
class Renders(Protocol):
    """A JAX game that can be filmed."""

    def render(self, state: Any) -> jax.Array:
        """A `uint8[H, W, 3]` picture."""


@runtime_checkable
class Restarts(Protocol):
    """A JAX game with costly observations. A batch otherwise computes both `init` and `step`."""

    def step_or_restart(
        self, state: Any, last: jax.Array, action: "Action", key: jax.Array
    ) -> tuple[Any, "TimeStep"]:
        """What `init` gives if `last`, and else what `step` gives."""


@runtime_checkable
class HasRaces(Protocol):
    """A JAX game whose players have races. It also `Restarts`."""

    def recast(self, state: Any, cast: "Cast") -> Any:
        """A state from which all further episodes start with these players."""


@runtime_checkable
class Guidable(Protocol):
    """A game that can give its players AlphaStar's statistic z."""

    def guided_by(self, library: "Library", share: float, whole: bool) -> "Game":
        """The same game, with a z from the library in a `share` of its episodes."""


@runtime_checkable
class HasOpenings(Protocol):
    """A small JAX game for two whose only chance is at the start. It has an exact NashConv."""

    def openings(self) -> Sequence[tuple[float, Any, "TimeStep"]]:
        """The chance, the state and the first step of every possible start."""


@runtime_checkable
class HasBot(Protocol):
    """A game with one bot, which is named `scripted`."""

    def scripted(self, step: "TimeStep") -> "Action":
        """The bot's action in every seat of one game, in JAX."""


@runtime_checkable
class HasBots(Protocol):
    """A game with several bots, which are named `scripted:NAME`."""

    def bot(self, name: str) -> Any:
        """A bot with `draw(key)`, which gives a persona, and `act(step, persona, key)`."""


@runtime_checkable
class HasBotView(Protocol):
    """A game whose bot must be shown more than an agent is."""

    @property
    def for_bot(self) -> "Game":
        """The same game with the bot's observation."""


@runtime_checkable
class HasSolo(Protocol):
    """A game for two that has an opponent inside it, as a cartridge has."""

    @property
    def solo(self) -> "Game":
        """The same game for one player, against that opponent."""


@runtime_checkable
class HasSavable(Protocol):
    """A game whose own pools cannot save, but which also runs on an emulator that can."""

    @property
    def savable(self) -> "HostGame":
        """The same game, with pools that are `SavesStates`."""


@runtime_checkable
class HasEarlierReading(Protocol):
    """An adapted environment, whose observations an earlier release read in another way."""

    def earlier_reading(self) -> "HostGame":
        """The same game with the observations that agents of that release were trained on."""


@runtime_checkable
class Explains(Protocol):
    """A game that can say how it has understood another library's environment."""

    def notes(self) -> Sequence[str]:
        """Sentences for the user. They may tell more once the game has been played."""


@runtime_checkable
class CostlyToOpen(Protocol):
    """A game of which an evaluation should open no more than `at_once`."""

    at_once: int


@runtime_checkable
class HasControls(Protocol):
    """A game that a person can play."""

    def action_for(self, pad: "Pad", seat: int) -> dict[str, int]:
        """The choice of each head that comes nearest to what the person holds."""


@runtime_checkable
class SpreadsActions(Protocol):
    """A game that is told the step multiplier if `spreads_actions`, so it can divide a turn."""

    spreads_actions: bool


@runtime_checkable
class StepsSeparately(Protocol):
    """A pool that can leave some of its games alone, which makes a step multiplier fast."""

    def step_only(self, action: "Action", moving: np.ndarray) -> "TimeStep":
        """Steps the games where `moving` is true. The other rows of the result are not read."""


@runtime_checkable
class SavesStates(Protocol):
    """A pool that search can rewind."""

    def save(self, index: int) -> Any:
        """The state of one of its games."""

    def restore(self, saved: Any) -> None:
        """Puts all of its games in a saved state."""


@runtime_checkable
class CountsRepeats(Protocol):
    """A pool with a step multiplier."""

    @property
    def repeats(self) -> int:
        """The frames that its games have played beyond one for each step."""
