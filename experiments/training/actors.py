"""Actor threads, which play while the learner learns."""

import concurrent.futures
import contextlib
import functools
import traceback
from collections.abc import Callable, Iterator

import jax

from agents import acting
from agents.networks.network import Network, Params
from agents.seeds import Seeds
from agents.unroll import Unroll
from experiments.cluster import hosts
from experiments.cluster.devices import Devices, own_key, share
from experiments.errors import RunError
from games import GameError, JaxGame, Pool, open_pool
from games.conformance import check_shapes
from games.contract import Game


class Actors(contextlib.ExitStack):
    """Each actor steps its share of the games on a thread, with one inference for all of them.

    An asynchronous actor starts its next unroll as soon as it hands one over, so the learner
    always sees play that is exactly one iteration old. While one actor waits for its inference,
    another's emulators keep the cores busy. Each host has its share of the emulators, and its
    actors take its devices in turn. JAX games need one actor, whose arrays span all the devices.

    Attributes:
        states: Where each actor stood at the end of the last unroll that was handed over.
        repeats: The frames that a step multiplier added to that unroll.
    """

    def __init__(
        self,
        game: Game,
        network: Network,
        length: int,
        synchronous: bool,
        devices: Devices,
        each: Seeds,
    ) -> None:
        super().__init__()
        self._game, self._network, self._devices, self._each = game, network, devices, each
        self._length, self._synchronous = length, synchronous
        self._players: list[Callable[..., tuple[acting.ActorState, Unroll]]] = []
        self._pending: list[concurrent.futures.Future] = []
        self._pools: list[Pool] = []
        self.states: list[acting.ActorState] = []
        self.repeats = self._all_repeats = 0

    def start(self, num_envs: int, actors: int, key: jax.Array) -> None:
        """Starts fresh games."""
        with explained("A game failed to start"):
            if isinstance(self._game, JaxGame):
                self._add_games(self._game, num_envs, key)
            else:
                own = share(num_envs, "num_envs")
                keys = jax.random.split(own_key(key), min(actors, len(own)))
                for index, actor_key in enumerate(keys):
                    self._add_pool(len(own[index :: len(keys)]), actor_key)
        # Entered last, so that the threads end before their pools close.
        self._threads = self.enter_context(concurrent.futures.ThreadPoolExecutor(len(self.states)))

    def unroll(self, params: Params, epsilon: float | None) -> Unroll:
        """The next unroll of all the games."""
        pending = self._pending or self._launch(params, epsilon)
        with explained("An actor crashed"):
            results = [future.result() for future in pending]
        self.states = [state for state, _ in results]
        repeats = sum(getattr(pool, "repeats", 0) for pool in self._pools)
        [self.repeats], self._all_repeats = hosts.total(repeats - self._all_repeats), repeats
        self._pending = [] if self._synchronous else self._launch(params, epsilon)
        unrolls = [unroll for _, unroll in results]
        return self._devices.join(unrolls) if self._pools else unrolls[0]

    def _launch(self, params: Params, epsilon: float | None) -> list[concurrent.futures.Future]:
        devices, pending = self._devices, []
        for index, (play, state) in enumerate(zip(self._players, self.states, strict=True)):
            if self._pools:
                arguments = devices.local(params, index), state
            else:
                arguments = params, devices.split(state, self._each.axes)
            pending.append(self._threads.submit(play, *arguments, epsilon))
        if devices.mesh and not self._pools:  # all devices must get their work in the same order
            concurrent.futures.wait(pending)
        return pending

    def _add_games(self, game: JaxGame, count: int, key: jax.Array) -> None:
        network = self._network

        @jax.jit
        def start(key: jax.Array) -> acting.ActorState:
            return acting.start_jax(network, game, count, jax.random.split(key, 1)[0])

        play = jax.jit(functools.partial(acting.unroll_jax, network, game, self._length))
        self._players.append(self._each(play))
        self.states.append(self._each(start)(key))
        check_shapes(game.spec, self._each.unstack(self.states[0].step)[0], count)

    def _add_pool(self, count: int, key: jax.Array) -> None:
        game, network = self._game, self._network
        game_key, key = jax.random.split(key)
        self._pools.append(pool := open_pool(game, count, jax.random.key_data(game_key).tolist()))
        self.callback(pool.close)
        check_shapes(game.spec, step := pool.reset(), count)
        memory = network.initial_memory(count * game.spec.players)
        self._players.append(functools.partial(acting.unroll_pool, network, pool, self._length))
        self.states.append(acting.ActorState(step, memory, key))


@contextlib.contextmanager
def explained(what: str) -> Iterator[None]:
    """Turns an error in a game's code into a `RunError` that says where it arose."""
    try:
        yield
    except GameError:
        raise
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise RunError(
            f"{what}: {type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"
        ) from error
