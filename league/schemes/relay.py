"""A league that keeps strategies apart from skill.

An old snapshot remembers a strategy that the main agent has left behind, but plays it badly. So
here a player contributes only the opening of an episode, and the main agent plays the rest, in
every seat. The frozen openings are then a population as in PSRO, whose members never grow stale.
"""

import dataclasses

import jax
import numpy as np

from league.populations import equilibrium
from league.schemes.base import Scheme, require
from league.state import Changed, League, Order, Role, restart, snapshot, spread, updated

_NEGLIGIBLE = 0.01


@dataclasses.dataclass(frozen=True, kw_only=True)
class Relay(Scheme):
    """An exploiter finds openings, the main agent finishes them, and an equilibrium mixes them.

    The main agent never learns in an opening, so an exploiter that starts from it explores anew.
    The payoff table comes from the games of training, and follows the main agent as it improves.

    Attributes:
        opening_steps: The number of a player's choices that make an opening.
        snapshot_steps: The exploiter is frozen and restarted after so many steps of the main agent,
            or of its own in a game that is all opening.
        exploiter_share: Its share of the games. The main agent learns from those too.
        exploration: The share of the other games' openings that are drawn to measure their
            payoffs, and not from the equilibrium.
    """

    decay: float = 0.998
    prior: float = 8.0
    opening_steps: int = 4
    snapshot_steps: int = 300_000
    exploiter_share: float = 0.5
    exploration: float = 0.25

    def __post_init__(self) -> None:
        require(min(self.opening_steps, self.snapshot_steps) > 0, "The steps must be positive.")
        require(0 < self.exploiter_share < 1, "exploiter_share must be between 0 and 1.")
        require(0 < self.exploration <= 1, "exploration must be above 0, and at most 1.")

    def init(self, *, symmetric: bool = True) -> Changed:
        state, orders = self._founded([Role.MAIN, Role.MAIN_EXPLOITER], [0, 0], symmetric)
        mains, exploiters = np.arange(len(state.opponents)).reshape(-1, 2).T
        orders += [Order(int(main + 1), (int(main),), (1.0,)) for main in mains]
        shares = np.tile([1 - self.exploiter_share, self.exploiter_share], len(mains))
        state = updated(state._replace(shares=shares), np.append(mains, exploiters), learns_away=1)
        return self._against(state, 1.0 * state.frozen), orders

    def plan(self, state: League) -> League:
        return self._against(state, self._weights(state))

    def advance(self, state: League, key: jax.Array) -> Changed:
        # One equilibrium would chase the table's noise, so the mixture is a running mean of them.
        steps, before = state.learners.steps[:2].max(), state.learners.checked_at[0]
        kept = np.exp((before - steps) / self.snapshot_steps)
        weights = kept * self._weights(state) + (1 - kept) * equilibrium(state, _openings(state))
        state, orders = updated(self._against(state, weights), 0, checked_at=steps), []
        for main in range(0, len(state.opponents), 2) if steps >= self.snapshot_steps else ():
            state, frozen = snapshot(state, main + 1, with_results=True)
            state, restarted = restart(state, main + 1, spread(state, main, 1.0))
            state = updated(state, main, steps=0, checked_at=0)
            orders += [frozen, restarted]
        return state, orders

    def wanted(self, state: League) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(0, int), np.zeros(0, int)

    def mixture(self, state: League) -> np.ndarray:
        """`[N]`: the chance of each opening on its side."""
        weights = self._weights(state)
        weights *= weights >= min(_NEGLIGIBLE, 1 / len(weights))
        return weights / np.bincount(state.players.side, weights)[state.players.side]

    def finishers(self, state: League) -> np.ndarray:
        """`[N]`: who takes over from each player after its opening."""
        return np.where(state.fixed, np.arange(len(state.fixed)), 2 * state.players.side)

    def _weights(self, state: League) -> np.ndarray:
        """The mixture is kept as the exploiters' opponents."""
        return state.opponents[1::2].sum(axis=0)

    def _against(self, state: League, weights: np.ndarray) -> League:
        """Openings are explored in inverse proportion to their games against the mixture."""
        unknown = _openings(state) / (state.table.counts().sum(axis=0) @ weights + self.prior + 1)
        opponents = []
        for main in range(0, len(state.opponents), 2):
            mixed, explored = (x / x.sum() for x in state.rivals(main) * [weights, unknown])
            opponents += [(1 - self.exploration) * mixed + self.exploration * explored, mixed]
        return state._replace(opponents=np.array(opponents))


def _openings(state: League) -> np.ndarray:
    return state.frozen & ~state.fixed
