"""Fills empty cells of a league's payoff table with matches of the evaluation engine."""

import concurrent.futures
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping

import jax
import numpy as np

import league
from agents import Network
from agents.networks.network import Params
from experiments.cluster import hosts
from experiments.evaluation import scores
from experiments.evaluation.episodes import Results
from experiments.evaluation.jax_players import Members
from experiments.evaluation.matches import Engine, seed_for
from experiments.evaluation.players import Contestant
from experiments.training.arena import members_of
from experiments.training.league_state import State
from games import JaxGame
from games.contract import Game


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Payoffs:
    """Many pairs share a match, in which each has a run of the episodes.

    Attributes:
        games: Of each pair. In one population, half of them are played in each seating.
        size: The most pairs in a match.
        guests: The fixed players, by their numbers. Each of their pairs has a match of its own.
        local: Gives this host's copy of the learners' parameters.
    """

    game: Game
    network: Network
    games: int
    size: int
    max_steps: int
    per_seat: bool
    race: int
    guests: Mapping[int, Contestant]
    local: Callable[[Params], Params]

    def fill(self, state: State, pairs: np.ndarray) -> State:
        """Plays the `[K, 2]` pairs, and reads all their results at once."""
        pairs = np.where(state.league.players.side[pairs[:, :1]] > 0, pairs[:, ::-1], pairs)
        groups, seed = [*self._groups(state, pairs)], state.key_for(4).tolist()
        sides, engine = [self._sides(state, group) for group in groups], self._engine

        def play(index: int) -> Results:
            own, episodes = seed_for(*seed, index), len(groups[index]) * self.games
            return jax.block_until_ready(engine.start(*sides[index], own, episodes=episodes))

        # One compiled match keeps only one core busy. The others share the engine's pool.
        is_compiled = isinstance(self.game, JaxGame) and not self.guests
        with concurrent.futures.ThreadPoolExecutor(2) as threads:
            started = [*(threads.map if is_compiled else map)(play, range(len(groups)))]
        totals, steps = zip(*map(self._engine.read, jax.device_get(started)), strict=True)
        outcomes = scores.outcome(np.concatenate(totals), self.game.spec)
        outcomes, spent = hosts.leaders((np.float32(outcomes), np.int32(sum(steps))))
        home, away = np.concatenate(groups).repeat(self.games, axis=0).T
        filled = league.record(state.league, home, away, outcomes)
        return state._replace(league=filled, evaluation_steps=state.evaluation_steps + int(spent))

    def close(self) -> None:
        self._engine.close_pools()

    @functools.cached_property
    def _engine(self) -> Engine:
        at_once = min(self.games, 1024 if isinstance(self.game, JaxGame) else 32)
        options = {
            "at_once": max(at_once, 2),
            "seats": [0, 1][: 2 - self.per_seat],
            "opening_moves": 0,
        }
        return Engine(self.game, self.size * self.games, max_steps=self.max_steps, **options)  # type: ignore[arg-type]

    def _groups(self, state: State, pairs: np.ndarray) -> Iterator[np.ndarray]:
        has_guest = state.league.fixed[pairs].any(axis=1)
        yield from pairs[has_guest, None]
        for group in itertools.batched(pairs[~has_guest], min(self.size, -(-len(pairs) // 2))):
            yield np.array(group)

    def _sides(self, state: State, pairs: np.ndarray) -> tuple[Contestant, Contestant]:
        learners, races = len(state.trained), state.cast(self.race).race
        live = self.local(state.learners.params)

        def side(own: np.ndarray) -> Contestant:
            if own[0] in self.guests:
                return self.guests[own[0]]
            frozen, own = np.unique(own[own >= learners]).tolist(), np.resize(own, self.size)
            roster, players = state.roster(frozen, self.size)
            chances = (own[:, None, None] == players).repeat(2, axis=1).astype(np.float32)
            params = members_of(live, roster)
            return Members(self.network, params, chances, races[own], self.games)

        return side(pairs[:, 0]), side(pairs[:, 1])
