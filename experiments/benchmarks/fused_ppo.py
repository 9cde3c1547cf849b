"""The peer of the row `fused`: PPO on a game of pgx as one jitted function, in PureJaxRL's manner.

It shares no code with the library. Only the player to move is evaluated, and a game that ends
restarts within the same step.
"""

import functools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from games.outside import extras

GAMES, MOVES, EPOCHS, MINIBATCHES, WIDTH = 1024, 16, 3, 4, 128
_DISCOUNT, _LAMBDA, _CLIP = 0.99, 0.95, 0.2
_OPTIMISER = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(1e-3))


class Runner(NamedTuple):
    params: Any
    optimiser: optax.OptState
    games: Any
    key: jax.Array


class _Move(NamedTuple):
    board: jax.Array
    legal: jax.Array
    action: jax.Array
    log_prob: jax.Array
    value: jax.Array


class ActorCritic(nn.Module):
    """Gives log-probabilities and values."""

    @nn.compact
    def __call__(self, board: jax.Array, legal: jax.Array) -> tuple[jax.Array, jax.Array]:
        x = jnp.float32(board.reshape(len(board), -1))
        for _ in range(2):
            x = nn.relu(nn.Dense(WIDTH)(x))
        logits = jnp.where(legal, nn.Dense(legal.shape[-1])(x), -1e9)
        return nn.log_softmax(logits), nn.Dense(1)(x)[:, 0]


def timer(name: str, iterations: int, seed: int) -> Callable[[], float]:
    """Moves a second, after compilation."""
    env = extras.load("pgx", "pgx").make(name)
    runner = start(env, jax.random.key(seed))
    run = train.lower(env, iterations, runner).compile()

    def moves_per_second() -> float:
        began = time.perf_counter()
        jax.block_until_ready(run(runner))
        return iterations * GAMES * MOVES / (time.perf_counter() - began)

    return moves_per_second


@functools.partial(jax.jit, static_argnums=0)
def start(env: Any, key: jax.Array) -> Runner:
    key, games_key, params_key = jax.random.split(key, 3)
    games = jax.vmap(env.init)(jax.random.split(games_key, GAMES))
    params = ActorCritic().init(params_key, games.observation, games.legal_action_mask)
    return Runner(params, _OPTIMISER.init(params), games, key)


@functools.partial(jax.jit, static_argnums=(0, 1))
def train(env: Any, iterations: int, runner: Runner) -> Runner:
    def iteration(runner: Runner, _: Any) -> tuple[Runner, Any]:
        runner, (moves, *paid) = jax.lax.scan(functools.partial(_play, env), runner, length=MOVES)
        games, sign = runner.games, -1 if env.num_players == 2 else 1
        _, bootstrap = _apply(runner.params, games.observation, games.legal_action_mask)

        def back(later: Any, step: Any) -> Any:
            (target, next_value), (value, reward, ended) = later, step
            mixed = _LAMBDA * target + (1 - _LAMBDA) * next_value
            target = reward + sign * _DISCOUNT * ~ended * mixed
            return (target, value), target

        _, targets = jax.lax.scan(back, (bootstrap,) * 2, (moves.value, *paid), reverse=True)
        batch = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), (moves, targets))
        return jax.lax.scan(functools.partial(_epoch, batch), runner, length=EPOCHS)

    return jax.lax.scan(iteration, runner, length=iterations)[0]


_apply: Callable[..., Any] = ActorCritic().apply


def _play(env: Any, runner: Runner, _: None) -> tuple[Runner, Any]:
    games, (key, action_key, step_key) = runner.games, jax.random.split(runner.key, 3)
    log_p, value = _apply(runner.params, games.observation, games.legal_action_mask)
    action, keys = jax.random.categorical(action_key, log_p), jax.random.split(step_key, GAMES)
    after = jax.vmap(env.step)(games, action, keys)
    ended, each = after.terminated | after.truncated, jnp.arange(GAMES)
    following = jax.tree.map(
        lambda new, old: jax.vmap(jnp.where)(ended, new, old), jax.vmap(env.init)(keys), after
    )
    move = _Move(games.observation, games.legal_action_mask, action, log_p[each, action], value)
    reward = after.rewards[each, games.current_player]
    return runner._replace(games=following, key=key), (move, reward, ended)


def _epoch(batch: Any, runner: Runner, _: None) -> tuple[Runner, None]:
    def update(runner: Runner, minibatch: Any) -> tuple[Runner, None]:
        grads = jax.grad(_loss)(runner.params, *minibatch)
        updates, optimiser = _OPTIMISER.update(grads, runner.optimiser)
        params = optax.apply_updates(runner.params, updates)
        return runner._replace(params=params, optimiser=optimiser), None

    key, order_key = jax.random.split(runner.key)
    order = jax.random.permutation(order_key, GAMES * MOVES).reshape(MINIBATCHES, -1)
    return jax.lax.scan(update, runner._replace(key=key), jax.tree.map(lambda x: x[order], batch))


def _loss(params: Any, moves: _Move, targets: jax.Array) -> jax.Array:
    log_p, value = _apply(params, moves.board, moves.legal)
    advantages = targets - moves.value
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    ratio = jnp.exp(jnp.take_along_axis(log_p, moves.action[:, None], 1)[:, 0] - moves.log_prob)
    gain = jnp.minimum(ratio * advantages, ratio.clip(1 - _CLIP, 1 + _CLIP) * advantages)
    entropy = -(jnp.exp(log_p) * log_p).sum(axis=-1)
    return (0.25 * (value - targets) ** 2 - gain - 0.01 * entropy).mean()
