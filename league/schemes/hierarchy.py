"""Learners in levels, each training against all the players below it.

With one learner this is PSRO (Lanctot et al., "A Unified Game-Theoretic Approach to Multiagent
Reinforcement Learning") or fictitious self-play. With several it is Pipeline PSRO (McAleer et
al.), and with shared data, soups and entropy weights it is the Mixed Hierarchical Oracle of
"Efficient Parallel Design for Self-Play in Two-Player Zero-Sum Games", Algorithm 1.
"""

import dataclasses
from collections.abc import Callable

import jax
import numpy as np

from league import matchmaking
from league.equilibria import Mixtures
from league.schemes.base import Scheme, require
from league.schemes.plateau import Plateau, expire
from league.solvers import META_SOLVERS, WHOLE_TABLE_SOLVERS, MetaGame, solve
from league.state import Changed, League, Order, Role, restart, snapshot, spread, updated

STARTS = ("new", "soup", "continue")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Hierarchy(Scheme):
    """When the lowest learner stops improving, it is frozen and starts again on top.

    Attributes:
        learners: How many levels each side has.
        meta_solver: `nash`, `max_entropy_nash`, `rectified_nash`, `fictitious_play`, `uniform`,
            `linear`, `pfsp_hard`, `pfsp_variance` or `pfsp_capped_linear`. It may also be a
            function from a payoff matrix to the row and the column mixture, as `league.nash` is.
        plateau: When the lowest learner is frozen.
        start: From what it starts again: `new` parameters, a `soup` of all below it weighted by
            the meta-solver (Eq. 6), or its own, to `continue`.
        share_data: The parallelised oracle: a learner also learns from the matches that higher
            ones play against it.
        entropy: Hierarchical exploration: the entropy weights of the lowest and the highest
            level (Eq. 7, as a bonus). Those between are evenly spaced.
    """

    learners: int = 1
    meta_solver: str | Callable[[np.ndarray], Mixtures] = "nash"
    plateau: Plateau = dataclasses.field(default_factory=Plateau)
    start: str = "new"
    share_data: bool = False
    entropy: tuple[float, float] = (0.0, 0.0)

    def __post_init__(self) -> None:
        require(self.learners > 0, "learners must be positive.")
        known = callable(self.meta_solver) or self.meta_solver in META_SOLVERS
        require(known, f"meta_solver must be a function, or in {list(META_SOLVERS)}.")
        require(self.start in STARTS, f"start must be in {STARTS}.")
        require(len(self.entropy) == 2 and min(self.entropy) >= 0, "entropy is two weights ≥ 0.")

    def init(self, *, symmetric: bool = True) -> Changed:
        state, orders = self._founded([Role.MAIN] * self.learners, [0] * self.learners, symmetric)
        everyone = np.arange(len(state.opponents))
        state = updated(state, everyone, learns_away=self.share_data)
        return self._at_levels(state, everyone, everyone % self.learners), orders

    def plan(self, state: League) -> League:
        payoffs = state.table.payoffs()
        level, opponents = state.learners.level, np.zeros_like(state.opponents)
        for learner in np.argsort(level, kind="stable"):
            # The level below has nearly the same game. A soup was weighed on this very one.
            souped = self.start == "soup" and not state.learners.steps[learner]
            guess = opponents[level == level[learner] - 1]
            if souped or not level[learner]:
                guess = state.opponents[level == level[learner]]
            opponents[learner] = self._solve(state, payoffs, learner, guess)[1]
        return state._replace(opponents=opponents)

    def advance(self, state: League, key: jax.Array) -> Changed:
        before = state
        state, stopped = self.plateau.check(before)
        done, orders = np.flatnonzero(stopped & (state.learners.level == 0)).tolist(), []
        for learner in done:
            state, order = snapshot(state, learner, with_results=True)
            orders.append(order)
            team = state.learners_of(state.players.side[learner])
            state = self._at_levels(state, np.roll(team, -1), np.arange(self.learners))
            # Those who were to meet the learner now meet its snapshot.
            opponents = state.opponents.copy()
            opponents[:, [learner, order.player]] = opponents[:, [order.player, learner]]
            state = state._replace(opponents=opponents)
        for learner in done if self.start != "continue" else ():
            state, order = self._restart(state, learner)
            orders.append(order)
        return expire(before, state), orders

    def wanted(self, state: League) -> tuple[np.ndarray, np.ndarray]:
        whole_table = callable(self.meta_solver) or self.meta_solver in WHOLE_TABLE_SOLVERS
        return matchmaking.unplayed(state, among_frozen=whole_table)

    def _at_levels(self, state: League, learners: np.ndarray, levels: np.ndarray) -> League:
        entropy = np.linspace(*self.entropy, self.learners)[levels]
        return updated(state, learners, level=levels, entropy=entropy)

    def _restart(self, state: League, learner: int) -> tuple[League, Order]:
        if self.start == "new":
            return restart(state, learner)
        own, rivals = self._solve(state, state.table.payoffs(), learner, state.opponents)
        opponents = state.opponents.copy()
        opponents[learner] = rivals
        return restart(state._replace(opponents=opponents), learner, own)

    def _solve(
        self, state: League, payoffs: np.ndarray, learner: int, guesses: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `[N]` mixtures of its own side and its rivals, over the players below a learner."""
        level, side = state.learners.level, state.players.side
        below = state.frozen
        below[: len(level)] = level < level[learner]
        rows = np.flatnonzero(below & (side == side[learner]))
        columns = np.flatnonzero(below & state.rivals(learner))
        guess = guesses.sum(axis=0)
        game = MetaGame(
            payoffs[np.ix_(rows, columns)], payoffs[learner, columns], (guess[rows], guess[columns])
        )
        own, rivals = solve(self.meta_solver, game)
        return spread(state, rows, own), spread(state, columns, rivals)
