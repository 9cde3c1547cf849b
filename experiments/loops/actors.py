"""Actor threads, which play while the learner learns."""

import concurrent.futures
import contextlib
import functools
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import jax

from agents import acting
from agents.network import Network, Params
from agents.unroll import Unroll, join
from experiments.errors import RunError
from games import GameError, JaxGame, Pool, open_pool
from games.conformance import check_shapes
from games.contract import Game, init_batch


class Actors(contextlib.ExitStack):
    """Each actor steps its share of the games on a thread, with one inference for all of them.

    An asynchronous actor starts its next unroll as soon as it hands one over, so the learner
    always sees play that is exactly one iteration old. While one actor waits for its inference,
    another's emulators keep the cores busy. JAX games need only one actor.

    Attributes:
        states: Where each actor stood at the end of the last unroll that was handed over.
        repeats: The frames that a step multiplier added to that unroll.
    """

    def __init__(self, game: Game, network: Network, length: int, synchronous: bool) -> None:
        super().__init__()
        self._game, self._network = game, network
        self._length, self._synchronous = length, synchronous
        self._players: list[Callable[..., tuple[acting.ActorState, Unroll]]] = []
        self._pending: list[concurrent.futures.Future] = []
        self._pools: list[Pool] = []
        self.states: list[acting.ActorState] = []
        self.repeats = self._all_repeats = 0

    def start(self, num_envs: int, actors: int, key: jax.Array) -> None:
        """Starts fresh games."""
        actors = 1 if isinstance(self._game, JaxGame) else min(actors, num_envs)
        with explained("A game failed to start"):
            for index, actor_key in enumerate(jax.random.split(key, actors)):
                self._add(len(range(index, num_envs, actors)), actor_key)
        # Entered last, so that the threads end before their pools close.
        self._threads = self.enter_context(concurrent.futures.ThreadPoolExecutor(actors))

    def unroll(self, params: Params, epsilon: float | None) -> Unroll:
        """The next unroll of all the games."""
        pending = self._pending or self._launch(params, epsilon)
        with explained("An actor crashed"):
            results = [future.result() for future in pending]
        self.states = [state for state, _ in results]
        repeats = sum(getattr(pool, "repeats", 0) for pool in self._pools)
        self.repeats, self._all_repeats = repeats - self._all_repeats, repeats
        self._pending = [] if self._synchronous else self._launch(params, epsilon)
        return join([unroll for _, unroll in results])

    def _launch(self, params: Params, epsilon: float | None) -> list[concurrent.futures.Future]:
        return [
            self._threads.submit(play, params, state, epsilon)
            for play, state in zip(self._players, self.states, strict=True)
        ]

    def _add(self, count: int, key: jax.Array) -> None:
        game, network, length = self._game, self._network, self._length
        game_key, key = jax.random.split(key)
        play: Any
        if isinstance(game, JaxGame):
            game_state, step = jax.jit(functools.partial(init_batch, game, count=count))(game_key)
            play = jax.jit(functools.partial(acting.unroll_jax, network, game, length))
        else:
            pool = open_pool(game, count, jax.random.key_data(game_key).tolist())
            self.callback(pool.close)
            self._pools.append(pool)
            game_state, step = None, pool.reset()
            play = functools.partial(acting.unroll_pool, network, pool, length)
        check_shapes(game.spec, step, count)
        memory = network.initial_memory(count * game.spec.players)
        self._players.append(play)
        self.states.append(acting.ActorState(step, memory, key, game_state))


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
