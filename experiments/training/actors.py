"""Actors, which play unrolls of a batch of games, perhaps while the learner learns.

In a league the games are split evenly over G pairings, in order, and `params` has each one's
seats. Seat s of game n is the unroll's column P n + s. Whoever sits down, play compiles once.
"""

import concurrent.futures
import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from agents import Network, Search, Unroll, acting, turn_taking
from agents.acting import Record
from agents.networks import seating
from experiments.cluster import hosts
from experiments.cluster.devices import Devices
from experiments.errors import explained
from games.capabilities import HasRaces, TakesTurns
from games.conformance import check_shapes
from games.contract import Cast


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
        guests: For each pairing, the fixed players that act in place of the network, by seat.
    """

    params: Any
    epsilon: Any = None
    restart: np.ndarray | None = None
    cast: Cast | None = None
    guests: Sequence[Mapping[int, Any]] = ()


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
