"""A league whose players are mixed strategies of a matrix game, with exact payoffs."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy

import league
from agents.keys import split_in_three
from experiments.errors import RunError
from experiments.training.trainer import Metrics, Trainer
from league.matchmaking import generator

MAX_PLAYERS = 5000


class State(NamedTuple):
    """Where a run stands.

    Attributes:
        league: With every cell played.
        policies: `[N, R + C]`. A player has a mixture of the rows and one of the columns. In a
            symmetric game they are the same; otherwise the other side's is zero.
        mixture: `[N]`, each player's share of its side's equilibrium over the whole population.
        updates: Of the oracle, over all the learners.
        key: For new policies, and for the scheme.
        history: `[1 + iterations, S]`, the equilibrium as a mixture of the game's strategies.
    """

    league: league.League
    policies: np.ndarray
    mixture: np.ndarray
    updates: int
    key: Any
    history: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class ExactOracle(Trainer[State]):
    """Runs a scheme on a matrix game. To the scheme, one update of a learner is one step.

    Attributes:
        payoff: `[R, C]`. The scheme and the entropy weights see it scaled to a largest size of 1.
        symmetric: Whether one population serves both seats.
        scheme: With no prior, since the payoffs are exact.
        learning_rate: The share of the way to the best reply that an update moves a policy.
        relative_entropy: Whether an entropy weight is in units of what the learner could still
            gain. The bonus then fades near an equilibrium, and does not keep the learner off it.
        labels: The names of the rows and of the columns.
    """

    payoff: np.ndarray
    symmetric: bool
    scheme: league.Scheme
    learning_rate: float
    relative_entropy: bool
    labels: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())

    growing = ("league", "policies", "mixture", "history")

    def init(self, key: jax.Array) -> State:
        """Policies begin as normalised uniform noise."""
        key, policy_key, _ = split_in_three(key)
        state, orders = self.scheme.init(symmetric=self.symmetric)
        policies = self._carry_out(state, orders, np.zeros((0, sum(self.payoff.shape))), policy_key)
        state = self._evaluate(state, policies)
        return self._state(state, policies, np.zeros(len(policies)), 0, key, [])

    def step(self, before: State) -> tuple[State, Metrics]:
        """Updates every learner once, all against the policies as they were."""
        if len(before.policies) > MAX_PLAYERS:
            raise RunError(f"The league has outgrown the limit of {MAX_PLAYERS:,} players.")
        key, policy_key, scheme_key = split_in_three(before.key)
        state, policies = self.scheme.plan(before.league), before.policies.copy()
        learners = np.arange(len(state.opponents))

        for learner, gains in enumerate(self._gains(league.experience(state) @ policies)):
            own = self._seat(state.players.side[learner])
            policy, gains = policies[learner, own], gains[own]
            weight = state.learners.entropy[learner] * state.settings["entropy"][learner]
            rate = min(self.learning_rate * state.settings["learning_rate"][learner], 1)
            if self.relative_entropy:
                weight *= gains.max() - gains @ policy
            policy = policy + rate * (best_reply(gains, weight) - policy)
            policies[learner] = self._policy(state, learner, policy)

        state = league.trained(state._replace(table=state.table.forget(learners)), learners, 1)
        state, orders = self.scheme.advance(self._evaluate(state, policies), scheme_key)
        policies = self._carry_out(state, orders, policies, policy_key)
        state = self._evaluate(state, policies)

        guess = self._guess(state, before.mixture, orders)
        updates = int(before.updates) + len(learners)
        after = self._state(state, policies, guess, updates, key, [before.history])
        return after, self.results(after)

    def steps(self, state: State) -> int:
        return len(state.history) - 1

    def strategies(self, state: State, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mixtures of rows and of columns that `[N]` weights on the players come to."""
        mixed = weights @ state.policies
        return mixed[self._seat(0)], mixed[self._seat(1)]

    def champions(self, state: State) -> np.ndarray:
        """`[N]` weights that pick each side's final policy."""
        chosen = [self.scheme.champion(state.league, side) for side in range(2 - self.symmetric)]
        return np.bincount(chosen, minlength=len(state.policies)).astype(float)

    def results(self, state: State) -> Metrics:
        """What a run logs. NashConv is in the game's own payoffs."""
        mixed, final = (self.strategies(state, w) for w in (state.mixture, self.champions(state)))
        return {
            "iterations": self.steps(state),
            "updates": int(state.updates),
            "players": len(state.policies),
            "nash_conv": league.nash_conv(self.payoff, *mixed),
            "final_policy_nash_conv": league.nash_conv(self.payoff, *final),
        }

    def distinct(self, policies: np.ndarray) -> np.ndarray:
        """`[K, R + C]` policies, without the copy for the columns if the game is symmetric."""
        return policies[:, self._seat(0)] if self.symmetric else policies

    @functools.cached_property
    def _unit(self) -> float:
        return np.abs(self.payoff).max() or 1

    def _seat(self, side: int) -> slice:
        return slice(len(self.payoff), None) if side else slice(len(self.payoff))

    def _policy(self, state: league.League, player: int, mixture: np.ndarray) -> np.ndarray:
        if self.symmetric:
            return np.tile(mixture, 2)
        policy = np.zeros(sum(self.payoff.shape))
        policy[self._seat(state.players.side[player])] = mixture
        return policy

    def _gains(self, policies: np.ndarray) -> np.ndarray:
        """`[K, R + C]`: what each row and each column would get against each of K policies."""
        rows, columns = policies[:, self._seat(0)], policies[:, self._seat(1)]
        return np.hstack([columns @ self.payoff.T, -rows @ self.payoff]) / self._unit

    def _carry_out(
        self,
        state: league.League,
        orders: Sequence[league.Order],
        policies: np.ndarray,
        key: jax.Array,
    ) -> np.ndarray:
        rng = generator(key)
        policies = np.pad(policies, [(0, len(state.players.side) - len(policies)), (0, 0)])
        for player, sources, weights in orders:
            if sources:
                policies[player] = league.soup(policies[list(sources)], weights)
            else:
                noise = rng.random(self.payoff.shape[state.players.side[player]])
                policies[player] = self._policy(state, player, noise / noise.sum())
        return policies

    def _evaluate(self, state: league.League, policies: np.ndarray) -> league.League:
        """Fills every unplayed cell with its expected outcome."""
        home, away = league.unplayed(state)
        # Each pair has a player that is new or has changed, and so is in many of them.
        pairs = np.bincount(np.append(home, away), minlength=len(policies))
        home, away = np.where(pairs[home] > pairs[away], (away, home), (home, away))
        changed, index = np.unique(away, return_inverse=True)
        outcomes = policies @ self._gains(policies[changed]).T / (1 + self.symmetric)
        return league.record(state, home, away, outcomes[home, index])

    def _guess(
        self, state: league.League, mixture: np.ndarray, orders: Sequence[league.Order]
    ) -> np.ndarray:
        """The players that the next equilibrium is likely to use, and if known, their weights."""
        side = state.players.side
        guess = np.pad(mixture, (0, len(side) - len(mixture)))
        for player, sources, weights in orders:
            if state.frozen[player]:
                guess[player] = guess[sources[0]]
            elif 1 < len(sources) <= 2 * np.count_nonzero(mixture):  # a soup of an equilibrium
                guess[side == side[player]] = 0
                guess[list(sources)] = weights
        return guess

    def _state(
        self,
        state: league.League,
        policies: np.ndarray,
        guess: np.ndarray,
        updates: int,
        key: Any,
        history: list,
    ) -> State:
        mixture = league.equilibrium(state, np.ones(len(policies), bool), guess)
        newest = self.distinct(mixture[None] @ policies).astype(np.float32)
        return State(state, policies, mixture, updates, key, np.vstack([*history, newest]))


def best_reply(gains: np.ndarray, entropy_weight: float) -> np.ndarray:
    """The mixture that maximises gain + weight × entropy: MHO's Eq. 7, with its sign mended."""
    if entropy_weight > 1e-15:
        return scipy.special.softmax(gains / entropy_weight)
    return (np.arange(len(gains)) == gains.argmax()).astype(float)
