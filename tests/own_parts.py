"""Parts as a researcher would write them. Scripts reach them as `tests.own_parts:NAME`."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

import agents
import league


class Tanh(nn.Module):
    size: int = 4

    @nn.compact
    def __call__(self, observation):
        parts = [part.reshape(len(part), -1) for part in jax.tree.leaves(observation)]
        return nn.tanh(nn.Dense(self.size)(jnp.hstack(parts)))


def flat_torso():
    return nn.Sequential([nn.Dense(3), jnp.ravel])


@dataclasses.dataclass(frozen=True)
class Anchored(agents.StatefulObjective):
    """PPO, with the value pulled towards that of a running mean of the parameters."""

    weight: float = 0.1

    def init(self, network, params, players):
        return {"mean": params, "updates": jnp.int32(0)}

    def reference(self, network, state, batch, columns):
        return (agents.forward(network, state["mean"], batch)[0].value, state["updates"]), state

    def __call__(self, output, unroll, reference):
        loss, metrics = agents.PPO()(output, unroll, None)
        gap = jnp.square(output.value - reference[0]).mean()
        return loss + self.weight * gap, metrics | {"gap": gap, "seen": 1.0 * reference[1]}

    def update(self, state, params, updates):
        mean = optax.incremental_update(params, state["mean"], 0.1)
        return {"mean": mean, "updates": state["updates"] + 1}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Oldest(league.SelfPlay):
    """Always plays the first frozen player."""

    def plan(self, state):
        opponents = np.zeros_like(state.opponents)
        opponents[:, state.frozen.argmax()] = 1
        return state._replace(opponents=opponents)


def newest_solver():
    return lambda payoff: tuple(np.eye(size)[-1] for size in payoff.shape)


def broken_solver():
    return lambda payoff: (payoff, payoff)


def always(choice):
    return lambda observation, legal, key: np.full(len(legal["action"]), choice)


class Counting:
    """A player with a memory: it plays 0, 1, 2 in each episode."""

    def initial_memory(self, batch, key):
        return np.zeros(batch, int)

    def act(self, observation, memory, key, legal=None, seat=0):
        return {"action": memory}, memory + 1


def first_legal():
    return lambda observation, legal, key: {head: x.argmax(axis=1) for head, x in legal.items()}
