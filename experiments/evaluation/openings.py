"""First moves, random or from a book, without which deterministic players would repeat one game.

Each opening is played from every seat, so that its luck cancels.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from agents import Agent
from experiments.errors import UserError
from experiments.evaluation.jax_players import any_legal
from experiments.evaluation.outside_bots import OutsideBot
from experiments.evaluation.players import Contestant
from games import TimeStep, registry
from games.capabilities import TakesTurns, hides_nothing
from games.contract import Action, Array, Game
from games.situation import Insider

VARIED = -1
"""In place of a number of moves, for players who have turned out to repeat their games."""


class Openings(NamedTuple):
    """Where N games stand in their random openings, in NumPy or in JAX.

    Attributes:
        moves: The fewest random moves.
        variety: The logarithm of the fewest different openings.
        taken: `[N]`, the random moves so far.
        choices: `[N]`, the logarithm of the number of ways in which they could have been made.
        seed: Of the moves.
        shared: So many episodes in a row have the same opening, which gives it to every seat.
        book: `[K, moves]`. If given, these are played in turn, and nothing is random.
    """

    moves: Array
    variety: Array
    taken: Array
    choices: Array
    seed: Array
    shared: Array
    book: Array = None

    @classmethod
    def of(
        cls, game: Game, sides: Sequence[Contestant], queue: Any, moves: Any, seed: int
    ) -> "Openings | None":
        """Unless the number of `moves` is given, only a turn-based game that hides nothing has any.

        With an outside bot, each side's first move is random. Between deterministic players, or
        with `VARIED`, rounds of moves are random until there are ten times as many such openings
        as episodes. `moves` may also be a book.
        """
        players, variety, book = game.spec.players, 0.0, None
        if np.ndim(moves):
            book, moves = moves, moves.shape[1]
        if moves not in (None, 0, VARIED) and not isinstance(game, TakesTurns):
            raise UserError(f"Random openings need turns, and {registry.name_of(game)} has none.")
        if moves in (None, VARIED):
            is_varied = moves == VARIED or all(map(_is_deterministic, sides))
            moves = players * any(isinstance(side, OutsideBot) for side in sides) * is_open(game)
            variety = math.log(10 * queue.episodes) * (is_varied and is_open(game))
        zeros = np.zeros(len(queue.seats), np.float32)
        found = cls(moves, variety, zeros, zeros, np.uint32(seed), len(queue.waiting), book)
        if moves or variety:
            game.spec.require_plain("A random opening")
        return found if moves or variety else None

    @jax.jit
    def drawn(self, step: TimeStep, episode: Array) -> Action:
        """The moves of the games, which play these `[N]` episodes."""
        if self.book is not None:
            move = self.book.at[episode // self.shared, jnp.int32(self.taken) - 1].get(mode="clip")
            return jax.tree.map(
                lambda x: move[:, None] * x[jnp.arange(len(x)), :, move], step.legal
            )

        def draw(legal: Action, opening: Array, move: Array) -> Action:
            key = jax.random.fold_in(jax.random.key(self.seed), opening)
            return any_legal(legal, jax.random.fold_in(key, move.astype(int)))

        return jax.vmap(draw)(step.legal, episode // self.shared, self.taken)

    def after(self, step: TimeStep) -> tuple["Openings", Array]:
        """The next state, and `[N]`: where the move after this step is random."""
        taken, choices = self.taken * step.valid, self.choices * step.valid
        wanted = (taken < self.moves) | (choices < self.variety)
        random = wanted | ((taken % step.reward.shape[1] > 0) & (self.variety > 0))
        log = step.reward.__array_namespace__().log
        options = sum(log(x.sum(axis=-1).clip(1)).sum(axis=1) for x in step.legal.values())
        return self._replace(taken=taken + random, choices=choices + options), random


def is_open(game: Game) -> bool:
    """Whether its matches vary their openings by default."""
    is_plain = game.spec.players > 1 and not (game.spec.agents or game.spec.bounds)
    return isinstance(game, TakesTurns) and hides_nothing(game) and is_plain


def _is_deterministic(side: Contestant) -> bool:
    if isinstance(side, Insider):
        return side.deterministic
    return isinstance(side, Agent) and side.epsilon == 0
