"""Plays a batch of games for some steps, with one network in every seat.

`unroll_jax` is pure, so the whole loop can be compiled. `unroll_pool` runs the same loop from
Python, with one batched inference per step.
"""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from agents.networks.network import Memory, Network, Params
from agents.policy import Decision, decide
from agents.unroll import Unroll
from games.contract import Action, JaxGame, Pool, TimeStep, init_batch, step_batch


class ActorState(NamedTuple):
    """Where an actor stands between two unrolls.

    Attributes:
        step: The latest step of N games, `[N, P]`.
        memory: `[N·P, ...]`, before it saw that step.
        key: For the actions, and for JAX games.
        game: The state of JAX games; None for a pool, which keeps its own.
    """

    step: TimeStep
    memory: Memory
    key: jax.Array
    game: Any = None


class Record(NamedTuple):
    """What the games paid during an unroll, for keeping score. Its first row is the one before.

    Attributes:
        steps: `[T + 1, N·P]`, without observations or legal actions.
        moved: `[T + 1, N·P]`, where a game took a step of an episode.
    """

    steps: TimeStep
    moved: Any

    @classmethod
    def of(cls, unroll: Unroll) -> "Record":
        """Of an unroll in which every player has a row at every step."""
        return cls(unroll.steps._replace(observation=None, legal={}), unroll.steps.valid)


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
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), step._replace(**flags))


@functools.partial(jax.jit, static_argnames="network")
def act(
    network: Network, params: Params, state: ActorState, epsilon: float | None
) -> tuple[Action, Decision, Memory, jax.Array]:
    """The `[N, P]` action for `state.step`, the decision behind it, and the next memory and key."""
    key, subkey = jax.random.split(state.key)
    step = by_player(state.step, network.sees_opponent)
    decision, memory = decide(network, params, step, state.memory, subkey, epsilon)
    action = {head: a.reshape(state.step.reward.shape) for head, a in decision.action.items()}
    return action, decision, memory, key


def start_jax(network: Network, game: JaxGame, count: int, key: jax.Array) -> ActorState:
    """An actor at the start of `count` JAX games."""
    game_key, key = jax.random.split(key)
    game_state, step = init_batch(game, game_key, count)
    return ActorState(step, network.initial_memory(count * game.spec.players), key, game_state)


def unroll_jax(
    network: Network,
    game: JaxGame,
    length: int,
    params: Params,
    state: ActorState,
    epsilon: float | None = None,
) -> tuple[ActorState, Unroll]:
    """Plays `length` steps of JAX games."""

    def play(state: ActorState, _: None) -> tuple[ActorState, tuple[TimeStep, Decision]]:
        action, decision, memory, key = act(network, params, state, epsilon)
        key, subkey = jax.random.split(key)
        game_state, step = step_batch(game, state.game, state.step.last, action, subkey)
        return ActorState(step, memory, key, game_state), (state.step, decision)

    final, (steps, decisions) = jax.lax.scan(play, state, length=length)
    return final, _finish(network, params, steps, decisions, state.memory, final)


def unroll_pool(
    network: Network,
    pool: Pool,
    length: int,
    params: Params,
    state: ActorState,
    epsilon: float | None = None,
) -> tuple[ActorState, Unroll]:
    """Plays `length` steps of a pool."""
    first_memory, history = state.memory, []
    for _ in range(length):
        action, decision, memory, key = act(network, params, state, epsilon)
        history.append((state.step, decision))
        state = ActorState(pool.step({h: np.asarray(a) for h, a in action.items()}), memory, key)
    steps, decisions = jax.tree.map(lambda *leaves: np.stack(leaves), *history)
    return state, _finish(network, params, steps, decisions, first_memory, state)


@functools.partial(jax.jit, static_argnames="network")
def _finish(
    network: Network,
    params: Params,
    steps: TimeStep,
    decisions: Decision,
    first_memory: Memory,
    final: ActorState,
) -> Unroll:
    """Appends the final step and its value, from which returns bootstrap."""
    bootstrap = act(network, params, final, None)[1].value
    steps = jax.tree.map(_append, steps, final.step)
    return Unroll(
        steps=jax.vmap(lambda step: by_player(step, network.sees_opponent))(steps),
        action=decisions.action,
        logits=decisions.logits,
        value=jnp.concatenate([decisions.value, bootstrap[None]]),
        memory=jax.tree.map(lambda x: x[None], first_memory),
        replayed=jnp.zeros((1, len(bootstrap)), bool),
    )


def _append(xs: jax.Array, x: jax.Array) -> jax.Array:
    """Adds a row. A CPU copies it with vector instructions only while the rows are flat."""
    rows = jnp.concatenate([xs.reshape(len(xs), x.size), x.reshape(1, x.size)])
    return jax.lax.optimization_barrier(rows).reshape(len(rows), *x.shape)


def _swap_seats(x: jax.Array) -> jax.Array:
    """Of `[N, 2, ...]`, and flat for the same reason."""
    flat = x.reshape(*x.shape[:2], math.prod(x.shape[2:]))
    return jax.lax.optimization_barrier(flat[:, ::-1]).reshape(x.shape)
