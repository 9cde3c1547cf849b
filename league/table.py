"""Wins, draws and losses between every pair of players."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from league import checks


class PayoffTable(NamedTuple):
    """The results of N players. Methods return a new table, and leave this one as it is.

    The first L players are learners, and the other F are frozen. Nearly every game has a learner
    in it, so their rows are stored apart: recording such a game copies L rows and not N.

    Attributes:
        live: `[3, L, N]` wins, draws and losses of the learners.
        frozen: `[3, F, F]`, of the frozen players among themselves.
        decay: Each result first multiplies its pair's counts by this.
        prior: How many imagined draws each pair starts with.
    """

    live: np.ndarray
    frozen: np.ndarray
    decay: float
    prior: float

    @classmethod
    def empty(
        cls, players: int, *, learners: int = 0, decay: float = 1.0, prior: float = 0.0
    ) -> "PayoffTable":
        """A table in which nobody has played. AlphaStar's has a decay of 0.99 and no prior."""
        if not (0 <= learners <= players and 0 < decay <= 1 and prior >= 0):
            raise ValueError(
                "Expected 0 ≤ learners ≤ players, 0 < decay ≤ 1 and prior ≥ 0, got "
                f"{learners=}, {players=}, {decay=}, {prior=}."
            )
        frozen = players - learners
        return cls(np.zeros((3, learners, players)), np.zeros((3, frozen, frozen)), decay, prior)

    def counts(self) -> np.ndarray:
        """`[3, N, N]`: the wins, draws and losses of each row against each column."""
        return self._whole(lambda counts: counts)

    def played(self) -> np.ndarray:
        """`[N, N]`: whether a cell rests on any game."""
        return self._whole(lambda counts: counts.any(axis=0))

    def payoffs(self) -> np.ndarray:
        """`[N, N]`: (wins − losses) / (games + prior), and 0 for an unplayed cell."""
        return self._whole(self._payoffs)

    def win_rates(self) -> np.ndarray:
        """`[N, N]`: a draw is half a win, and an unplayed cell is 0.5."""
        return (1 + self.payoffs()) / 2

    def learner_win_rates(self) -> np.ndarray:
        """`[L, N]`: the first rows of `win_rates`, without the cost of the others."""
        return (1 + self._payoffs(self.live)) / 2

    def record(self, home: ArrayLike, away: ArrayLike, outcome: ArrayLike) -> "PayoffTable":
        """Adds games, in their order. A game against oneself changes nothing.

        `outcome` is home's: 1, 0 or −1. An expected outcome in between counts as that share of a
        win or a loss, and the rest as a draw.
        """
        home, away = self._players(home, "home"), self._players(away, "away")
        outcome = checks.within(np.atleast_1d(outcome), "outcome", -1, 1)
        if not len(home) == len(away) == len(outcome):
            raise ValueError(f"Got {len(home)} home, {len(away)} away and {len(outcome)} outcomes.")
        # Each game from both sides.
        row, column, outcome = (
            np.stack(pair, axis=1)[home != away].ravel()
            for pair in ((home, away), (away, home), (outcome, -outcome))
        )
        learners = self.live.shape[1]
        live, frozen = row < learners, np.minimum(row, column) >= learners
        return self._replace(
            live=self._added(self.live, row[live], column[live], outcome[live]),
            frozen=self._added(
                self.frozen, row[frozen] - learners, column[frozen] - learners, outcome[frozen]
            ),
        )

    def add(self, home: np.ndarray, away: np.ndarray, counts: np.ndarray) -> "PayoffTable":
        """Adds the `[3, K]` wins, draws and losses of K different pairs, in no known order.

        Each pair's earlier results decay once for each game, as if it had been `record`ed.
        """
        home, away = self._players(home, "home"), self._players(away, "away")
        row, column = np.append(home, away), np.append(away, home)
        counts, learners = np.hstack([counts, counts[::-1]]), self.live.shape[1]
        games = counts.sum(axis=0, dtype=float)
        kept = self.decay**games
        weight = (1 - kept) / (1 - self.decay) / games.clip(1e-300) if self.decay < 1 else 1

        def added(table: np.ndarray, own: np.ndarray, first: int) -> np.ndarray:
            if (own := own & (row != column)).any():
                table, cells = table.copy(), (slice(None), row[own] - first, column[own] - first)
                table[cells] = kept[own] * table[cells] + (weight * counts)[:, own]
            return table

        return self._replace(
            live=added(self.live, row < learners, 0),
            frozen=added(self.frozen, np.minimum(row, column) >= learners, learners),
        )

    def grown(self, like: int | None = None) -> "PayoffTable":
        """Adds a frozen player, with no results or with a copy of the learner `like`'s."""
        live = np.pad(self.live, [(0, 0), (0, 0), (0, 1)])
        frozen = np.pad(self.frozen, [(0, 0), (0, 1), (0, 1)])
        if like is not None:
            live[:, :, -1] = live[:, :, like]
            frozen[:, -1] = live[:, like, live.shape[1] :]
            frozen[:, :, -1] = frozen[::-1, -1]
        return self._replace(live=live, frozen=frozen)

    def forget(self, players: ArrayLike) -> "PayoffTable":
        """Marks all the cells of some players as unplayed."""
        players, learners = self._players(players, "players"), self.live.shape[1]
        live, frozen = self.live.copy(), self.frozen
        live[:, players[players < learners]] = live[:, :, players] = 0
        if len(others := players[players >= learners] - learners):
            frozen = frozen.copy()
            frozen[:, others] = frozen[:, :, others] = 0
        return self._replace(live=live, frozen=frozen)

    def _payoffs(self, counts: np.ndarray) -> np.ndarray:
        return (counts[0] - counts[2]) / np.maximum(counts.sum(axis=0) + self.prior, 1e-300)

    def _whole(self, read: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        learners = self.live.shape[1]
        against_learners = self.live[::-1, :, learners:].swapaxes(1, 2)  # wins become losses
        return np.block([[read(self.live)], [read(against_learners), read(self.frozen)]])

    def _players(self, ids: ArrayLike, name: str) -> np.ndarray:
        ids, count = np.atleast_1d(ids), self.live.shape[2]
        if ids.size and (ids.dtype.kind not in "iu" or ids.min() < 0 or ids.max() >= count):
            raise ValueError(f"{name} must hold players from 0 to {count - 1}, got {ids}.")
        return ids.astype(int)

    def _added(
        self, counts: np.ndarray, row: np.ndarray, column: np.ndarray, outcome: np.ndarray
    ) -> np.ndarray:
        if not len(row):
            return counts
        cell = row * counts.shape[2] + column
        order = np.argsort(cell, kind="stable")
        cell, outcome = cell[order], outcome[order]
        later_games = np.searchsorted(cell, cell, side="right") - 1 - np.arange(len(cell))
        result = np.stack([outcome.clip(min=0), 1 - np.abs(outcome), (-outcome).clip(min=0)])
        flat = counts.reshape(3, -1).copy()
        np.multiply.at(flat.T, cell, self.decay)
        np.add.at(flat.T, cell, (result * self.decay**later_games).T)
        return flat.reshape(counts.shape)
