"""What a game or a pool may offer beyond the contract.

Each ability is a protocol, so a game has it by having the method, and inherits from nothing.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import jax
import numpy as np

if TYPE_CHECKING:
    from games.contract import Action, Cast, Game, HostGame, TimeStep
    from games.pads import Pad
    from games.strategy import Library
    from games.tree import Tree

__all__ = [
    "CostlyToOpen",
    "CountsRepeats",
    "DrawsBoards",
    "Explains",
    "Guidable",
    "HasBot",
    "HasBotView",
    "HasBots",
    "HasControls",
    "HasEarlierReading",
    "HasNotation",
    "HasOpenings",
    "HasOutsideBot",
    "HasRaces",
    "HasSavable",
    "HasSolo",
    "HasSymmetries",
    "HasTree",
    "HasTwin",
    "MayHideNothing",
    "Renders",
    "Restarts",
    "Retires",
    "SavesStates",
    "ScriptsSeatsApart",
    "ShowsPositions",
    "ShowsStates",
    "SpreadsActions",
    "StepsSeparately",
    "Symmetries",
    "TakesCast",
    "TakesTurns",
    "Twin",
]


@runtime_checkable
class Renders(Protocol):
    """A JAX game that can be filmed."""

    def render(self, state: Any) -> jax.Array:
        """A `uint8[H, W, 3]` picture."""


@runtime_checkable
class ShowsStates(Protocol):
    """A JAX game with costly observations. A batch otherwise computes `init`'s and `step`'s."""

    def first_step_of(self, state: Any) -> "TimeStep":
        """The step that would show this state if an episode began in it."""


@runtime_checkable
class Restarts(Protocol):
    """A JAX game that carries something into its next episode, or whose last observation counts."""

    def step_or_restart(
        self, state: Any, last: jax.Array, action: "Action", key: jax.Array
    ) -> tuple[Any, "TimeStep"]:
        """What `init` gives if `last`, and else what `step` gives."""


@runtime_checkable
class TakesTurns(Protocol):
    """A game in which one player moves at a time. Training then asks only that player."""

    def mover(self, step: "TimeStep") -> Any:
        """The `[N]` seats that are to move in a step of N games, in NumPy or in JAX."""


def mover_of(game: "Game", step: "TimeStep") -> Any:
    """The same for a game that `TakesTurns`, or for a game of one."""
    return game.mover(step) if isinstance(game, TakesTurns) else np.zeros(len(step.valid), np.int32)


@runtime_checkable
class MayHideNothing(Protocol):
    """A game that says whether every player knows its whole state, as search requires."""

    perfect_information: bool


def hides_nothing(game: "Game") -> bool:
    return isinstance(game, MayHideNothing) and game.perfect_information


class Symmetries(NamedTuple):
    """S ways to turn or mirror a game that leave its rules unchanged. The first changes nothing.

    Attributes:
        cells: `[S, H·W]`, the old place of each cell of the observation's `board`.
        moves: `[S, A]`, the old number of each move.
    """

    cells: np.ndarray
    moves: np.ndarray


@runtime_checkable
class HasSymmetries(Protocol):
    """A board game with one head, whose training data can be multiplied."""

    symmetries: Symmetries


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
    """A small JAX game whose only chance is at the start. It has an exact NashConv."""

    def openings(self) -> Sequence[tuple[float, Any, "TimeStep"]]:
        """The chance, the state and the first step of every possible start."""


@runtime_checkable
class HasTree(Protocol):
    """A game that is small enough to have been listed. It has an exact NashConv."""

    tree: "Tree"


class Twin(Protocol):
    """The same game in OpenSpiel. A position is what a pool that `ShowsPositions` gives."""

    @property
    def spiel(self) -> Any:
        """The `pyspiel.Game`."""

    def player(self, seat: int) -> int:
        """OpenSpiel's number for a seat."""

    def move(self, state: Any, action: int) -> int:
        """Our number for one of OpenSpiel's actions in a `pyspiel.State`."""

    def spiel_state(self, position: Any, moves: Sequence[int]) -> Any:
        """The `pyspiel.State` of a position that these moves of ours have led to."""


@runtime_checkable
class HasTwin(Protocol):
    """A game that OpenSpiel's bots can play, and GTP or UCI programs if it is Go or chess."""

    @property
    def twin(self) -> Twin: ...


@runtime_checkable
class HasNotation(Protocol):
    """A turn-based game that can be shown in words."""

    def describe(self, position: Any, seat: int | None) -> str | None:
        """What a seat may know, or with None all of it. Without words, the observation is shown."""

    def move_names(self, position: Any, seat: int, moves: Sequence[int]) -> list[str]:
        """Of some legal moves of the seat that is to move."""


@runtime_checkable
class DrawsBoards(Protocol):
    """A turn-based game that can be shown as a picture."""

    def svg(self, position: Any) -> str:
        """The whole position, with anything that is hidden from the players."""


@runtime_checkable
class HasBot(Protocol):
    """A game with one bot, which is named `scripted`."""

    def scripted(self, step: "TimeStep") -> "Action":
        """The bot's action in every seat of one game, in JAX."""


@runtime_checkable
class ScriptsSeatsApart(Protocol):
    """If `scripts_seats_apart`, evaluation gives `scripted` a step with the bot's seat alone."""

    scripts_seats_apart: bool


@runtime_checkable
class HasBots(Protocol):
    """A game with several bots, which are named `scripted:NAME`."""

    def bot(self, name: str) -> Any:
        """A bot with `draw(key)`, which gives a persona, and `act(step, persona, key)`."""


@runtime_checkable
class HasOutsideBot(Protocol):
    """A game in which `scripted` is another name for somebody else's bot."""

    outside_bot: str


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
class Retires(Protocol):
    """A pool that can stop some games for good, so that evaluation need not step finished ones."""

    def retire(self, games: np.ndarray) -> None:
        """The rows of these `[N]` games, which have ended an episode, are not read again."""


@runtime_checkable
class TakesCast(Protocol):
    """A host pool that wants to know who sits at its games."""

    def recast(self, cast: "Cast") -> None:
        """These `[N, P]` players play the episodes that start from now on."""


@runtime_checkable
class ShowsPositions(Protocol):
    """A pool whose games can be looked into."""

    def position(self, index: int) -> Any:
        """The state of one of them, in the form that its game describes."""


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
