"""Actors that step their games from Python: emulators, and any game with fixed players."""

import concurrent.futures
import contextlib
import dataclasses
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from agents.acting import Actor
from agents.keys import split_in_three
from agents.learner import is_traced
from agents.turn_taking import TurnTaking
from experiments.cluster import hosts
from experiments.cluster.devices import own_key, share
from experiments.errors import UserError, explained
from experiments.evaluation.players import Contestant
from experiments.training.actors import Actors, Played, Request
from experiments.training.fixed_players import WithGuests
from games import JaxGame, pools
from games.capabilities import TakesCast
from games.conformance import check_shapes


@dataclasses.dataclass(eq=False)
class HostActors(Actors):
    """Each thread has a pool, and one inference for all of it.

    While one waits for its inference, another's emulators keep the cores busy. Each host has its
    share of the games. They cannot be stored, so the state is only a key. Given another key than
    the one that they last returned, they start new episodes.

    Attributes:
        guests: The fixed players that a seating may name, by their numbers.
    """

    threads: int = 1
    guests: Mapping[int, Contestant] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        self._stack, self._groups, self._expected = contextlib.ExitStack(), list[_Group](), None
        weakref.finalize(self, self._stack.close)

    def start(self, key: jax.Array, seated: bool = False, hands_over: bool = False) -> Any:
        return key

    def launch(self, state: Any, request: Request) -> Callable[[], Played]:
        if is_traced((state, request)):
            raise UserError("Only a step on a JAX game can run under jit, scan or vmap.")
        following, key, games_key = split_in_three(state)
        self._groups = self._groups or self._open(own_key(games_key))
        goes_on = state is self._expected or (
            self._expected is not None and state == self._expected
        )
        self._expected, seating = following, jax.device_get(hosts.gather(request.seating))
        pending = []
        for index, group in enumerate(self._groups):
            own = seating and seating.at(np.s_[:, group.games])
            start = None if goes_on else jax.random.fold_in(own_key(key), index)
            params = self.devices.local(request.params, index)
            pending.append(
                group.thread.submit(group.play, Request(params, request.epsilon, own), start)
            )

        def result() -> Played:
            with explained("An actor crashed"):
                parts, repeats = zip(*(future.result() for future in pending), strict=True)
            return Played(following, *self.devices.join(parts), *hosts.total(sum(repeats)))

        return result

    def close(self) -> None:
        self._groups, self._expected = [], None
        self._stack.close()

    def _open(self, key: jax.Array) -> list["_Group"]:
        game, own, groups = self.actor.game, share(self.games, "num_envs"), []
        threads = 1 if isinstance(game, JaxGame) else min(self.threads, len(own))
        open_pool = pools.open_separable if isinstance(self.actor, TurnTaking) else pools.open_with
        for index, games in enumerate(np.array_split(own, threads)):
            seeds = pools.seeds_from([*jax.random.key_data(key).tolist(), index], len(games))
            with explained("A game failed to start"):
                pool: Any = open_pool(game, seeds)
            if self.guests:
                pool = WithGuests(game, pool, self.guests, 1 - games % 2, seeds[0])
            self._stack.callback(pool.close)
            thread = self._stack.enter_context(concurrent.futures.ThreadPoolExecutor(1))
            groups.append(_Group(self.actor, games, pool, thread))
        return groups


@dataclasses.dataclass
class _Group:
    actor: Actor
    games: np.ndarray
    pool: Any
    thread: concurrent.futures.Executor
    repeats: int = 0
    state: Any = None

    def play(self, request: Request, key: jax.Array | None) -> tuple[Any, int]:
        """With a key, the games begin new episodes."""
        pool, seating = self.pool, request.seating
        if seating and isinstance(pool, WithGuests):
            pool.invite(seating.upcoming)
        if key is not None:
            first = seating and seating.at(0)
            if first and first.cast and isinstance(pool, TakesCast):
                pool.recast(first.cast)
            check_shapes(self.actor.game.spec, step := pool.reset(), len(self.games))
            self.state = self.actor.start(step, key)
            if first:
                self.state = self.state.seated(first.upcoming, bool(first.handover))
        self.state, *played = self.actor.play_pool(pool, request.params, self.state, *request[1:])
        before, self.repeats = self.repeats, getattr(pool, "repeats", 0)
        return played, self.repeats - before
