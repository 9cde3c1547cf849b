"""What some players need to know of a match beyond its latest step."""

import abc
import contextlib
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np

from games.capabilities import TakesTurns, has
from games.contract import Action, Game, TimeStep

type Choose = Callable[[TimeStep], Action]
"""From a step of N games, an action `{head: [N, P]}`. Only the player's own seats are read."""


@dataclasses.dataclass
class Situation:
    """The state of a match, which the match engine keeps up to date.

    Attributes:
        moves: In a turn-based game, those of each game's episode so far.
        open: `[N]`, the games in which the players' next answer will be used.
        cleanup: Is closed when the match ends.
        unfinished: `[N]`, the games that still play an episode that counts.
        episode: `[N]`, the number of each game's episode in the match.
        resigned: The seat that has given up its game of Go, by the game's number.
    """

    game: Game
    pool: Any
    moves: list[list[int]]
    open: np.ndarray
    cleanup: contextlib.ExitStack
    unfinished: np.ndarray
    episode: np.ndarray
    resigned: dict[int, int] = dataclasses.field(default_factory=dict)

    def asked(self, step: TimeStep, seats: np.ndarray) -> np.ndarray:
        """The games that wait for a player who has these `[N]` seats."""
        return np.flatnonzero(self.open & self.to_move(step, seats))

    def to_move(self, step: TimeStep, seats: np.ndarray) -> np.ndarray:
        """`[N]`: where it is the turn of these seats."""
        return np.asarray(self._mover(step)) == seats if self._mover else seats >= 0

    @functools.cached_property
    def _mover(self) -> Callable[[TimeStep], Any] | None:
        return self.game.mover if isinstance(self.game, TakesTurns) else None

    def position(self, index: int) -> Any:
        return self.pool.position(index) if has(self.pool, "position") else None

    def note(self, step: TimeStep, action: Action) -> None:
        """Adds the moves that are about to be played. After a resignation, it makes them passes."""
        for index in [*self.resigned]:
            action["action"][index] = step.legal["action"][index].cumsum(axis=-1).argmax(axis=-1)
            if step.last[index]:
                del self.resigned[index]
        if self._mover:
            chosen = next(iter(action.values()))[np.arange(len(self.moves)), self._mover(step)]
            for moves, move, last in zip(self.moves, chosen.tolist(), step.last, strict=True):
                moves[:] = [] if last else [*moves, move]

    def settled(self, step: TimeStep) -> TimeStep:
        """The step, in which a game that ends after a resignation is lost by whoever resigned."""
        reward = np.array(step.reward)
        for index, seat in self.resigned.items():
            reward[index] = np.where(np.arange(2) == seat, -1, 1) * step.last[index]
        return step._replace(reward=reward)


class Insider(abc.ABC):
    """A contestant that looks into the games, as search and other libraries' bots do.

    Attributes:
        deterministic: Whether it answers the same position with the same move.
    """

    deterministic = True

    @abc.abstractmethod
    def sit(self, situation: Situation, seats: np.ndarray, seed: int) -> Choose:
        """The contestant in the `[N]` seats."""

    def demonstrator(self, ratings: Mapping[str, float]) -> "Insider":
        """The same contestant for recording. `ratings` are by name, and may be empty."""
        return self


@runtime_checkable
class Rated(Protocol):
    """A seated player who may be someone else in each episode, with these `[N, P]` ratings."""

    ratings: np.ndarray


def waiting(step: TimeStep) -> Action:
    """The first legal action of every player, to be overwritten where there is a decision."""
    return {head: legal.argmax(axis=-1).astype(np.int32) for head, legal in step.legal.items()}
