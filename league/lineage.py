"""Where each player of a league came from."""

from typing import NamedTuple

import numpy as np

from league.state import League, Order

NEW = -1


class Lineage(NamedTuple):
    """The orders that have been carried out.

    Attributes:
        orders: `[K, 4]`, a row for each source of each order: the run's steps, the player, the
            source or `NEW`, and its weight.
        age: `[N]`, the steps that a player's parameters have learnt from, inherited ones too.
    """

    orders: np.ndarray
    age: np.ndarray

    @classmethod
    def empty(cls) -> "Lineage":
        return cls(np.zeros((0, 4)), np.zeros(0))

    def after(self, order: Order, steps: int) -> "Lineage":
        sources = list(zip(order.sources, order.weights, strict=True))
        rows = [(steps, order.player, *source) for source in sources or [(NEW, 1.0)]]
        age = np.pad(self.age, (0, max(order.player + 1 - len(self.age), 0)))
        age[order.player] = sum(weight * age[source] for source, weight in sources)
        return Lineage(np.vstack([self.orders, rows]), age)

    def with_fixed(self, count: int) -> "Lineage":
        """So many more players, which no order has made."""
        return self._replace(age=np.pad(self.age, (0, count)))

    def trained(self, steps: np.ndarray) -> "Lineage":
        """Adds `[L]` steps to the learners."""
        return self._replace(age=self.age + np.pad(steps, (0, len(self.age) - len(steps))))

    def most_trained(self, state: League, player: int) -> int:
        """The player, or its side's and race's newest main snapshot if that has learnt for longer.

        A learner that has just started from nothing is not what a run should be judged by.
        """
        like = state.frozen & (state.players.side == state.players.side[player])
        like &= state.players.race == state.players.race[player]
        newest = np.flatnonzero(like & (state.players.role == state.players.role[player]))[-1:]
        return int(max([player, *newest], key=lambda each: self.age[each]))
