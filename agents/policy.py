"""From a network's output to an action. The log-probabilities of its heads add."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

import losses
from agents.networks.network import Memory, Network, Params
from games.contract import Action, TimeStep
from games.cpu import barrier


class Decision(NamedTuple):
    """What an actor did and thought.

    Attributes:
        action: `{head: [B]}`.
        logits: `{head: [B, A]}`, the log-probabilities that the action was drawn from.
        value: `[B]`.
    """

    action: Action
    logits: dict[str, jax.Array]
    value: jax.Array


def decide(
    network: Network,
    params: Params,
    step: TimeStep,
    memory: Memory,
    key: jax.Array,
    epsilon: float | jax.Array | None = None,
) -> tuple[Decision, Memory]:
    """Draws a legal action for each of the B players in `step`."""
    steps = jax.tree.map(lambda x: x[None], step)
    keys = dict(zip(sorted(step.legal), jax.random.split(key, len(step.legal)), strict=True))
    if network.autoregressive:
        return _decide_in_turn(network, params, steps, memory, keys, greedy=epsilon is not None)
    output, memory = network.apply(params, steps, memory)
    output = jax.tree.map(lambda x: x[0], output)
    logits = behaviour(output.logits, step.legal, epsilon)
    action = jax.tree.map(_draw, keys, logits)
    return Decision(action, logits, output.value), memory


def _decide_in_turn(
    network: Network, params: Params, steps: TimeStep, memory: Memory, keys: Action, greedy: bool
) -> tuple[Decision, Memory]:
    """The network chooses, head after head, by the noise that it is given."""
    noise = {head: jax.random.gumbel(keys[head], x.shape) for head, x in steps.legal.items()}
    output: Any
    output, memory = network.apply(
        params, steps, memory, jax.tree.map(jnp.zeros_like, noise) if greedy else noise
    )
    decision = Decision(output.action, behaviour(output.logits, steps.legal, None), output.value)
    return jax.tree.map(lambda x: x[0], decision), memory


def _draw(key: jax.Array, logits: jax.Array) -> jax.Array:
    """`jax.random.categorical`. Fused with the maximum, the noise would not be vectorised."""
    noisy = logits + jax.random.gumbel(key, logits.shape, logits.dtype)
    return barrier(noisy).argmax(axis=-1)


def behaviour(
    scores: dict[str, jax.Array], legal: Action, epsilon: float | jax.Array | None
) -> dict[str, jax.Array]:
    """The log-probabilities with which an agent acts on its network's logits."""
    return {
        head: losses.log_softmax(
            x if epsilon is None else epsilon_greedy(x, legal[head], epsilon), legal=legal[head]
        )
        for head, x in scores.items()
    }


def epsilon_greedy(q: jax.Array, legal: jax.Array, epsilon: float | jax.Array) -> jax.Array:
    """Logits of playing the best legal action, or with chance ε any legal action."""
    best = jax.nn.one_hot(jnp.where(legal, q, -jnp.inf).argmax(axis=-1), q.shape[-1])
    uniform = legal / jnp.maximum(legal.sum(axis=-1, keepdims=True), 1)
    return jnp.log((1 - epsilon) * best + epsilon * uniform)


def log_probs(logits: dict[str, jax.Array], action: Action, legal: Action) -> dict[str, jax.Array]:
    """log π(a) of each head."""
    return {head: losses.log_prob(logits[head], action[head], legal=legal[head]) for head in logits}
