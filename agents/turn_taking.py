"""Plays games in which one player moves at a time, and asks only that player.

A game has a column of the unroll for each seat, which holds only that player's moves. The reward
of a move is all that the player is paid until its next one, so every objective sees an ordinary
decision process. At a time limit, each player is also shown the last observation.

A game whose mover's column is full waits for the next unroll, and its other columns are cut
short. That is rare where one player has all the seats, because the emptiest column then opens
each episode.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from agents.acting import Actor, ActorState, Seating, by_player, count_choices, is_over
from agents.networks.network import Network, Params
from agents.networks.seating import take_flat, where
from agents.policy import Decision
from agents.search import Opinion, Search, of_seat
from agents.unroll import Unroll
from games.capabilities import mover_of
from games.contract import Action, Array, TimeStep


class Row(NamedTuple):
    """What some players saw and decided, and the numbers of each and of its opponent."""

    step: TimeStep
    decision: Decision
    player: Array
    opponent: Array


class Columns(NamedTuple):
    """Where the P columns of N games stand. It takes the place of an actor's memory.

    Attributes:
        row: `[N·P]`, each one's last in the unroll before, which is its first in this one.
        filled: `[N, P]`, the rows that have followed it.
        has_moved: `[N, P]`, whether its latest row is a move in the episode that is in play.
        has_ended: `[N, P]`, whether it is a move in one that has terminated.
        earned: `[N, P]`, the rewards since that move.
        shift: `[N]`, the column of the first seat. Those of the others follow in a circle.
    """

    row: Row
    filled: jax.Array
    has_moved: jax.Array
    has_ended: jax.Array
    earned: jax.Array
    shift: jax.Array


def is_memoryless(network: Network) -> bool:
    """A network with a memory has to watch the other players' moves too."""
    return not jax.tree.leaves(jax.eval_shape(lambda: network.initial_memory(1)))


@dataclasses.dataclass(frozen=True, eq=False)
class TurnTaking(Actor):
    """Acts for a network that has no memory.

    Attributes:
        search: If given, it chooses the moves, and its policy and value are recorded.
    """

    search: Search | None = None

    @property
    def rows(self) -> int:
        return -(-self.length // self.game.spec.players)

    def start(self, step: TimeStep, key: jax.Array) -> ActorState:
        seen, shape = by_player(step, self.network.sees_opponent), step.reward.shape
        nobody, no = jnp.full(seen.valid.shape, -1, jnp.int32), jnp.zeros(shape, bool)
        logits = {head: jnp.zeros(legal.shape) for head, legal in seen.legal.items()}
        row = Row(
            seen, Decision(dict.fromkeys(logits, 0 * nobody), logits, seen.reward), *[nobody] * 2
        )
        filled = jnp.zeros(shape, jnp.int32)
        return ActorState(step, Columns(row, filled, no, no, step.reward, filled[:, 0]), key)

    @functools.partial(jax.jit, static_argnums=0)
    def choose(
        self, params: Params, state: ActorState, epsilon: Any, seating: Seating | None
    ) -> tuple[ActorState, Any, Action, Array]:
        step, columns, seats = state.step, state.memory, self.game.spec.players
        over, (key, subkey) = is_over(step), jax.random.split(state.key)
        movers = (mover_of(self.game, step) + columns.shift) % seats
        column = jnp.where(over, columns.has_moved.argmax(axis=1), movers)
        seat = (column - columns.shift) % seats
        filled, has_moved, has_ended, earned = of_seat(columns[1:5], column)
        asked = (filled < self.rows) & (has_moved | ~over)

        view = self._view(step, seat)._replace(
            reward=earned, valid=has_moved, terminated=has_ended | (over & step.terminated)
        )
        players = seating.acting(state) if seating else jnp.zeros_like(columns.filled)
        player, opponent = (of_seat(players, (seat + i) % seats) for i in (0, 1))
        decide = functools.partial(self._decide, params, seating, jnp.where(asked, player, -1))
        decision, _ = decide(view, self._no_memory, subkey, epsilon)
        if self.search:
            decision = where(over, decision, self._searched(decide, state, decision, subkey))

        renewed = asked[:, None] & (jnp.arange(seats) == column[:, None])
        columns = columns._replace(
            filled=columns.filled + renewed,
            has_moved=jnp.where(renewed, ~over[:, None], columns.has_moved),
            has_ended=columns.has_ended & ~renewed,
            earned=jnp.where(renewed, 0, columns.earned),
        )
        own = jnp.arange(seats) == seat[:, None]
        action = {
            head: jnp.where(own, choice[:, None], step.legal[head].argmax(axis=-1))
            for head, choice in decision.action.items()
        }
        # A game restarts once all who have moved in it have seen its end.
        moving = jnp.where(over, ~columns.has_moved.any(axis=1), asked)
        row = Row(view, decision, player, opponent), renewed
        return state._replace(memory=columns, key=key), row, action, moving

    @functools.partial(jax.jit, static_argnums=0)
    def observe(
        self, state: ActorState, step: TimeStep, moving: Array, seating: Seating | None
    ) -> ActorState:
        columns, seats = state.memory, self.game.spec.players
        paid = columns.has_moved & moving[:, None]
        reward = of_seat(step.reward, (jnp.arange(seats) - columns.shift[:, None]) % seats)
        new = moving & ~step.valid
        if seating and seating.handover:
            state = count_choices(state, moving, ~new)
        players: Array = seating and where(new, seating.upcoming, state.players)
        alone = (players == players[:, :1]).all(axis=1) if seating else True
        shift = alone * (columns.filled.argmin(axis=1) - mover_of(self.game, step)) % seats
        columns = columns._replace(
            has_moved=columns.has_moved & ~new[:, None],
            has_ended=columns.has_ended | (paid & new[:, None]),
            earned=columns.earned + jnp.where(paid, reward, 0),
            shift=jnp.where(new, shift, columns.shift),
        )
        return state._replace(step=where(moving, step, state.step), memory=columns, players=players)

    def _unroll(
        self, params: Params, first: ActorState, final: ActorState, seating: Any, rows: Any
    ) -> tuple[ActorState, Unroll]:
        """Moves the rows, of `[T, N]`, to the top of their columns. The latest fills any rest."""
        (rows, renewed), (_, games, seats) = rows, rows[1].shape
        places, columns = jnp.arange(self.rows + 1)[:, None], jnp.arange(games * seats)
        filled, latest = (
            renewed.reshape(self.length, -1).cumsum(axis=0),
            final.memory.filled.ravel(),
        )
        turn = (filled[:, None] < jnp.minimum(places, latest)).sum(axis=0)
        source = jnp.where(places * latest > 0, (seats + turn) * games + columns // seats, columns)
        rows = jax.tree.map(
            lambda before, x: jnp.concatenate([before, jax.lax.collapse(x, 0, 2)]),
            first.memory.row,
            rows,
        )
        steps, decisions, player, opponent = rows = take_flat(rows, source)
        real, cut = places <= latest, (places == latest) & (latest < self.rows)
        unroll = Unroll(
            steps=steps._replace(
                valid=steps.valid & real,
                terminated=steps.terminated & real,
                truncated=(steps.truncated | cut) & steps.valid & ~steps.terminated,
            ),
            action=jax.tree.map(lambda x: x[:-1], decisions.action),
            logits=jax.tree.map(lambda x: x[:-1], decisions.logits),
            value=decisions.value,
            memory=self._no_memory,
            replayed=jnp.zeros((1, len(columns)), bool),
            player=seating and player[:-1],
            opponent=seating and opponent[:-1],
        )
        row, filled = jax.tree.map(lambda x: x[-1], rows), jnp.zeros_like(final.memory.filled)
        return final._replace(memory=final.memory._replace(row=row, filled=filled)), unroll

    @property
    def _no_memory(self) -> Any:
        return self.network.initial_memory(1)

    def _view(self, step: TimeStep, seat: jax.Array) -> TimeStep:
        """The step of one player in each of N games."""
        seen = view_of(step, seat)
        if self.network.sees_opponent:
            return seen._replace(observation=(seen.observation, view_of(step, 1 - seat)[0]))
        return seen

    def _searched(
        self, decide: Any, state: ActorState, plain: Decision, key: jax.Array
    ) -> Decision:
        def evaluate(step: TimeStep, _: Any) -> Opinion:
            view = self._view(step, mover_of(self.game, step))
            return Opinion.of(decide(view, self._no_memory, key)[0])

        assert self.search
        return self.search(self.game, evaluate, state.game, state.step, Opinion.of(plain), key)


def view_of(step: TimeStep, seat: Array) -> TimeStep:
    """Of a step of N games, what the player in each game's own seat is shown."""
    own = {name: getattr(step, name) for name in ("observation", "reward", "legal", "potential")}
    return step._replace(**of_seat(own, seat), info=None)
