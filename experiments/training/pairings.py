"""A league's matches, side by side in one batch of games, and those that fill its payoff table."""

import collections
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

import league
from agents.acting import Record
from experiments.cluster import hosts
from experiments.evaluation import scores
from experiments.evaluation.matches import MatchState
from experiments.training.actors import Actors, Request
from games import TimeStep
from games.contract import Game


class Pairings(NamedTuple):
    """G pairs of players, each with an equal run of the N games.

    Attributes:
        players: `[G, 2]`, by seat.
        matches: A pairing is over when none of its games owes an episode.
    """

    players: np.ndarray
    matches: MatchState

    @classmethod
    def idle(cls, game: Game, pairings: int, games: int) -> "Pairings":
        return cls(np.zeros((pairings, 2), int), MatchState.start(game, np.zeros(games, int)))

    @property
    def over(self) -> np.ndarray:
        """`[G]`: which are free."""
        return ~self.matches.owed.reshape(len(self.players), -1).any(axis=1)

    def seat(self, places: np.ndarray, players: np.ndarray, owed: np.ndarray | int) -> "Pairings":
        """Starts matches in some places, whose games the caller restarts."""
        seated, owing = self.players.copy(), self.matches.owed.reshape(len(self.players), -1).copy()
        seated[places], owing[places] = players, owed
        return Pairings(seated, self.matches._replace(owed=owing.ravel()))

    def call_off(self, player: int) -> "Pairings":
        """Ends a player's matches, without a result."""
        places = (self.players == player).any(axis=1)
        return self.seat(places, self.players[places], 0)

    def follow(
        self, steps: TimeStep, game: Game, max_steps: int
    ) -> tuple["Pairings", np.ndarray, np.ndarray]:
        """After an unroll's steps, with the `[K, 2]` players and the totals of what counts."""
        steps, matches = scores.by_game(steps, game.spec.players), self.matches
        games, totals = [], []
        for row in range(len(steps.valid)):
            step = TimeStep(*(x[row] if isinstance(x, np.ndarray) else x for x in steps))
            matches, ended = matches.after(step, game, max_steps, new=row > 0)
            games.append(np.flatnonzero(ended))
            totals.append(matches.totals[ended])
        players = self.players[np.concatenate(games) * len(self.players) // len(ended)]
        return self._replace(matches=matches), players, np.concatenate(totals)

    def record(
        self, state: league.League, steps: TimeStep, game: Game, max_steps: int
    ) -> tuple["Pairings", league.League]:
        """Follows the steps of an unroll, and enters the episodes that count in the league."""
        pairings, players, totals = self.follow(steps, game, max_steps)
        first, second = players.T
        return pairings, league.record(state, first, second, scores.outcome(totals, game.spec))


def by_seat(pairs: np.ndarray, seats: int) -> np.ndarray:
    """`[G, P]` from `[G, 2]`. The second of a pair takes all the further seats."""
    return pairs[:, np.arange(seats).clip(max=1)]


def on_host(record: Record) -> Record:
    """That of the games of all hosts, in NumPy."""
    return jax.device_get(hosts.gather(record))


def fill(
    state: league.League,
    pairs: np.ndarray,
    actors: Actors,
    request: Callable[[np.ndarray, np.ndarray], Request],
    key: jax.Array,
    *,
    games: int,
    budget: float,
    max_steps: int,
) -> tuple[league.League, int]:
    """Plays `games` for each pair until `budget` steps are spent. Returns the steps it took.

    In one population, a pair plays half of them in each seating. A pair that has begun finishes.
    A learner's results soon go stale, so each of its games plays one episode. Steps count as they
    do in training, so a turn that passes is free.
    """
    owed = -(-games * actors.pairings // (actors.games * (2 if state.symmetric else 1)))
    waiting, queue, spent = iter(pairs), collections.deque[np.ndarray](), 0
    pairings, actor = Pairings.idle(actors.game, actors.pairings, actors.games), actors.start(key)
    while True:
        free = np.flatnonzero(pairings.over)
        while (
            len(queue) < len(free) and spent < budget and (pair := next(waiting, None)) is not None
        ):
            queue += [pair, pair[::-1]] if state.symmetric else [pair[state.players.side[pair]]]
        if len(taken := free[: len(queue)]):
            seated = np.stack([queue.popleft() for _ in taken])
            frozen = state.frozen[seated].all(axis=1, keepdims=True)
            pairings = pairings.seat(taken, seated, np.where(frozen, owed, 1))
        if pairings.over.all():
            return state, spent
        restart = np.isin(np.arange(actors.pairings), taken)
        actor, _, record, _ = actors.play(actor, request(pairings.players, restart))
        steps, moved = on_host(record)
        pairings, state = pairings.record(state, steps, actors.game, max_steps)
        spent += int(moved[1:].sum()) // actors.game.spec.players
