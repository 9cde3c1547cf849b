"""Steps per second of MiniStar and JaxMARL's SMAX, both 5 against 5, and of minicraft.

Each plays random legal actions in one compiled loop, with its observations, masks and resets.
"""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

import games
from experiments.benchmarks.timing import Timer, compiled
from games.contract import init_batch, step_batch
from games.cpu import barrier

GAMES = 256
type _Step = Callable[[Any, jax.Array, jax.Array], Any]


def ours(name: str, steps: int, seed: int) -> Timer:
    """A timer for one of our JAX games, ready to run."""
    game = games.make(name)
    assert isinstance(game, games.JaxGame)

    def step(carry: Any, action_key: jax.Array, key: jax.Array) -> Any:
        state, seen = carry
        return step_batch(game, state, seen.last, _random(seen.legal, action_key), key)

    return _timer(functools.partial(init_batch, game, count=GAMES), step, steps, seed)


def smax(steps: int, seed: int) -> Timer:
    """A timer for `smacv2_5_units`, with both teams under control."""
    with contextlib.redirect_stdout(sys.stderr):  # importing it prints
        from jaxmarl.environments.smax import SMAX, map_name_to_scenario

    env = SMAX(scenario=map_name_to_scenario("smacv2_5_units"))

    def step(carry: Any, action_key: jax.Array, key: jax.Array) -> Any:
        _, state, *_ = carry
        action = _random(jax.vmap(env.get_avail_actions)(state), action_key)
        return jax.vmap(env.step)(jax.random.split(key, GAMES), state, action)[:2]

    return _timer(lambda key: jax.vmap(env.reset)(jax.random.split(key, GAMES)), step, steps, seed)


def _random(legal: dict[str, jax.Array], key: jax.Array) -> dict[str, jax.Array]:
    """One draw ranks the actions of every head, so that choosing costs both sides little."""
    axes, most = max(x.ndim for x in legal.values()), max(x.shape[-1] for x in legal.values())
    luck = jax.random.uniform(key, (GAMES, *[1] * (axes - 2), most), minval=1e-6)
    luck = barrier(luck)
    ranked = {head: mask * luck[..., : mask.shape[-1]] for head, mask in legal.items()}
    return {head: each.argmax(axis=-1).astype(jnp.int32) for head, each in ranked.items()}


def _timer(init: Callable, step: _Step, steps: int, seed: int) -> Timer:
    @jax.jit
    def play(carry: Any, keys: jax.Array) -> Any:
        # The barrier keeps every step's observations from being optimised away.
        def one(carry: Any, pair: jax.Array) -> tuple[Any, None]:
            return barrier(step(carry, *pair)), None

        return jax.lax.scan(one, carry, keys)[0]

    first = jax.jit(init)(jax.random.key(seed))
    keys = jax.random.split(jax.random.key(1), (steps, 2))
    return compiled(lambda: play(first, keys), GAMES * steps)
