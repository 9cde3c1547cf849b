"""Rectified PSRO: Balduzzi et al., "Open-ended Learning in Symmetric Zero-sum Games"."""

import dataclasses

import jax
import numpy as np

from league import matchmaking
from league.populations import equilibrium
from league.schemes.base import Scheme, require
from league.schemes.plateau import Plateau, expire
from league.solvers import rectified
from league.state import Changed, League, Role, restart, snapshot, spread, updated


@dataclasses.dataclass(frozen=True, kw_only=True)
class RectifiedPsro(Scheme):
    """Each player in the equilibrium starts a learner against those in it that it beats or ties.

    The number of learners is fixed, so those players take turns as a learner's anchor, newest
    first, and no learner waits for the others to finish.

    Attributes:
        learners: How many train at once on each side.
        plateau: When a learner is frozen.
        start: From what a learner starts: `new` parameters, or its anchor's, to `continue`.
        min_mass: An anchor needs more than this share of the equilibrium.
    """

    learners: int = 3
    plateau: Plateau = dataclasses.field(default_factory=Plateau)
    start: str = "new"
    min_mass: float = 0.01

    def __post_init__(self) -> None:
        require(self.learners > 0, "learners must be positive.")
        require(self.start in ("new", "continue"), "start must be new or continue.")

    def init(self, *, symmetric: bool = True) -> Changed:
        state, orders = self._founded([Role.MAIN] * self.learners, [0] * self.learners, symmetric)
        everyone = np.arange(len(state.opponents))
        anchors = len(everyone) + state.players.side[everyone]
        return updated(state, everyone, level=everyone % self.learners, anchor=anchors), orders

    def plan(self, state: League) -> League:
        payoffs = state.table.payoffs()
        mass, opponents = equilibrium(state, state.frozen), []
        for anchor in state.learners.anchor:
            own = mass * (state.players.side == state.players.side[anchor])
            rivals = mass * state.rivals(anchor)
            opponents.append(rectified(rivals, payoffs[anchor], own @ payoffs @ rivals))
        return state._replace(opponents=np.stack(opponents))

    def advance(self, state: League, key: jax.Array) -> Changed:
        before = state
        state, stopped = self.plateau.check(before)
        orders = []
        for learner in np.flatnonzero(stopped).tolist():
            state, order = snapshot(state, learner, with_results=True)
            orders.append(order)
        if not orders:
            return expire(before, state), orders
        mass = equilibrium(state, state.frozen)
        for learner in np.flatnonzero(stopped).tolist():
            # Levels only keep the order in which the learners started.
            team = state.learners_of(state.players.side[learner])
            anchor = self._next_anchor(state, mass, after=state.learners.anchor[team[-1]])
            by_age = np.append(team[team != learner], learner)
            state = updated(state, by_age, level=np.arange(len(team)))
            origin = spread(state, anchor, 1.0) if self.start == "continue" else None
            state, order = restart(updated(state, learner, anchor=anchor), learner, origin)
            orders.append(order)
        return expire(before, state), orders

    def wanted(self, state: League) -> tuple[np.ndarray, np.ndarray]:
        return matchmaking.unplayed(state)

    def champion(self, state: League, side: int = 0) -> int:
        """The newest frozen player."""
        return int(np.flatnonzero(state.players.side == side)[-1])

    def _next_anchor(self, state: League, mass: np.ndarray, after: int) -> int:
        mass = mass * (state.players.side == state.players.side[after])
        eligible = np.flatnonzero((mass > self.min_mass) | (mass == mass.max()))
        older = eligible[eligible < after]
        return int((older if len(older) else eligible)[-1])
