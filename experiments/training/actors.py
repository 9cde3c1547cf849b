"""Actors, which play unrolls of a batch of games, perhaps while the learner learns."""

import abc
import concurrent.futures
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from agents import Unroll
from agents.acting import Actor, Record, Seating
from agents.learner import is_traced
from experiments.cluster.devices import Devices
from experiments.errors import explained
from games.conformance import check_shapes


class Played(NamedTuple):
    """Where the actors stand, what they played, and the frames that a step multiplier added."""

    actor: Any
    unroll: Unroll
    record: Record
    repeats: int = 0


class Request(NamedTuple):
    """How an unroll is played.

    Attributes:
        params: Of the network, or under a `seating`, of all its members.
        epsilon: How often to explore; None samples from the policy.
    """

    params: Any
    epsilon: Any = None
    seating: Seating | None = None


@dataclasses.dataclass(eq=False)
class Actors(abc.ABC):
    """Runs an actor on so many games."""

    actor: Actor
    games: int
    devices: Devices

    @abc.abstractmethod
    def start(self, key: jax.Array, seated: bool = False, hands_over: bool = False) -> Any:
        """The state of fresh games. They are `seated` if requests will have a seating."""

    @abc.abstractmethod
    def launch(self, state: Any, request: Request) -> Callable[[], Played]:
        """Plays in the background. The result waits for it."""

    def play(self, state: Any, request: Request) -> Played:
        return self.launch(state, request)()

    @abc.abstractmethod
    def close(self) -> None:
        """Waits for an unroll that nobody has asked for, and frees any emulators."""


class JaxActors(Actors):
    """Of JAX games, which span all the devices. A whole unroll is one compiled call."""

    def start(self, key: jax.Array, seated: bool = False, hands_over: bool = False) -> Any:
        with explained("A game failed to start"):
            state = self.actor.start_jax(self.games, key)
        check_shapes(self.actor.game.spec, state.step, self.games)
        nobody = jnp.full(state.step.reward.shape, -1, jnp.int32)
        return state.seated(nobody, hands_over) if seated else state

    def play(self, state: Any, request: Request) -> Played:
        with explained("A game crashed"):
            return Played(
                *self.actor.play(request.params, self.devices.split(state, 0), *request[1:])
            )

    def launch(self, state: Any, request: Request) -> Callable[[], Played]:
        # All devices must get their work in the same order.
        if self.devices.mesh or is_traced((state, request)):
            played = self.play(state, request)
            return lambda: played
        return self._thread.submit(self.play, state, request).result

    def close(self) -> None:
        if thread := vars(self).pop("_thread", None):
            thread.shutdown()

    @functools.cached_property
    def _thread(self) -> concurrent.futures.Executor:
        return concurrent.futures.ThreadPoolExecutor(1)
