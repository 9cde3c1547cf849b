"""What a loop may ask of a scheme."""

import abc
import dataclasses
from collections.abc import Sequence

import jax
import numpy as np

from league import matchmaking
from league.state import Changed, League, Order, Role, founded, snapshot


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scheme(abc.ABC):
    """Decides who plays whom, and who is frozen, reset or souped.

    After `init`, a loop repeats: play the `wanted` pairs, `plan`, train on matches from
    `league.match`, `league.record` the results, `advance`, and carry out the orders.

    Attributes:
        decay: The payoff table's.
        prior: The payoff table's.
    """

    decay: float = 0.99
    prior: float = 0.0

    @abc.abstractmethod
    def init(self, *, symmetric: bool = True) -> Changed:
        """A new league. If the game is not symmetric, each seat gets a population of its own."""

    @abc.abstractmethod
    def plan(self, state: League) -> League:
        """Sets each learner's mixture of opponents, and perhaps its share and its settings."""

    @abc.abstractmethod
    def advance(self, state: League, key: jax.Array) -> Changed:
        """Freezes and restarts the learners that are due."""

    def wanted(self, state: League) -> tuple[np.ndarray, np.ndarray]:
        """The unplayed `(home, away)` pairs that a plan would read, and would take for draws."""
        return matchmaking.unplayed(state, among_frozen=False)

    def champion(self, state: League, side: int = 0) -> int:
        """The one player to take away: the lowest learner, or if it is untrained, its snapshot."""
        learner = state.learners_of(side)[0]
        return int(learner if state.learners.steps[learner] else state.snapshots_of(learner)[-1])

    def metrics(self, state: League) -> dict[str, float]:
        """Figures of the scheme's own, which a run logs after each round."""
        return {}

    def _founded(self, roles: Sequence[Role], races: Sequence[int], symmetric: bool) -> Changed:
        """New learners, and a frozen copy of the first on each side of each race."""
        state = founded(roles, races, symmetric=symmetric, decay=self.decay, prior=self.prior)
        orders = [Order(learner) for learner in range(len(state.opponents))]
        teams = np.column_stack([state.players.side, state.players.race])
        for learner in np.unique(teams, axis=0, return_index=True)[1]:
            state, order = snapshot(state, learner, with_results=False)
            orders.append(order)
        return state, orders


def require(condition: bool, message: str) -> None:
    """Refuses a scheme's settings."""
    if not condition:
        raise ValueError(message)
