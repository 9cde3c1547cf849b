"""Random first moves, without which deterministic players would repeat one game."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agents import Agent
from experiments.errors import UserError
from experiments.evaluation.outside_bots import OutsideBot
from experiments.evaluation.players import Contestant
from games import TimeStep, registry
from games.capabilities import TakesTurns, hides_nothing
from games.contract import Array, Game
from games.situation import Insider


class Openings(NamedTuple):
    """Where N games stand in their random openings, in NumPy or in JAX.

    Attributes:
        moves: The fewest random moves.
        variety: The logarithm of the fewest different openings.
        taken: `[N]`, the random moves so far.
        choices: `[N]`, the logarithm of the number of ways in which they could have been made.
    """

    moves: Array
    variety: Array
    taken: Array
    choices: Array

    @classmethod
    def of(
        cls, game: Game, sides: Sequence[Contestant], episodes: int, moves: int | None, count: int
    ) -> "Openings | None":
        """Unless the number of `moves` is given, only a turn-based game that hides nothing has any.

        With an outside bot, each side's first move is random. Between deterministic players,
        rounds of moves are random until there are ten times as many such openings as `episodes`.
        """
        players, variety = game.spec.players, 0.0
        if moves and not isinstance(game, TakesTurns):
            raise UserError(f"Random openings need turns, and {registry.name_of(game)} has none.")
        if moves is None and isinstance(game, TakesTurns) and hides_nothing(game):
            moves = players * any(isinstance(side, OutsideBot) for side in sides)
            variety = math.log(10 * episodes) * (all(map(_is_deterministic, sides)) and players > 1)
        zeros = np.zeros(count, np.float32)
        return cls(moves or 0, variety, zeros, zeros) if moves or variety else None

    def after(self, step: TimeStep) -> tuple["Openings", Array]:
        """The next state, and `[N]`: where the move after this step is random."""
        taken, choices = self.taken * step.valid, self.choices * step.valid
        wanted = (taken < self.moves) | (choices < self.variety)
        random = wanted | ((taken % step.reward.shape[1] > 0) & (self.variety > 0))
        log = step.reward.__array_namespace__().log
        options = sum(log(x.sum(axis=-1).clip(1)).sum(axis=1) for x in step.legal.values())
        return self._replace(taken=taken + random, choices=choices + options), random


def _is_deterministic(side: Contestant) -> bool:
    if isinstance(side, Insider):
        return side.deterministic
    return isinstance(side, Agent) and side.epsilon == 0
