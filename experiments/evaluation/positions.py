"""A turn-based game's positions and moves in words, for a person or a report."""

from collections.abc import Sequence

import jax
import numpy as np

from games import TimeStep
from games.capabilities import HasNotation
from games.people import boards
from games.situation import Situation


def describe(situation: Situation, step: TimeStep, seat: int, reveal: bool = False) -> str:
    """The first game as a seat sees it. With `reveal`, a notation also shows what is hidden."""
    game, text = situation.game, None
    if isinstance(game, HasNotation):
        text = game.describe(situation.position(0), None if reveal else seat)
    return text or boards.observation(jax.tree.map(lambda x: x[0, seat], step.observation))


def move_names(situation: Situation, seat: int, moves: Sequence[int]) -> list[str]:
    """Of some legal moves in the first game. A game that has no names gives their numbers."""
    game = situation.game
    if isinstance(game, HasNotation) and len(game.spec.actions) == 1:
        return game.move_names(situation.position(0), seat, moves)
    names = getattr(game, "action_names", None) if len(game.spec.actions) == 1 else None
    return [str(names[move] if names else move) for move in moves]


def legal_moves(situation: Situation, seat: int, legal: np.ndarray) -> dict[int, str]:
    """The name of each move that one head's `[A]` mask allows."""
    moves = np.flatnonzero(legal).tolist()
    return dict(zip(moves, move_names(situation, seat, moves), strict=True))
