"""Real unrolls of small networks."""

import functools

import jax
import numpy as np

import agents
import games
from agents.acting import Actor


def drawn(network, scale, seed=0):
    """Normal parameters, for which nothing is compiled."""
    shapes, rng = jax.eval_shape(network.init, jax.random.key(0)), np.random.default_rng(seed)
    draws = jax.tree.map(lambda x: np.float32(rng.normal(0, scale, x.shape)), shapes)
    return jax.device_put(draws)


@functools.cache
def setup(name, lstm=0, count=4, length=8):
    """A network, its parameters, and two consecutive unrolls."""
    game = games.make(name)
    network = agents.make_network(game.spec, agents.Architecture(width=16, lstm=lstm))
    key = jax.random.key(0)
    # Fresh heads are nearly zero, which would hide mistakes.
    params = jax.tree.map(lambda x: x + 0.3 * jax.random.normal(key, x.shape), network.init(key))
    actor = Actor(network, game, length)
    if isinstance(game, games.JaxGame):
        play, state = actor.play, actor.start_jax(count, key)
    else:
        pool = games.open_pool(game, count, 0)
        play, state = functools.partial(actor.play_pool, pool), actor.start(pool.reset(), key)
    state, first, _ = play(params, state)
    return network, params, first, play(params, state)[1]
