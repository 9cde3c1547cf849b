"""One batch of games, split over tables that each seat two players."""

import concurrent.futures
import contextlib
import functools
from collections.abc import Sequence

import jax
import numpy as np

from agents import acting, seating
from agents.acting import ActorState
from agents.network import Network, Params
from agents.unroll import Unroll
from experiments.loops.actors import explained
from games import JaxGame, Pool, TimeStep, open_pool
from games.conformance import check_shapes
from games.contract import Action, Cast, Game, init_batch


class Arena(contextlib.ExitStack):
    """Plays unrolls. Whoever sits down, it compiles once.

    Table g has the games from g·M to (g + 1)·M, and seat s of game n is the unroll's column 2n + s.
    """

    def __init__(self, game: Game, network: Network, tables: int, games: int, length: int) -> None:
        super().__init__()
        self.tables, self.games, self.length = tables, games, length
        self._game, self._network = game, seating.seated(network, tables)
        self._pools: dict[str, _Tables] = {}
        if isinstance(game, JaxGame):
            self._init = jax.jit(functools.partial(init_batch, game, count=games))
            self._unroll = jax.jit(
                functools.partial(acting.unroll_jax, self._network, game, length)
            )

    def open(self, floor: str, key: jax.Array) -> ActorState:
        """Starts a batch of games. Those on different floors do not disturb each other."""
        game_key, key = jax.random.split(key)
        with explained("A game failed to start"):
            if isinstance(self._game, JaxGame):
                game_state, step = self._init(game_key)
            else:
                if floor not in self._pools:
                    self._pools[floor] = self._open_tables(jax.random.key_data(game_key).tolist())
                game_state, step = None, self._pools[floor].reset()
        check_shapes(self._game.spec, step, self.games)
        return ActorState(step, self._network.initial_memory(2 * self.games), key, game_state)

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
        params = seating.stack(players)
        with explained("A game crashed"):
            if isinstance(self._game, JaxGame):
                if cast and hasattr(self._game, "recast"):
                    each = cast.at(np.arange(self.tables).repeat(self.games // self.tables))
                    state = state._replace(game=jax.vmap(self._game.recast)(state.game, each))
                cut = np.asarray(state.step.truncated) | restart.repeat(self.games // self.tables)
                step = state.step._replace(truncated=jax.device_put(cut))
                return self._unroll(params, state._replace(step=step))
            pool = self._pools[floor]
            pool.restart = restart
            return acting.unroll_pool(self._network, pool, self.length, params, state)

    def _open_tables(self, seed: list[int]) -> "_Tables":
        pools = []
        for table in range(self.tables):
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
