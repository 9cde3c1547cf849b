"""Lets players from outside, such as bots, take seats in a league's games."""

import contextlib
import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from experiments.evaluation.players import Contestant, Players
from experiments.evaluation.situation import Choose, Situation
from games import Pool, TimeStep, pools
from games.capabilities import ShowsPositions, TakesCast
from games.contract import Action, Cast, Game
from league import League

type Guests = dict[int, Contestant]
"""The fixed players of one pairing, by seat."""


class WithGuests:
    """A pool whose games are split evenly over some pairings. A guest overrules the network."""

    def __init__(self, game: Game, players: Players, pool: Any, games: int, pairings: int) -> None:
        self._game, self._players, self._pool, self._size = game, players, pool, games // pairings
        self._tables: dict[int, _Table] = {}

    def seat(self, place: int, guests: Guests, key: jax.Array) -> None:
        """The caller restarts the games of this pairing."""
        if table := self._tables.pop(place, None):
            table.situation.cleanup.close()
        if not guests:
            return
        game, size, first = self._game, self._size, place * self._size
        moves, everywhere = [list[int]() for _ in range(size)], np.ones(size, bool)
        part = _Part(self._pool, first)
        situation = Situation(game, part, moves, everywhere, contextlib.ExitStack())
        table = self._tables[place] = _Table(slice(first, first + size), situation, {})
        seeds = pools.seeds_from([*jax.random.key_data(key).tolist(), place], game.spec.players)
        for seat, guest in guests.items():
            seats = np.full(size, seat)
            table.guests[seat] = self._players.seat(guest, seats, seeds[seat], situation)

    def recast(self, cast: Cast) -> None:
        if isinstance(self._pool, TakesCast):
            self._pool.recast(cast)

    def reset(self) -> TimeStep:
        self._step = self._pool.reset()
        return self._step

    def cut(self, games: np.ndarray, cast: Cast | None) -> TimeStep:
        """Ends the episodes of these `[N]` JAX games, as a time limit would."""
        self._pool.cut(games, cast)
        self._step = self._step._replace(truncated=self._step.truncated | games)
        return self._step

    def step(self, action: Action) -> TimeStep:
        action = {head: np.array(choice) for head, choice in action.items()}
        leaves, structure = jax.tree.flatten(self._step)
        for table in self._tables.values():
            step = jax.tree.unflatten(structure, [leaf[table.rows] for leaf in leaves])
            table.overrule(step, {head: choice[table.rows] for head, choice in action.items()})
        self._step = self._pool.step(action)
        return self._step

    def close(self) -> None:
        for table in self._tables.values():
            table.situation.cleanup.close()
        self._pool.close()


@dataclasses.dataclass
class _Table:
    rows: slice
    situation: Situation
    guests: dict[int, Choose]

    def overrule(self, step: TimeStep, action: Action) -> None:
        """Writes the guests' choices into `action`. They are not shown the games before theirs."""
        self.situation.open = ~step.last
        for seat, choose in self.guests.items() if self.situation.open.any() else ():
            for head, choice in choose(step).items():
                action[head][:, seat] = np.asarray(choice)[:, seat]
        self.situation.note(step, action)


@dataclasses.dataclass(frozen=True)
class _Part:
    pool: Pool
    first: int

    def position(self, index: int) -> Any:
        shows = isinstance(self.pool, ShowsPositions)
        return self.pool.position(self.first + index) if shows else None  # type: ignore[attr-defined]


def guests_of(state: League, players: np.ndarray, fixed: Sequence[Contestant]) -> list[Guests]:
    """Of each pairing of `[G, 2]` players. Each side of the league has all the `fixed` ones."""
    who = dict(zip(np.flatnonzero(state.fixed).tolist(), itertools.cycle(fixed), strict=False))
    pairs = players.tolist() if fixed else []
    return [{seat: who[n] for seat, n in enumerate(pair) if n in who} for pair in pairs]
