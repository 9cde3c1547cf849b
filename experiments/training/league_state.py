"""Where a league of networks stands, and how matches change that."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np

import league
from agents import LearnerState
from agents.networks.network import Params
from agents.replay import Replay
from experiments.training.actors import Played
from experiments.training.pairings import Pairings, by_seat, on_host
from games.contract import Cast, Game
from league.lineage import Lineage
from league.matchmaking import generator


class State(NamedTuple):
    """Where a run stands.

    Attributes:
        learners: One for each of the league's.
        frozen: Each frozen player's parameters, or a function that reads them from a run folder.
            A fixed player has none.
        replays: Each learner's replay buffer, or None.
        pairings: Who is playing whom in training.
        learning: `[G, 2]`, which seats of those pairings yield training data.
        actor: The games in progress. Emulators keep their own state, and this is then a key.
        steps: Of training.
        evaluation_steps: Simulated for evaluation, idle pairings included.
    """

    league: league.League
    lineage: Lineage
    learners: tuple[LearnerState, ...]
    frozen: tuple[Any, ...]
    replays: tuple[Replay | None, ...]
    pairings: Pairings
    learning: np.ndarray
    actor: Any
    key: jax.Array
    steps: int
    evaluation_steps: int

    def params_of(self, player: int) -> Params:
        if player < len(self.learners):
            return self.learners[player].params
        kept = self.frozen[player - len(self.learners)]
        return kept() if callable(kept) else kept

    def admit(self, count: int) -> "State":
        """Adds so many fixed players to each side."""
        sides = np.unique(self.league.players.side).repeat(count).tolist()
        return self._replace(
            league=functools.reduce(league.admit, sides, self.league),
            lineage=self.lineage.with_fixed(len(sides)),
            frozen=self.frozen + (None,) * len(sides),
        )

    def cast(self, race: int) -> Cast:
        """`[N]`. Without races of their own, all have this one. Only main agents follow a z."""
        players = self.league.players
        races = players.race if players.race.any() else np.full_like(players.race, race)
        return Cast(races.astype(np.int32), players.role == league.Role.MAIN)

    def owners(self, seats: int = 2) -> np.ndarray:
        """For each column of an unroll, the learner that learns from it, or −1."""
        owners = by_seat(np.where(self.learning, self.pairings.players, -1), seats)
        return owners.repeat(len(self.pairings.matches.owed) // len(owners), axis=0).ravel()

    def seat(self, places: np.ndarray, key: jax.Array) -> "State":
        """Each pairing has its own learner, which draws an opponent, and a seat if it has none."""
        home, away, away_learns = league.match(self.league, key, places % len(self.learners))
        second = self.league.players.side[home] > 0
        if self.league.symmetric:
            second = generator(jax.random.fold_in(key, 1)).random(len(places)) < 0.5

        def in_order(*pair: np.ndarray) -> np.ndarray:
            return np.where(second, pair[::-1], pair).T

        learning = self.learning.copy()
        learning[places] = in_order(np.ones_like(away_learns), away_learns)
        pairings = self.pairings.seat(places, in_order(home, away), owed=1)
        return self._replace(pairings=pairings, learning=learning)

    def record(self, played: Played, game: Game, max_steps: int) -> "State":
        """Enters an unroll's results, and counts its steps for those who learn from it."""
        (steps, moved), learners = on_host(played.record), np.arange(len(self.learners))
        pairings, recorded = self.pairings.record(self.league, steps, game, max_steps)
        lengths, seats = moved[1:].sum(axis=0), game.spec.players
        trained = (self.owners(seats) == learners[:, None]) @ lengths
        return self._replace(
            league=league.trained(recorded, learners, trained),
            lineage=self.lineage.trained(trained),
            pairings=pairings,
            actor=played.actor,
            steps=self.steps + int(lengths.sum()) // seats,
        )
