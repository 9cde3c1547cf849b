"""Actors that step their games from Python: emulators, and any game with fixed players."""

import concurrent.futures
import contextlib
import dataclasses
import functools
import weakref
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from agents import Network, acting, turn_taking
from agents.acting import ActorState, Record
from agents.keys import split_in_three
from agents.learner import is_traced
from agents.networks import seating
from experiments.cluster import hosts
from experiments.cluster.devices import own_key, share
from experiments.errors import UserError, explained
from experiments.evaluation.players import Players
from experiments.training.actors import Actors, Played, Request
from experiments.training.fixed_players import WithGuests
from games import JaxGame, pools
from games.capabilities import CountsRepeats, TakesCast
from games.conformance import check_shapes
from games.contract import Game


@dataclasses.dataclass(eq=False)
class HostActors(Actors):
    """Each thread, or each pairing, has a pool and one inference for all of it.

    While one waits for its inference, another's emulators keep the cores busy. The pairings of a
    JAX game share one pool. Each host has its share of the games. They cannot be stored, so the
    state is only a key. Given another key than the one that they last returned, they start new
    episodes.

    Attributes:
        with_guests: Whether requests may seat fixed players.
    """

    with_guests: bool = False

    def __post_init__(self) -> None:
        self._stack, self._groups, self._expected = contextlib.ExitStack(), list[_Group](), b""
        weakref.finalize(self, self._stack.close)

    def start(self, key: jax.Array) -> Any:
        return key

    def play(self, actor: Any, request: Request) -> Played:
        return self.launch(actor, request)()

    def launch(self, actor: Any, request: Request) -> Callable[[], Played]:
        if is_traced((actor, request.params)):
            raise UserError("Only a step on a JAX game can run under jit, scan or vmap.")
        following, key, games_key = split_in_three(actor)
        self._groups = self._groups or self._open(own_key(games_key))
        broken, self._expected = _bytes(actor) != self._expected, _bytes(following)
        pending = []
        for group in self._groups:
            params, restart = request.params, np.full(len(group.places), broken)
            if request.restart is not None:
                params = seating.stack(self.devices.replicate([params[i] for i in group.places]))
                restart |= request.restart[group.places]
            own = request._replace(params=self.devices.local(params, group.places[0]))
            start = jax.random.fold_in(own_key(key), group.places[0]) if restart.any() else None
            pending.append(group.thread.submit(group.play, own, restart, start))

        def result() -> Played:
            with explained("An actor crashed"):
                parts, repeats = zip(*(future.result() for future in pending), strict=True)
            return Played(following, *self.devices.join(parts), *hosts.total(sum(repeats)))

        return result

    def close(self) -> None:
        self._groups, self._expected = [], b""
        self._stack.close()

    @property
    def _groups_at_once(self) -> int:
        if isinstance(self.game, JaxGame):
            return len(share(self.pairings, "pairings"))
        return min(self.pairings, 1)

    @functools.cached_property
    def _turns(self) -> turn_taking.TurnTaking | None:
        """A fixed player may have a memory, so it is shown every step."""
        return None if self.with_guests else super()._turns

    @functools.cached_property
    def _players(self) -> Players:
        return Players(self.game)

    def _open(self, key: jax.Array) -> list["_Group"]:
        network, own = self._seated(self.game.spec.players), share(self.games, "num_envs")
        sizes = [([i], len(own[i :: self.threads])) for i in range(min(self.threads, len(own)))]
        if self.pairings:
            runs = np.reshape(share(self.pairings, "pairings"), (-1, self._groups_at_once)).tolist()
            sizes = [(places, len(places) * self.games // self.pairings) for places in runs]
        groups, open_pool = [], pools.open_separable if self._turns else pools.open_with
        for places, size in sizes:
            seeds = pools.seeds_from([*jax.random.key_data(key).tolist(), places[0]], size)
            with explained("A game failed to start"):
                pool: Any = open_pool(self.game, seeds)
            if self.with_guests:
                pool = WithGuests(self.game, self._players, pool, size, len(places))
            self._stack.callback(pool.close)
            thread = self._stack.enter_context(concurrent.futures.ThreadPoolExecutor(1))
            parts = self.game, network, self._turns, self.length
            groups.append(_Group(places, *parts, size, pool, thread))
        return groups


@dataclasses.dataclass
class _Group:
    places: list[int]
    game: Game
    network: Network
    turns: turn_taking.TurnTaking | None
    length: int
    size: int
    pool: Any
    thread: concurrent.futures.Executor
    repeats: int = 0
    state: Any = None

    def play(self, request: Request, restart: np.ndarray, key: jax.Array | None) -> tuple[Any, int]:
        """With a key, the places that are to `restart` begin new episodes."""
        params, epsilon = request.params, request.epsilon
        if key is not None:
            self._restart(request, restart, key)
        if self.turns:
            self.state, *played = self.turns.unroll_pool(self.pool, params, self.state, epsilon)
        else:
            self.state, unroll = acting.unroll_pool(
                self.network, self.pool, self.length, params, self.state, epsilon
            )
            played = [unroll, Record.of(unroll)]
        before = self.repeats
        self.repeats = self.pool.repeats if isinstance(self.pool, CountsRepeats) else 0
        return played, self.repeats - before

    def _restart(self, request: Request, restart: np.ndarray, key: jax.Array) -> None:
        places = np.repeat(self.places, self.size // len(self.places))
        cast = request.cast and request.cast.at(places)
        if cast and isinstance(self.pool, TakesCast):
            self.pool.recast(cast)
        if restart.all():
            check_shapes(self.game.spec, step := self.pool.reset(), self.size)
            self.state = ActorState(step, self.network.initial_memory(step.reward.size), key)
            if self.turns:
                self.state = self.turns.start(step, key)
        for index in np.flatnonzero(restart).tolist() if request.guests else ():
            self.pool.seat(index, request.guests[self.places[index]], key)
        if isinstance(self.game, JaxGame):
            cut = self.pool.cut(restart.repeat(self.size // len(self.places)), cast)
            self.state = self.state._replace(step=cut)


def _bytes(key: jax.Array) -> bytes:
    return np.asarray(jax.random.key_data(key)).tobytes()
