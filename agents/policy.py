"""From a network's output to an action. Log-probabilities add over heads and agents."""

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
        logits: `{head: [B, A]}`, the log-probabilities that the action was drawn from, or for a
            continuous head, a `losses.Normal`.
        value: `[B]`.
    """

    action: Action
    logits: dict[str, Any]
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


def _draw(key: jax.Array, logits: Any) -> jax.Array:
    """`jax.random.categorical`. Fused with the maximum, the noise would not be vectorised."""
    if isinstance(logits, losses.Normal):
        return logits.distribution.sample(seed=key)
    noisy = logits + jax.random.gumbel(key, logits.shape, logits.dtype)
    return barrier(noisy).argmax(axis=-1)


def behaviour(
    scores: dict[str, Any], legal: Action, epsilon: float | jax.Array | None
) -> dict[str, Any]:
    """The policy with which an agent acts. With an ε, a continuous head plays its mean."""

    def of_head(x: Any, legal: jax.Array) -> Any:
        if isinstance(x, losses.Normal):
            return x if epsilon is None else losses.Normal(x.loc, jnp.full_like(x.loc, -jnp.inf))
        x = x if epsilon is None else epsilon_greedy(x, legal, epsilon)
        return losses.log_softmax(x, legal=legal)

    return {head: of_head(x, legal[head]) for head, x in scores.items()}


def epsilon_greedy(q: jax.Array, legal: jax.Array, epsilon: float | jax.Array) -> jax.Array:
    """Logits of playing the best legal action, or with chance ε any legal action."""
    best = jax.nn.one_hot(jnp.where(legal, q, -jnp.inf).argmax(axis=-1), q.shape[-1])
    uniform = legal / jnp.maximum(legal.sum(axis=-1, keepdims=True), 1)
    return jnp.log((1 - epsilon) * best + epsilon * uniform)


def log_probs(logits: dict[str, Any], action: Action, legal: Action) -> dict[str, jax.Array]:
    """`{head: [T, B]}`: log π(a) of each head, summed over the agents of a team."""
    return {head: x.sum(axis=2) for head, x in log_probs_by_agent(logits, action, legal).items()}


def log_probs_by_agent(logits: dict[str, Any], action: Action, legal: Action) -> Action:
    """`{head: [T, B, n]}`. Without teams, n is 1."""
    found = {h: losses.log_prob(logits[h], action[h], legal=legal[h]) for h in logits}
    return {head: x.reshape(*x.shape[:2], -1) for head, x in found.items()}
