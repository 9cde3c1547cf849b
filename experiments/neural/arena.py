"""One batch of games, split over tables that each seat two players."""

import concurrent.futures
import contextlib
import functools
import math
from collections.abc import Sequence

import jax
import numpy as np

from agents import acting
from agents.acting import ActorState
from agents.networks import seating
from agents.networks.network import Network, Params
from agents.unroll import Unroll
from experiments.cluster import hosts
from experiments.cluster.devices import Devices, own_key, share
from experiments.training.actors import explained
from games import JaxGame, Pool, TimeStep, open_pool
from games.conformance import check_shapes
from games.contract import Action, Cast, Game


class Arena(contextlib.ExitStack):
    """Plays unrolls. Whoever sits down, it compiles once.

    Table g has the games from g·M to (g + 1)·M, and seat s of game n is the unroll's column 2n + s.
    JAX games span all the devices. Of emulators, each host runs its share of the tables.
    """

    def __init__(
        self, game: Game, network: Network, tables: int, games: int, length: int, devices: Devices
    ) -> None:
        super().__init__()
        self.tables, self.games, self.length = tables, games, length
        self._game, self._devices = game, devices
        self._pools: dict[str, _Tables] = {}
        self._copies = 1
        if isinstance(game, JaxGame):
            # A table that spans devices is seated once on each, so that play needs no exchange.
            self._copies = math.lcm(tables, devices.count) // tables
            seated = seating.seated(network, tables * self._copies)
            self._start = jax.jit(functools.partial(acting.start_jax, seated, game, games))
            self._unroll = jax.jit(functools.partial(acting.unroll_jax, seated, game, length))
        else:
            self._own = share(tables, "tables")
            self._network = seating.seated(network, len(self._own))

    def open(self, floor: str, key: jax.Array) -> ActorState:
        """Starts a batch of games. Those on different floors do not disturb each other."""
        with explained("A game failed to start"):
            if isinstance(self._game, JaxGame):
                state, games = self._start(key), self.games
            else:
                game_key, key = jax.random.split(own_key(key))
                if floor not in self._pools:
                    self._pools[floor] = self._open_tables(jax.random.key_data(game_key).tolist())
                games = len(self._own) * self.games // self.tables
                memory = self._network.initial_memory(2 * games)
                state = ActorState(self._pools[floor].reset(), memory, key)
        check_shapes(self._game.spec, state.step, games)
        return state

    def play(
        self,
        floor: str,
        state: ActorState,
        players: Sequence[Sequence[Params]],
        restart: np.ndarray,
        cast: Cast | None = None,
    ) -> tuple[ActorState, Unroll]:
        """The next unroll. The `[G]` tables to `restart` drop their games and begin new ones.

        In a game with races, new episodes follow the `[G, 2]` cast.
        """
        devices, per_table = self._devices, self.games // self.tables
        params = seating.stack(
            [pair for pair in devices.replicate(players) for _ in range(self._copies)]
        )
        if isinstance(self._game, JaxGame):
            cut = np.asarray(hosts.gather(state.step.truncated)) | restart.repeat(per_table)
            state = state._replace(step=state.step._replace(truncated=jax.device_put(cut)))
            with explained("A game crashed"):
                if cast and hasattr(self._game, "recast"):
                    each = cast.at(np.arange(self.tables).repeat(per_table))
                    state = state._replace(game=jax.vmap(self._game.recast)(state.game, each))
                return self._unroll(*devices.split((params, state), 0))
        pool, own = self._pools[floor], slice(self._own.start, self._own.stop)
        pool.restart, params = restart[own], jax.tree.map(lambda x: x[own], devices.local(params))
        with explained("A game crashed"):
            state, unroll = acting.unroll_pool(self._network, pool, self.length, params, state)
        return state, devices.join([unroll])

    def _open_tables(self, seed: list[int]) -> "_Tables":
        pools = []
        for table in self._own:
            pools.append(open_pool(self._game, self.games // self.tables, [*seed, table]))
            self.callback(pools[-1].close)
        return _Tables(pools, self.enter_context(concurrent.futures.ThreadPoolExecutor(4)))


class _Tables:
    """A pool for each table, stepped side by side as one pool."""

    def __init__(self, pools: Sequence[Pool], threads: concurrent.futures.Executor) -> None:
        self._pools, self._threads = pools, threads
        self.restart = np.zeros(len(pools), bool)

    def reset(self) -> TimeStep:
        return _joined([pool.reset() for pool in self._pools])

    def step(self, action: Action) -> TimeStep:
        restart, self.restart = self.restart, np.zeros_like(self.restart)
        by_table = {head: a.reshape(len(restart), -1, 2) for head, a in action.items()}

        def step(table: int, pool: Pool) -> TimeStep:
            own = {head: a[table] for head, a in by_table.items()}
            return pool.reset() if restart[table] else pool.step(own)

        return _joined(list(self._threads.map(step, range(len(restart)), self._pools)))

    def render(self) -> np.ndarray | None:
        return self._pools[0].render()

    def close(self) -> None:
        """The arena closes the pools."""


def _joined(steps: Sequence[TimeStep]) -> TimeStep:
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *steps)
