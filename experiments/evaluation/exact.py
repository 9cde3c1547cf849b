"""The exact NashConv of networks, in a game small enough to list."""

from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np

from agents import Agent, make_network
from agents.acting import by_player
from agents.networks.network import Params
from agents.policy import behaviour, log_probs
from games import tree
from games.contract import Game


class Judge:
    """For agents that share the network and the ε of `like`. Recurrent ones are fine."""

    def __init__(self, game: Game, like: Agent) -> None:
        self.tree = found = tree.grow(game)
        network = make_network(like.spec, like.architecture)
        steps = jax.vmap(lambda step: by_player(step, network.sees_opponent))(found.steps)
        action = {"action": found.action.reshape(len(found.action), -1)}

        def log_weights(params: Params) -> jax.Array:
            output, _ = network.apply(params, steps, network.initial_memory(2 * len(found.chance)))
            logits = behaviour(output.logits, steps.legal, like.epsilon)
            each = log_probs(logits, action, steps.legal)["action"].reshape(found.action.shape)
            return jnp.where(found.played[..., None], each, 0).sum(axis=0).T

        self._log_weights = jax.jit(log_weights)

    def weights(self, params: Params) -> np.ndarray:
        """`[2, H]`, of one network in both seats."""
        return np.exp(np.asarray(self._log_weights(params), float))

    def nash_conv(self, members: Iterable[tuple[Params, np.ndarray]]) -> float:
        """Of a population, from each member's parameters and its share of each of the two seats."""
        mixed = sum(
            np.asarray(shares)[:, None] * self.weights(params) for params, shares in members
        )
        return self.tree.nash_conv(np.asarray(mixed))

    def nash_conv_of(self, agent: Agent) -> float:
        return self.nash_conv((agent.params_in(seat), np.eye(2)[seat]) for seat in (0, 1))
