"""What a game or a pool may offer beyond the contract.

A game has an ability by having its method, and inherits from nothing. These protocols are for the
abilities that several modules ask about. docs/games.md lists those that a user's game may want.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from games.contract import Action, Cast, Game, TimeStep
from games.people.pads import Pad

__all__ = ["Symmetries"]


def has(game: object, *methods: str) -> bool:
    """Whether these are methods. An attribute that only shares such a name gives no ability."""
    return all(callable(getattr(game, name, None)) for name in methods)


class _Strict(type(Protocol)):  # type: ignore[misc]
    """For `isinstance`, a method must be callable, and a property must have its sign."""

    def __instancecheck__(cls, game: object) -> bool:
        def suits(name: str) -> bool:
            found = getattr(game, name, None)
            return hasattr(found, _SIGNS[name]) if name in _SIGNS else callable(found)

        return all(suits(name) for name in vars(cls) if not name.startswith("_"))


_SIGNS = {"symmetries": "cells", "twin": "spiel_state", "solo": "spec"}


@runtime_checkable
class TakesTurns(Protocol, metaclass=_Strict):
    """A game in which one player moves at a time. Training then asks only that player."""

    def mover(self, step: TimeStep) -> Any:
        """The `[N]` seats that are to move in a step of N games, in NumPy or in JAX."""


def mover_of(game: Game, step: TimeStep) -> Any:
    """The same for a game that `TakesTurns`, or for a game of one."""
    return game.mover(step) if isinstance(game, TakesTurns) else np.zeros(len(step.valid), np.int32)


def hides_nothing(game: Game) -> bool:
    """Whether a game says that every player knows its whole state, as search requires."""
    return getattr(game, "perfect_information", False) is True


class Symmetries(NamedTuple):
    """S ways to turn or mirror a game that leave its rules unchanged. The first changes nothing.

    Attributes:
        cells: `[S, H·W]`, the old place of each cell of the observation's `board`.
        moves: `[S, A]`, the old number of each move.
    """

    cells: np.ndarray
    moves: np.ndarray


@runtime_checkable
class HasSymmetries(Protocol, metaclass=_Strict):
    """A board game with one head, whose training data can be multiplied."""

    @property
    def symmetries(self) -> Symmetries: ...


@runtime_checkable
class HasRaces(Protocol, metaclass=_Strict):
    """A JAX game whose players have races. It also has `step_or_restart`."""

    def recast(self, state: Any, cast: Cast) -> Any:
        """A state from which all further episodes start with these players."""


class Twin(Protocol):
    """The same game in OpenSpiel. A position is what a pool's `position(index)` gives."""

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
class HasTwin(Protocol, metaclass=_Strict):
    """A game that OpenSpiel's bots can play, and programs too if it is Go, Othello or chess."""

    @property
    def twin(self) -> Twin: ...


@runtime_checkable
class HasNotation(Protocol, metaclass=_Strict):
    """A turn-based game that can be shown in words."""

    def describe(self, position: Any, seat: int | None) -> str | None:
        """What a seat may know, or with None all of it. Without words, the observation is shown."""

    def move_names(self, position: Any, seat: int, moves: Sequence[int]) -> list[str]:
        """Of some legal moves of the seat that is to move."""


@runtime_checkable
class DrawsBoards(Protocol, metaclass=_Strict):
    """A turn-based game that can be shown as a picture."""

    def svg(self, position: Any) -> str:
        """The whole position, with anything that is hidden from the players."""


@runtime_checkable
class HasBot(Protocol, metaclass=_Strict):
    """A game with one bot, which is named `scripted`."""

    def scripted(self, step: TimeStep) -> Action:
        """The bot's action in every seat of one game, in JAX."""


@runtime_checkable
class HasBots(Protocol, metaclass=_Strict):
    """A game with several bots, which are named `scripted:NAME`."""

    def bot(self, name: str) -> Any:
        """A bot with `draw(key)`, which gives a persona, and `act(step, persona, key)`."""


@runtime_checkable
class HasSolo(Protocol, metaclass=_Strict):
    """A game for two that has an opponent inside it, as a cartridge has."""

    @property
    def solo(self) -> Game:
        """The same game for one player, against that opponent."""


@runtime_checkable
class HasControls(Protocol, metaclass=_Strict):
    """A game that a person can play."""

    def action_for(self, pad: Pad, seat: int) -> dict[str, int]:
        """The choice of each head that comes nearest to what the person holds."""


@runtime_checkable
class StepsSeparately(Protocol, metaclass=_Strict):
    """A pool that can leave some of its games alone, which makes a step multiplier fast."""

    def step_only(self, action: Action, moving: np.ndarray) -> TimeStep:
        """Steps the games where `moving` is true. The other rows of the result are not read."""


@runtime_checkable
class TakesCast(Protocol, metaclass=_Strict):
    """A host pool that wants to know who sits at its games."""

    def recast(self, cast: Cast) -> None:
        """These `[N, P]` players play the episodes that start from now on."""
