"""Plays games in which one player moves at a time, and asks only that player.

The seats get their turn in order, in all games at once, so that one set of parameters serves a
whole batch. A game in which it is another seat's move lets that turn pass.

A player's column of the unroll holds only its own moves, and the last step of each episode. The
reward of a move is all that the player is paid until its next one. So every objective sees an
ordinary decision process. A column with fewer moves than rows is cut short, as by a time limit.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from agents.acting import ActorState, Record, by_player
from agents.networks.network import Network, Params
from agents.policy import Decision, decide
from agents.search import Opinion, Search, of_seat
from agents.unroll import Unroll
from games.capabilities import mover_of
from games.contract import Action, TimeStep, init_batch, step_batch


class Row(NamedTuple):
    """What some players saw and decided, and whether it belongs in their columns."""

    step: TimeStep
    decision: Decision
    kept: jax.Array


class Waiting(NamedTuple):
    """What the players of N games wait for. It takes the place of an actor's memory.

    Attributes:
        row: `[N·P]`, each player's latest. It is the first row of the next unroll.
        has_moved: `[N, P]`, in the episode that the player is in.
        earned: `[N, P]`, the rewards since that move.
    """

    row: Row
    has_moved: jax.Array
    earned: jax.Array


def is_memoryless(network: Network) -> bool:
    """A network with a memory has to watch the other players' moves too."""
    return not jax.tree.leaves(jax.eval_shape(lambda: network.initial_memory(1)))


@dataclasses.dataclass(frozen=True, eq=False)
class TurnTaking:
    """Acts for a network that has no memory.

    Attributes:
        length: The turns of an unroll. They are rounded up to whole rounds of the seats.
        by_seat: Whether the parameters are `[G, P, ...]`, for a network that seats one player in
            each of G pairings.
        search: If given, it chooses the moves, and its policy and value are recorded.
    """

    network: Network
    game: Any
    length: int
    by_seat: bool = False
    search: Search | None = None

    def start_jax(self, count: int, key: jax.Array) -> ActorState:
        """An actor at the start of `count` JAX games."""
        game_key, key = jax.random.split(key)
        state, step = init_batch(self.game, game_key, count)
        return self.start(step, key)._replace(game=state)

    def start(self, step: TimeStep, key: jax.Array) -> ActorState:
        """An actor at the first step of some games."""
        seen = by_player(step, self.network.sees_opponent)
        action = dict.fromkeys(seen.legal, jnp.zeros(seen.valid.shape, jnp.int32))
        logits = {head: jnp.zeros(legal.shape) for head, legal in seen.legal.items()}
        row = Row(seen, Decision(action, logits, seen.reward), ~seen.valid)
        return ActorState(step, Waiting(row, jnp.zeros(step.reward.shape, bool), step.reward), key)

    def unroll_jax(
        self, params: Params, state: ActorState, epsilon: float | None = None
    ) -> tuple[ActorState, Unroll, Record]:
        """Plays JAX games."""

        def turn(state: ActorState, seat: jax.Array) -> tuple[ActorState, Any]:
            state, row, action, moving = self._act(params, state, seat, epsilon)
            key, subkey = jax.random.split(state.key)
            stepped = step_batch(self.game, state.game, state.step.last, action, subkey)
            game, step = _where(moving, stepped, (state.game, state.step))
            state = ActorState(step, state.memory, key, game)
            return state, (row, _record(step, moving))

        final, history = jax.lax.scan(turn, state, jnp.asarray(self._seats))
        return self._finish(state, final, *history)

    def unroll_pool(
        self, pool: Any, params: Params, state: ActorState, epsilon: float | None = None
    ) -> tuple[ActorState, Unroll, Record]:
        """Plays a pool that has `step_only`."""
        first, history = state, []
        for seat in self._seats:
            state, row, action, moving = self._act(params, state, seat, epsilon)
            stepped = pool.step_only(*jax.device_get((action, moving)))
            state = state._replace(step=_where(moving, stepped, state.step))
            history.append((row, _record(state.step, moving)))
        return self._finish(first, state, *jax.tree.map(lambda *xs: np.stack(xs), *history))

    @property
    def rounds(self) -> int:
        """The transitions in a column of the unroll."""
        return -(-self.length // self.game.spec.players)

    @property
    def _seats(self) -> np.ndarray:
        return np.tile(np.arange(self.game.spec.players, dtype=np.int32), self.rounds)

    @functools.partial(jax.jit, static_argnums=0)
    def _act(
        self, params: Params, state: ActorState, seat: jax.Array, epsilon: float | None
    ) -> tuple[ActorState, Row, Action, jax.Array]:
        """One seat's turn: its row, everyone's action, and the games that are to take it."""
        step, waiting = state.step, state.memory
        key, subkey = jax.random.split(state.key)
        own = jnp.arange(self.game.spec.players) == seat
        has_moved = waiting.has_moved[:, seat]
        earned = waiting.earned + jnp.where(waiting.has_moved, step.reward, 0)
        moves = (mover_of(self.game, step) == seat) & ~step.last
        view = self._view(step, jnp.full(moves.shape, seat))
        view = view._replace(reward=earned[:, seat], valid=has_moved)
        if self.by_seat:
            params = jax.tree.map(lambda x: x[:, seat, None], params)
        decision, _ = decide(self.network, params, view, self._no_memory, subkey, epsilon)
        if self.search:
            decision = _where(moves, self._searched(params, state, decision, subkey), decision)

        row = Row(view, decision, moves | (step.last & has_moved))
        renewed = row.kept[:, None] & own
        waiting = waiting._replace(
            has_moved=jnp.where(renewed, moves[:, None], waiting.has_moved),
            earned=jnp.where(renewed, 0, earned),
        )
        action = {
            head: jnp.where(own, choice[:, None], step.legal[head].argmax(axis=-1))
            for head, choice in decision.action.items()
        }
        # A game restarts once all who have moved in it have seen its end.
        moving = moves | (step.last & ~waiting.has_moved.any(axis=1))
        step = step._replace(reward=jnp.zeros_like(step.reward))
        return ActorState(step, waiting, key, state.game), row, action, moving

    @property
    def _no_memory(self) -> Any:
        return self.network.initial_memory(1)

    def _view(self, step: TimeStep, seat: jax.Array) -> TimeStep:
        """The step of one player in each of N games."""
        seen, reward, legal, potential = of_seat(
            (step.observation, step.reward, step.legal, step.potential), seat
        )
        if self.network.sees_opponent:
            seen = seen, of_seat(step.observation, 1 - seat)
        return step._replace(observation=seen, reward=reward, legal=legal, potential=potential)

    def _searched(
        self, params: Params, state: ActorState, plain: Decision, key: jax.Array
    ) -> Decision:
        def evaluate(step: TimeStep, _: Any) -> Opinion:
            view = self._view(step, mover_of(self.game, step))
            return Opinion.of(decide(self.network, params, view, self._no_memory, key)[0])

        assert self.search
        return self.search(self.game, evaluate, state.game, state.step, Opinion.of(plain), key)

    @functools.partial(jax.jit, static_argnums=0)
    def _finish(
        self, first: ActorState, final: ActorState, rows: Row, record: Record
    ) -> tuple[ActorState, Unroll, Record]:
        """Moves the rows that are kept, of `[turns, N]`, to the top of their players' columns."""

        def in_columns(before: jax.Array, x: jax.Array) -> jax.Array:
            rounds = x.reshape(self.rounds, -1, *x.shape[1:]).swapaxes(1, 2)
            return jnp.concatenate([before[None], rounds.reshape(self.rounds, *before.shape)])

        rows = jax.tree.map(in_columns, first.memory.row, rows)
        places, columns = jnp.arange(self.rounds + 1)[:, None], jnp.arange(rows.kept.shape[1])
        latest = rows.kept.sum(axis=0) - 1
        order = (rows.kept.cumsum(axis=0)[:, None] <= jnp.minimum(places, latest)).sum(axis=0)
        steps, decisions, _ = rows = jax.tree.map(lambda x: x[order, columns], rows)
        cut = (places == latest) & (latest < self.rounds) & ~steps.terminated
        unroll = Unroll(
            steps=steps._replace(
                valid=steps.valid & (places <= latest), truncated=steps.truncated | cut
            ),
            action=jax.tree.map(lambda x: x[:-1], decisions.action),
            logits=jax.tree.map(lambda x: x[:-1], decisions.logits),
            value=decisions.value,
            memory=self._no_memory,
            replayed=jnp.zeros((1, len(columns)), bool),
        )
        waiting = final.memory._replace(row=jax.tree.map(lambda x: x[-1], rows))
        before = _record(first.step, first.step.valid)
        record = jax.tree.map(lambda x, xs: jnp.concatenate([x[None], xs]), before, record)
        return final._replace(memory=waiting), unroll, record


def forget(state: ActorState, games: Any) -> ActorState:
    """The actor without the moves whose rewards it awaits in these `[N]` games."""
    has_moved = state.memory.has_moved & ~games[:, None]
    earned = state.memory.earned * has_moved
    return state._replace(memory=state.memory._replace(has_moved=has_moved, earned=earned))


@jax.jit
def _record(step: TimeStep, moving: jax.Array) -> Record:
    """A game that has stood still does not end a second time."""
    ends = {name: getattr(step, name) & moving for name in ("terminated", "truncated")}
    steps = by_player(step._replace(observation=None, legal={}, **ends))
    return Record(steps, steps.valid & moving.repeat(step.reward.shape[1]))


@jax.jit
def _where[T](games: jax.Array, new: T, old: T) -> T:
    return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(games, a, b), new, old)
