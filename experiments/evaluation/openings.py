"""Random first moves, without which deterministic players would repeat one game."""

import numpy as np

from agents import Agent
from experiments.errors import UserError
from experiments.evaluation.outside_bots import OutsideBot
from experiments.evaluation.players import Contestant
from experiments.evaluation.situation import Insider
from games import TimeStep, registry
from games.capabilities import TakesTurns, hides_nothing
from games.contract import Game


class Openings:
    """Says which of N games are still in their random opening.

    Unless the number of `moves` is given, only a turn-based game that hides nothing has one. With
    an outside bot, each side's first move is random. Between deterministic players, rounds of
    moves are random until there are ten times as many such openings as `episodes`.
    """

    def __init__(
        self, game: Game, sides: tuple[Contestant, ...], episodes: int, moves: int | None
    ) -> None:
        self._players, self._variety = game.spec.players, 0.0
        self._moves = moves or 0
        if moves and not isinstance(game, TakesTurns):
            raise UserError(f"Random openings need turns, and {registry.name_of(game)} has none.")
        if moves is None and isinstance(game, TakesTurns) and hides_nothing(game):
            fixed = all(map(_is_deterministic, sides)) and self._players > 1
            self._moves = self._players * any(isinstance(side, OutsideBot) for side in sides)
            self._variety = np.log(10 * episodes) * fixed
        self._taken = self._choices = np.zeros(1)

    def advance(self, step: TimeStep) -> np.ndarray:
        """`[N]`, where the move after this step is random."""
        if not self._moves and not self._variety:
            return np.zeros(len(step.valid), bool)
        taken, choices = self._taken * step.valid, self._choices * step.valid
        wanted = (taken < self._moves) | (choices < self._variety)
        random = wanted | ((taken % self._players > 0) & (self._variety > 0))
        options = sum(np.log(x.sum(axis=-1).clip(1)).sum(axis=1) for x in step.legal.values())
        self._taken, self._choices = taken + random, choices + options
        return random


def _is_deterministic(side: Contestant) -> bool:
    if isinstance(side, Insider):
        return side.deterministic
    return isinstance(side, Agent) and side.epsilon == 0
