"""A mixture of networks that plays as one agent."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from agents.agent import Agent
from agents.networks.network import Memory, Network, Output, Params
from games.contract import Action, TimeStep


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True)
class Population(Agent):
    """An agent that draws one of its members for each episode, in `initial_memory`.

    `act` and `policy` are then that member's. Each call runs all K members.

    Attributes:
        params: The members' parameters, stacked on a first axis of K.
        weights: `[2, K]`, each member's chance of playing in each seat.
    """

    weights: np.ndarray

    @property
    def is_per_seat(self) -> bool:
        return not np.array_equal(*self.weights)

    @classmethod
    def of_league(
        cls, like: Agent, params_of: Callable[[int], Params], mixture: np.ndarray, side: np.ndarray
    ) -> "Population":
        """From each of N players' side and share of it. With one side, all play both seats."""
        players = np.flatnonzero(mixture > 1e-9)
        weights = mixture[players] * ((side[players] == np.arange(2)[:, None]) | (not side.any()))
        members = [params_of(player) for player in players.tolist()]
        params = jax.device_put(jax.tree.map(lambda *leaves: np.stack(leaves), *members))
        weights /= weights.sum(axis=1, keepdims=True)
        return cls.of(like.spec, like.network, params, weights=weights, race=like.race)

    def members(self, seat: int) -> list[tuple[Params, float]]:
        return [
            (jax.tree.map(lambda x, k=k: np.asarray(x)[k], self.params), self.weights[seat, k])
            for k in np.flatnonzero(self.weights[seat])
        ]

    def initial_memory(self, batch: int, key: jax.Array | None = None) -> Memory:
        if key is None:
            raise ValueError("A population needs a key, with which it draws its members.")
        # The seat is not known yet, so what is drawn is a quantile of any seat's weights.
        return jax.random.uniform(key, (batch,)), self.network.initial_memory(batch)

    def _in_seat(self, seat: int) -> tuple[Network, Params]:
        return _mixed(self.network), (self.params, jnp.asarray(self.weights)[seat])


@functools.lru_cache(16)
def _mixed(network: Network) -> Network:
    def apply(params: Any, steps: TimeStep, memory: Memory, *lead: Action) -> tuple[Output, Memory]:
        (members, weights), (quantile, memory) = params, memory
        bounds = weights.cumsum()
        drawn = (bounds[:-1] <= bounds[-1] * quantile[:, None]).sum(axis=1)
        output, memory = jax.vmap(lambda own: network.apply(own, steps, memory, *lead))(members)
        players = jnp.arange(len(drawn))
        output = jax.tree.map(lambda x: x[drawn, :, players].swapaxes(0, 1), output)
        return output, (quantile, jax.tree.map(lambda x: x[drawn, players], memory))

    return dataclasses.replace(network, apply=apply)
