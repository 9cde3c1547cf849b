"""Actors, which play unrolls of a batch of games, perhaps while the learner learns.

In a league the games are split evenly over G pairings, in order, and `params` has each one's
seats. Seat s of game n is the unroll's column P n + s. Whoever sits down, play compiles once.
"""

import concurrent.futures
import contextlib
import dataclasses
import functools
import math
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from agents import Network, Search, Unroll, acting, turn_taking
from agents.acting import ActorState, Record
from agents.keys import split_in_three
from agents.learner import is_traced
from agents.networks import seating
from experiments.cluster import hosts
from experiments.cluster.devices import Devices, own_key, share
from experiments.errors import UserError, explained
from games import JaxGame, Pool, pools
from games.capabilities import CountsRepeats, HasRaces, TakesTurns
from games.conformance import check_shapes
from games.contract import Cast, Game


class Played(NamedTuple):
    """Where the actors stand, what they played, and the frames that a step multiplier added."""

    actor: Any
    unroll: Unroll
    record: Record
    repeats: int = 0


class Request(NamedTuple):
    """How an unroll is played.

    Attributes:
        params: Of the network, or in a league, of each seat of each pairing.
        epsilon: How often to explore; None samples from the policy.
        restart: `[G]`, the pairings that drop their games and begin new ones.
        cast: `[G, 2]`, for the new episodes of a game with races.
    """

    params: Any
    epsilon: Any = None
    restart: np.ndarray | None = None
    cast: Cast | None = None


@dataclasses.dataclass(eq=False)
class Actors:
    """Of JAX games, which span all the devices. A whole unroll is one compiled call."""

    game: Any
    network: Network
    games: int
    length: int
    devices: Devices
    pairings: int = 0
    threads: int = 1
    search: Search | None = None

    @property
    def rows(self) -> int:
        """The transitions in a column of an unroll."""
        return self._turns.rounds if self._turns else self.length

    def start(self, key: jax.Array) -> Any:
        """The state of fresh games."""
        with explained("A game failed to start"):
            state = self._programs[0](key)
        check_shapes(self.game.spec, state.step, self.games)
        return state

    def play(self, actor: Any, request: Request) -> Played:
        params = request.params
        if request.restart is not None:
            pairs = self.devices.replicate(params)
            params = seating.stack([pair for pair in pairs for _ in range(self._copies)])
            each = np.arange(self.pairings).repeat(self.games // self.pairings)
            cut = np.asarray(hosts.gather(actor.step.truncated)) | request.restart[each]
            actor = actor._replace(step=actor.step._replace(truncated=jax.device_put(cut)))
            if self._turns:  # a move of the players who have left must not reach the new ones
                whole = actor._replace(memory=hosts.gather(actor.memory))
                actor = turn_taking.forget(whole, request.restart[each])
            if request.cast and isinstance(self.game, HasRaces):
                recast = jax.vmap(self.game.recast)(actor.game, request.cast.at(each))
                actor = actor._replace(game=recast)
            params, actor = self.devices.split((params, actor), 0)
        with explained("A game crashed"):
            actor, unroll, *record = self._programs[1](params, actor, request.epsilon)
        return Played(actor, unroll, record[0] if record else Record.of(unroll))

    def launch(self, actor: Any, request: Request) -> Callable[[], Played]:
        """Plays in the background. The result waits for it."""
        if self.devices.mesh:  # all devices must get their work in the same order
            played = self.play(actor, request)
            return lambda: played
        return self._thread.submit(self.play, actor, request).result

    def close(self) -> None:
        """Waits for an unroll that nobody has asked for."""
        if thread := vars(self).pop("_thread", None):
            thread.shutdown()

    @functools.cached_property
    def _thread(self) -> concurrent.futures.Executor:
        return concurrent.futures.ThreadPoolExecutor(1)

    @property
    def _copies(self) -> int:
        """A pairing that spans devices is seated once on each, so that play needs no exchange."""
        return math.lcm(self.pairings, self.devices.count) // self.pairings

    @property
    def _groups_at_once(self) -> int:
        """The pairings whose players share one inference."""
        return self.pairings and self.pairings * self._copies

    def _seated(self, seats: int) -> Network:
        groups = self._groups_at_once
        return seating.seated(self.network, groups, seats) if groups else self.network

    @functools.cached_property
    def _turns(self) -> turn_taking.TurnTaking | None:
        """What acts if only the player to move needs to be asked."""
        takes_turns = isinstance(self.game, TakesTurns) and turn_taking.is_memoryless(self.network)
        if not takes_turns and not self.search:
            return None
        by_seat = bool(self.pairings)
        return turn_taking.TurnTaking(self._seated(1), self.game, self.length, by_seat, self.search)

    @functools.cached_property
    def _programs(self) -> tuple[Callable, Callable]:
        if turns := self._turns:
            first = functools.partial(turns.start_jax, self.games)
            return jax.jit(first), jax.jit(turns.unroll_jax)
        network = self._seated(self.game.spec.players)
        start = functools.partial(acting.start_jax, network, self.game, self.games)
        unroll = functools.partial(acting.unroll_jax, network, self.game, self.length)
        return jax.jit(start), jax.jit(unroll)


@dataclasses.dataclass(eq=False)
class HostActors(Actors):
    """Of emulators. Each thread, or each pairing, has a pool and one inference for all of it.

    While one waits for its inference, another's emulators keep the cores busy. Each host has its
    share of them. They cannot be stored, so the state is only a key. Given another key than the
    one that they last returned, they start new episodes.
    """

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
            params, restart = request.params, broken
            if request.restart is not None:
                params = seating.stack([self.devices.replicate(params[group.index])])
                restart |= request.restart[group.index]
            params = self.devices.local(params, group.index)
            start = jax.random.fold_in(own_key(key), group.index) if restart else None
            pending.append(group.thread.submit(group.play, params, request.epsilon, start))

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
        return min(self.pairings, 1)

    def _open(self, key: jax.Array) -> list["_Group"]:
        network, own = self._seated(self.game.spec.players), share(self.games, "num_envs")
        sizes = {i: len(own[i :: self.threads]) for i in range(min(self.threads, len(own)))}
        if self.pairings:
            sizes = dict.fromkeys(share(self.pairings, "pairings"), self.games // self.pairings)
        groups, open_pool = [], pools.open_separable if self._turns else pools.open_with
        for index, size in sizes.items():
            seeds = pools.seeds_from([*jax.random.key_data(key).tolist(), index], size)
            with explained("A game failed to start"):
                pool = open_pool(self.game, seeds)
            self._stack.callback(pool.close)
            thread = self._stack.enter_context(concurrent.futures.ThreadPoolExecutor(1))
            parts = self.game, network, self._turns, self.length
            groups.append(_Group(index, *parts, size, pool, thread))
        return groups


@dataclasses.dataclass
class _Group:
    index: int
    game: Game
    network: Network
    turns: turn_taking.TurnTaking | None
    length: int
    size: int
    pool: Pool
    thread: concurrent.futures.Executor
    repeats: int = 0

    def play(self, params: Any, epsilon: Any, start: jax.Array | None) -> tuple[Any, int]:
        """With a key to `start` from, it begins new episodes."""
        if start is not None:
            check_shapes(self.game.spec, step := self.pool.reset(), self.size)
            self.state = ActorState(step, self.network.initial_memory(step.reward.size), start)
            if self.turns:
                self.state = self.turns.start(step, start)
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


def make_actors(game: Game, *arguments: Any, **options: Any) -> Actors:
    return (Actors if isinstance(game, JaxGame) else HostActors)(game, *arguments, **options)


def _bytes(key: jax.Array) -> bytes:
    return np.asarray(jax.random.key_data(key)).tobytes()
