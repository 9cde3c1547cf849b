"""The exact NashConv of agents, in a game small enough to list."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from agents import Agent, Network
from agents.acting import by_player
from agents.networks.network import Params
from agents.policy import behaviour, log_probs
from games import GameError, registry, tree
from games.capabilities import HasOpenings
from games.contract import Game


class NashConv:
    """Lists a game with `openings` once, and then measures any number of agents on it."""

    def __init__(self, game: Game) -> None:
        if not isinstance(game, HasOpenings):
            raise GameError(
                f"An exact NashConv needs `openings`, which {registry.name_of(game)} lacks."
            )
        self.tree = tree.grow(game)

    def __call__(self, agent: Agent) -> float:
        """What both seats would gain by best responses. The agent may be a population."""
        by_seat = [
            sum(share * self.weights(agent, params)[seat] for params, share in agent.members(seat))
            for seat in (0, 1)
        ]
        return self.tree.nash_conv(np.stack(by_seat))

    def weights(self, agent: Agent, params: Params) -> np.ndarray:
        """`[2, H]`: the realisation weights of the agent's network with these parameters."""
        logs = _log_weights(agent.network, params, agent.epsilon, *self.tree[:3])
        return np.exp(np.asarray(logs, float))


@functools.partial(jax.jit, static_argnums=0)
def _log_weights(
    network: Network, params: Params, epsilon: float | None, steps: Any, action: Any, played: Any
) -> jax.Array:
    steps = jax.vmap(lambda step: by_player(step, network.sees_opponent))(steps)
    output, _ = network.apply(params, steps, network.initial_memory(action[0].size))
    logits = behaviour(output.logits, steps.legal, epsilon)
    each = log_probs(logits, {"action": action.reshape(len(action), -1)}, steps.legal)["action"]
    return jnp.where(played[..., None], each.reshape(action.shape), 0).sum(axis=0).T
