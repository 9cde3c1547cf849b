"""Plays a batch of games for some steps.

A step has two pure halves, `choose` and `observe`, and the games move between them. `play` scans
them over JAX games, and `play_pool` calls them from Python with one read from the device a step.
"""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from agents.networks.network import Memory, Network, Params
from agents.networks.relay import has_choice
from agents.networks.seating import seated, take, where
from agents.networks.sharding import sharded
from agents.policy import Decision, decide
from agents.unroll import Unroll
from games.capabilities import HasRaces, StepsSeparately, TakesCast
from games.contract import Action, Array, Cast, TimeStep, init_batch, outcome_of, step_and_restart
from games.cpu import barrier


class Handover(NamedTuple):
    """After so many `choices` in an episode, each of K members gives way to its `finisher`."""

    finisher: Array
    choices: Array


class Seating(NamedTuple):
    """Who plays, when the parameters are those of K members, stacked.

    Attributes:
        members: `[K]`, their numbers. No network is run for a player who is not among them.
        upcoming: `[T, N, P]`, the players who take a game's seats if an episode starts in a step.
        cast: `[T, N, P]`, theirs, for a game with races.
        handover: If the players only open their episodes.
    """

    members: Array
    upcoming: Array
    cast: Cast | None = None
    handover: Handover | None = None

    def at(self, index: Any) -> "Seating":
        """Of one step, or of some games."""
        return self._replace(upcoming=self.upcoming[index], cast=take(self.cast, index))

    def acting(self, state: "ActorState") -> Array:
        """`[N, P]`: who chooses the next action in each seat."""
        if self.handover is None:
            return state.players
        place = place_of(state.players, self.members)
        is_late = (state.choices >= self.handover.choices) & (place < len(self.members))
        return jnp.where(is_late, jnp.take(self.handover.finisher, place), state.players)


class ActorState(NamedTuple):
    """Where an actor stands between two unrolls.

    Attributes:
        step: The latest step of N games, `[N, P]`.
        memory: `[N·P, ...]`, before it saw that step.
        key: For the actions, and for JAX games.
        game: The state of JAX games; None for a pool, which keeps its own.
        players: `[N, P]`, under a `Seating`. They stay until their episode ends.
        choices: `[N, P]`, under a `Handover`, how many each seat has made in its episode.
    """

    step: TimeStep
    memory: Memory
    key: jax.Array
    game: Any = None
    players: Array = None
    choices: Array = None

    def seated(self, players: Array, hands_over: bool) -> "ActorState":
        """At the start of episodes with these players."""
        return self._replace(players=players, choices=0 * players if hands_over else None)


class Record(NamedTuple):
    """What N games paid in the T steps of an unroll, for keeping score.

    Attributes:
        steps: `[T, N]`, without observations. They are `valid` where a game took a step of an
            episode, and elsewhere pay nothing and end nothing.
        first: `[T, N]`, where that was its episode's first step.
        players: `[T + 1, N, P]`, before each step and after the last, or None.
    """

    steps: TimeStep
    first: Array
    players: Array


type Played = tuple[ActorState, Unroll, Record]


@dataclasses.dataclass(frozen=True, eq=False)
class Actor:
    """Asks every seat at every step. Seat s of game n is the unroll's column P n + s.

    Attributes:
        length: The steps of each game in an unroll.
        mesh: Of the devices over which the games are split, if there are several.
    """

    network: Network
    game: Any
    length: int
    mesh: Mesh | None = None

    @property
    def rows(self) -> int:
        """The transitions in a column of the unroll."""
        return self.length

    def start(self, step: TimeStep, key: jax.Array) -> ActorState:
        """An actor at the first step of some games."""
        return ActorState(step, self.network.initial_memory(step.reward.size), key)

    @functools.partial(jax.jit, static_argnums=(0, 1))
    def start_jax(self, count: int, key: jax.Array) -> ActorState:
        """An actor at the start of `count` JAX games."""
        game_key, key = jax.random.split(key)
        game, step = init_batch(self.game, game_key, count)
        return self.start(step, key)._replace(game=game)

    @functools.partial(jax.jit, static_argnums=0)
    def play(
        self, params: Params, state: ActorState, epsilon: Any = None, seating: Seating | None = None
    ) -> Played:
        """An unroll of JAX games."""

        def step(before: ActorState, time: Array) -> tuple[ActorState, Any]:
            now = seating and seating.at(time)
            state, row, action, moving = self.choose(params, before, epsilon, now)
            if now and now.cast and isinstance(self.game, HasRaces):
                state = state._replace(game=jax.vmap(self.game.recast)(state.game, now.cast))
            key, subkey = jax.random.split(state.key)
            moved = step_and_restart(self.game, state.game, is_over(state.step), action, subkey)
            game, shown, outcome = moved
            if moving is not None:
                game = where(moving, game, state.game)
            state = self.observe(state._replace(key=key, game=game), shown, moving, now)
            return state, (row, (outcome, moving, before.step.valid, before.players))

        if seating:
            state = self._seat_first_players(state, seating.at(0))
        final, history = jax.lax.scan(step, state, jnp.arange(self.length))
        return self.finish(params, state, final, seating, *history)

    def play_pool(
        self,
        pool: Any,
        params: Params,
        state: ActorState,
        epsilon: Any = None,
        seating: Seating | None = None,
    ) -> Played:
        """An unroll of a pool. One that cannot step its games separately restarts a step later."""
        first, history, everywhere = state, [], np.ones(len(state.step.valid), bool)
        takes_cast, steps_apart = isinstance(pool, TakesCast), isinstance(pool, StepsSeparately)
        for time in range(self.length):
            before, now = state, seating and seating.at(time)
            state, row, action, moving = self.choose(params, before, epsilon, now)
            if now and now.cast and takes_cast:
                pool.recast(now.cast)
            action, moving = jax.device_get((action, moving))
            step = outcome = pool.step(action) if moving is None else pool.step_only(action, moving)
            ended = step.terminated & (everywhere if moving is None else moving)
            if steps_apart and ended.any():
                new = pool.step_only(action, ended)
                new = new._replace(reward=step.reward, terminated=step.terminated)
                step = jax.tree.map(functools.partial(_where_on_host, ended), new, step)
            state = self.observe(state, step, moving, now)
            history.append((row, (outcome_of(outcome), moving, before.step.valid, before.players)))
        final, *played = self.finish(params, first, state, seating, *jax.tree.map(_stack, *history))
        return final._replace(step=state.step), *played  # which may still be on the host

    def choose(
        self, params: Params, state: ActorState, epsilon: Any, seating: Seating | None
    ) -> tuple[ActorState, Any, Action, Array | None]:
        """The state, what to keep of this step, the action, and the games to move if not all."""
        action, decision, memory, key = self._act(params, state, epsilon, seating)
        row = state.step, decision, seating and seating.acting(state)
        return state._replace(memory=memory, key=key), row, action, None

    def observe(
        self, state: ActorState, step: TimeStep, moving: Array | None, seating: Seating | None
    ) -> ActorState:
        """The state once the games have moved."""
        players = seating and where(step.valid, state.players, seating.upcoming)
        if seating and seating.handover:
            before, state = state, count_choices(state, True, step.valid)
            is_new = (state.choices > before.choices) & (state.choices == seating.handover.choices)
            blank = self.network.initial_memory(is_new.size)
            state = state._replace(memory=where(is_new.ravel(), blank, state.memory))
        return state._replace(step=step, players=players)

    @functools.partial(jax.jit, static_argnums=0)
    def finish(
        self,
        params: Params,
        first: ActorState,
        final: ActorState,
        seating: Seating | None,
        rows: Any,
        events: Any,
    ) -> Played:
        """Makes the unroll and the record from all that was kept of the steps."""
        outcome, moving, going_on, players = events
        moved = outcome.valid if moving is None else outcome.valid & moving
        ends = {name: getattr(outcome, name) & moved for name in ("terminated", "truncated")}
        reward = jnp.where(moved[..., None], outcome.reward, 0)
        players = seating and jnp.concatenate([players, final.players[None]])
        info = jax.tree.map(lambda x: jnp.where(moved[..., None, None], x, 0), outcome.info)
        steps = outcome._replace(reward=reward, valid=moved, info=info, **ends)
        final, unroll = self._unroll(params, first, final, seating, rows)
        return final, unroll, Record(steps, moved & ~going_on, players)

    def _unroll(
        self, params: Params, first: ActorState, final: ActorState, seating: Any, rows: Any
    ) -> tuple[ActorState, Unroll]:
        """Appends the final step and its value, from which returns bootstrap."""
        steps, decisions, players = rows
        bootstrap = self._act(params, final, None, seating)[1].value
        steps = jax.tree.map(_append, steps, final.step)
        return final, Unroll(
            steps=jax.vmap(lambda step: by_player(step, self.network.sees_opponent))(steps),
            action=decisions.action,
            logits=decisions.logits,
            value=jnp.concatenate([decisions.value, bootstrap[None]]),
            memory=jax.tree.map(lambda x: x[None], first.memory),
            replayed=jnp.zeros((1, len(bootstrap)), bool),
            player=seating and players.reshape(self.length, -1),
            opponent=seating and jnp.roll(players, -1, axis=2).reshape(self.length, -1),
        )

    @functools.partial(jax.jit, static_argnums=0)
    def _act(
        self, params: Params, state: ActorState, epsilon: Any, seating: Seating | None
    ) -> tuple[Action, Decision, Memory, jax.Array]:
        key, subkey = jax.random.split(state.key)
        step = by_player(state.step, self.network.sees_opponent)
        players = seating and seating.acting(state).ravel()
        decision, memory = self._decide(
            params, seating, players, step, state.memory, subkey, epsilon
        )
        seats = state.step.reward.shape
        action = {head: a.reshape(*seats, *a.shape[1:]) for head, a in decision.action.items()}
        return self.game.spec.clipped(action), decision, memory, key

    def _decide(
        self,
        params: Params,
        seating: Seating | None,
        players: Array,
        step: TimeStep,
        memory: Memory,
        key: jax.Array,
        epsilon: Any = None,
    ) -> tuple[Decision, Memory]:
        """For B rows, each of which is played by one of the `[B]` players."""
        if seating is None:
            return decide(self.network, params, step, memory, key, epsilon)
        network = sharded(seated(self.network, skips=False), self.mesh)
        member = place_of(players, seating.members)
        decision, (_, memory) = decide(network, params, step, (member, memory), key, epsilon)
        return decision, memory

    def _seat_first_players(self, state: ActorState, seating: Seating) -> ActorState:
        """Games that nobody has sat at, whose players are −1, start again if they have races."""
        new, step = state.players[:, 0] < 0, state.step
        state = state._replace(players=where(new, seating.upcoming, state.players))
        if not (seating.cast and isinstance(self.game, HasRaces)):
            return state
        return state._replace(
            step=step._replace(truncated=step.truncated | new, valid=step.valid | new)
        )


def count_choices(state: ActorState, moved: Array, goes_on: Array) -> ActorState:
    """Once the `[N]` games that `moved` have played the state's step."""
    made = state.choices + (has_choice(state.step).T & moved).T
    return state._replace(choices=made * goes_on[:, None])


def is_over(step: TimeStep) -> Array:
    """Whether a step ends an episode, and does not show the next one yet."""
    return step.last & step.valid


def place_of(players: Array, members: Array) -> jax.Array:
    """Where each player is among `[K]` members, or K if it is not."""
    found = (players[..., None] == members) & (members >= 0)
    return jnp.where(found.any(axis=-1), found.argmax(axis=-1), len(members))


def by_player(step: TimeStep, with_opponent: bool = False) -> TimeStep:
    """Turns N games of P players into N·P players, each with their own view, or with both."""
    if with_opponent:
        theirs = jax.tree.map(_swap_seats, step.observation)
        step = step._replace(observation=(step.observation, theirs))
    players = step.reward.shape[1]
    flags = {
        name: getattr(step, name)[:, None].repeat(players, axis=1)
        for name in ("terminated", "truncated", "valid")
    }
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), step._replace(info=None, **flags))


def _where_on_host(games: np.ndarray, new: np.ndarray, old: np.ndarray) -> np.ndarray:
    return np.where(games, new.T, old.T).T


def _stack(*rows: Array) -> Array:
    """What is on the device stays there."""
    return _stack_on_device(rows) if isinstance(rows[-1], jax.Array) else np.stack(rows)


_stack_on_device = jax.jit(jnp.stack)


def _append(xs: jax.Array, x: jax.Array) -> jax.Array:
    """Adds a row. A CPU copies it with vector instructions only while the rows are flat."""
    rows = jnp.concatenate([xs.reshape(len(xs), x.size), x.reshape(1, x.size)])
    return barrier(rows).reshape(len(rows), *x.shape)


def _swap_seats(x: jax.Array) -> jax.Array:
    """Of `[N, 2, ...]`, and flat for the same reason."""
    flat = x.reshape(*x.shape[:2], math.prod(x.shape[2:]))
    return barrier(flat[:, ::-1]).reshape(x.shape)
