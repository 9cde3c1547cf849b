"""Steps a second of a match between two agents on MiniStar. Only steps of an episode count."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

import games
from agents import Agent, Architecture, make_network
from experiments import evaluation, runs
from experiments.benchmarks.timing import Timer, per_second

_GAME = "ministar_terran"


def timers(episodes: int, seed: int) -> tuple[Timer, Timer]:
    """Of `evaluation.play`, and of one `while_loop` that plays all the episodes side by side."""
    game: Any = games.make(_GAME)
    network = make_network(game.spec, Architecture(torso="team"))
    sides = runs.load_agent(_GAME), Agent.of(game.spec, network, network.init(jax.random.key(seed)))

    @jax.jit
    def by_hand(sides: tuple[Agent, Agent], key: jax.Array) -> tuple[jax.Array, jax.Array]:
        def play(now: Any) -> Any:
            state, step, over, score, steps, key = now
            key, step_key, *keys = jax.random.split(key, 4)
            actions = []
            for seat, (agent, own_key) in enumerate(zip(sides, keys, strict=True)):
                seen, legal = jax.tree.map(
                    lambda x, s=seat: x[:, s], (step.observation, step.legal)
                )
                actions.append(agent.act(seen, (), own_key, legal)[0])
            action = jax.tree.map(lambda *each: jnp.stack(each, axis=1), *actions)
            state, step = jax.vmap(game.step)(state, action, jax.random.split(step_key, episodes))
            score += ~over * step.reward[:, 0]
            return state, step, over | step.last, score, steps + (~over).sum(), key

        state, step = jax.vmap(game.init)(jax.random.split(key, episodes))
        first = state, step, step.last, jnp.zeros(episodes), jnp.int32(0), key
        return jax.lax.while_loop(lambda now: ~now[2].all(), play, first)[3:5]

    def ours() -> int:
        return evaluation.play(game, *sides, episodes=episodes, seed=seed)["steps"]

    def peer() -> jax.Array:
        return by_hand(sides, jax.random.key(seed))[1]

    ours(), peer()  # compiles them
    return functools.partial(per_second, ours), functools.partial(per_second, peer)
