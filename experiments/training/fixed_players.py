"""Lets players from outside, such as bots, take seats in a league's games."""

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from experiments.evaluation import players
from experiments.evaluation.matches import seed_for
from games import TimeStep
from games.capabilities import TakesCast
from games.contract import Action, Cast, Game
from games.situation import Choose, Situation


class WithGuests:
    """A pool in which a guest's choice overrules the network's.

    Args:
        guests: By their numbers in the league.
        seats: `[N]`, the seat that a guest would have in each game.
    """

    def __init__(
        self,
        game: Game,
        pool: Any,
        guests: Mapping[int, players.Contestant],
        seats: np.ndarray,
        seed: int,
    ) -> None:
        self._pool, self._guests, self._seats, self._seed = pool, guests, seats, seed
        self._games = games = np.arange(len(seats))
        moves, everywhere = [list[int]() for _ in seats], games >= 0
        self._all = Situation(
            game, pool, moves, everywhere, contextlib.ExitStack(), everywhere, games
        )
        self._present = dict[int, tuple[Situation, Choose]]()

    def invite(self, upcoming: np.ndarray) -> None:
        """These `[T, N, P]` players take the seats of the episodes that start in the next steps."""
        self._upcoming = [*upcoming[:, self._games, self._seats]]
        self._invited = {*upcoming.ravel().tolist()}

    def recast(self, cast: Cast) -> None:
        if isinstance(self._pool, TakesCast):
            self._pool.recast(cast)

    def reset(self) -> TimeStep:
        self._dismiss()
        self._step, self._seated = self._pool.reset(), self._upcoming[0]
        return self._step

    def step(self, action: Action) -> TimeStep:
        step, action = self._step, {head: np.array(choice) for head, choice in action.items()}
        here = self._guests.keys() & {*self._seated.tolist()}
        self._dismiss(but=here | self._invited)
        for number in sorted(here):
            situation, choose = self._present.get(number) or self._admit(number)
            situation.unfinished, situation.episode = self._seated == number, self._all.episode
            situation.open = situation.unfinished & ~step.last
            own = np.flatnonzero(situation.open), self._seats[situation.open]
            for head, choice in choose(step).items() if situation.open.any() else ():
                action[head][own] = np.asarray(choice)[own]
        self._all.note(step, action)
        self._all.episode = self._all.episode + len(self._games) * step.last
        self._seated = np.where(step.last, self._upcoming.pop(0), self._seated)
        self._step = self._all.settled(self._pool.step(action))
        return self._step

    def _dismiss(self, but: frozenset[int] | set[int] = frozenset()) -> None:
        for number in self._present.keys() - but:
            self._present.pop(number)[0].cleanup.close()

    def close(self) -> None:
        self._dismiss()
        self._pool.close()

    def _admit(self, number: int) -> tuple[Situation, Choose]:
        self._seed = seed_for(self._seed)
        situation = dataclasses.replace(self._all, cleanup=contextlib.ExitStack())
        choose = players.seat(self._guests[number], self._seats, self._seed, situation)
        self._present[number] = situation, choose
        return situation, choose
