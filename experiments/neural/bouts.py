"""Keeps the score at each table, and says when its players may leave.

A bout lasts until each of its games has finished a quota of episodes, and only those count.
Counting all that end in time would favour short ones.
"""

from typing import NamedTuple

import numpy as np

from experiments.evaluation import scores
from games import Spec, TimeStep


class Results(NamedTuple):
    """K finished episodes: the players in the two seats, and the outcomes of the first."""

    first: np.ndarray
    second: np.ndarray
    outcome: np.ndarray


class Bouts(NamedTuple):
    """G tables of M games.

    Attributes:
        players: `[G, 2]`, by seat.
        lead: `[G, M]`, the first seat's score minus the second's in the episode in progress.
        owed: `[G, M]`, the episodes that are still to count.
    """

    players: np.ndarray
    lead: np.ndarray
    owed: np.ndarray

    @classmethod
    def idle(cls, tables: int, games: int) -> "Bouts":
        shape = (tables, games // tables)
        return cls(np.zeros((tables, 2), int), np.zeros(shape), np.zeros(shape, int))

    @property
    def over(self) -> np.ndarray:
        """`[G]`: which tables are free."""
        return ~self.owed.any(axis=1)

    def seat(self, tables: np.ndarray, players: np.ndarray, quota: np.ndarray | int) -> "Bouts":
        """Starts bouts at some tables, whose games the caller restarts."""
        seated = Bouts(*(field.copy() for field in self))
        seated.players[tables], seated.lead[tables], seated.owed[tables] = players, 0, quota
        return seated

    def call_off(self, players: list[int]) -> "Bouts":
        """Ends the bouts of some players, without a result."""
        concerned = np.isin(self.players, players).any(axis=1)
        return self._replace(owed=np.where(concerned[:, None], 0, self.owed))

    def score(self, steps: TimeStep, spec: Spec) -> tuple["Bouts", Results]:
        """Follows the `[T + 1, 2 G M]` steps of an unroll."""
        tallies, ends = scores.by_game(steps, spec)
        shape = (-1, *self.lead.shape)
        gains = scores.lead(tallies.astype(float), spec).reshape(shape)
        lead, owed, tables, leads = self.lead, self.owed, [], []
        for gain, last in zip(gains, ends.reshape(shape), strict=True):
            lead, counts = lead + gain, last & (owed > 0)
            tables.append(np.nonzero(counts)[0])
            leads.append(lead[counts])
            lead, owed = np.where(last, 0, lead), owed - counts
        first, second = self.players[np.concatenate(tables)].T
        results = Results(first, second, scores.outcome(np.concatenate(leads), spec))
        return self._replace(lead=lead, owed=owed), results
