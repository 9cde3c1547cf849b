"""A trained network that can be asked for a move."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, Protocol, Self, runtime_checkable

import chex
import jax
import jax.numpy as jnp
import numpy as np

from agents.networks import normalisation
from agents.networks.alphastar.sizes import SIZES
from agents.networks.architecture import OWN_NETWORK, Architecture
from agents.networks.network import Memory, Network, Params, make_network
from agents.policy import Decision, decide
from games.contract import Action, Spec, TimeStep
from losses import Normal


@runtime_checkable
class Player(Protocol):
    """Whatever can take a seat in a match. An `Agent` is one."""

    def initial_memory(self, batch: int, key: jax.Array) -> Memory:
        """A pytree of `[B, ...]`, for B episodes that are about to start."""

    def act(
        self, observation: Any, memory: Memory, key: jax.Array, legal: Any = None, seat: int = 0
    ) -> tuple[Action, Memory]:
        """An action `{head: [B]}` for each of B observations, and the next memory."""


STATIC = {"static": True}
"""The metadata of a field that is no leaf of its pytree."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True)
class Agent:
    """A trained network and the way it acts.

    It is a pytree whose leaves are its parameters, so it can be stacked and passed through `jit`.

    Attributes:
        spec: Of the game that it plays.
        architecture: With `spec`, the arguments of `make_network`.
        params: A nested dict of arrays.
        epsilon: None samples from the policy. A number is ε-greedy on action values.
        second_seat: If each seat has parameters of its own, the second seat's.
        race: In a game with races, the place of the one that it plays; −1 is any.
        own_network: The network, if `make_network` did not build it.
    """

    spec: Spec = dataclasses.field(metadata=STATIC)
    architecture: Architecture = dataclasses.field(metadata=STATIC)
    params: Params
    epsilon: float | None = dataclasses.field(default=None, metadata=STATIC)
    second_seat: Params | None = None
    race: int = dataclasses.field(default=-1, metadata=STATIC)
    own_network: Network | None = dataclasses.field(default=None, repr=False, metadata=STATIC)

    @classmethod
    def of(cls, spec: Spec, network: Network, params: Params, **fields: Any) -> Self:
        """The agent of any network."""
        own = network if network.architecture == OWN_NETWORK else None
        return cls(
            spec=spec, architecture=network.architecture, params=params, own_network=own, **fields
        )

    @functools.cached_property
    def network(self) -> Network:
        return self.own_network or make_network(self.spec, self.architecture)

    @property
    def is_per_seat(self) -> bool:
        return self.second_seat is not None

    def params_in(self, seat: int) -> Params:
        """The parameters that play in a seat."""
        return self.second_seat if self.second_seat is not None and seat else self.params

    def members(self, seat: int) -> list[tuple[Params, float]]:
        """The parameters that may play an episode in a seat, each with its chance."""
        return [(self.params_in(seat), 1.0)]

    def split(self, seat: int) -> list[tuple["Agent", float]]:
        """The same as agents of one network each."""
        parts = self.spec, self.network
        return [(Agent.of(*parts, x, epsilon=self.epsilon), w) for x, w in self.members(seat)]

    def initial_memory(self, batch: int, key: jax.Array | None = None) -> Memory:
        """The memory with which each of a batch of episodes starts."""
        return self.network.initial_memory(batch)

    def act(
        self,
        observation: Any,
        memory: Memory,
        key: jax.Array,
        legal: Any = None,
        seat: int = 0,
        greedy: bool = False,
    ) -> tuple[Action, Memory]:
        """An action `{head: [B]}` for one player's `[B, ...]` observations, and the next memory.

        `legal` is `{head: [B, A]}` booleans, or for one head the array; by default all are legal.
        With `greedy` it takes its likeliest action, and does not sample. A team has `[B, n]` for
        its n agents, and a continuous head has a last axis of floats within its bounds.
        """
        network, params = self._in_seat(seat)
        step, epsilon = self._step(observation, legal), 0.0 if greedy else self.epsilon
        decision, memory = decide_on(network, params, *step, memory, key, epsilon)
        return self.spec.clipped(decision.action), memory

    def policy(
        self, observation: Any, memory: Memory, legal: Any = None, seat: int = 0
    ) -> tuple[dict[str, Any], Memory]:
        """The chances `{head: [B, A]}` that `act` draws from, and the next memory.

        A head that depends on earlier heads is given their likeliest choices. A continuous head has
        a dict with the `mean` and the standard `deviation` of each number.
        """
        decision, memory = self.assess(observation, memory, legal, seat)
        return {head: _chances(x) for head, x in decision.logits.items()}, memory

    def assess(
        self, observation: Any, memory: Memory, legal: Any = None, seat: int = 0
    ) -> tuple[Decision, Memory]:
        """The logarithm of `policy` as `.logits`, the `[B]` `.value`, and the next memory."""
        network, params = self._in_seat(seat)
        step, epsilon = self._step(observation, legal), self.epsilon
        epsilon = 0.0 if network.autoregressive else epsilon
        return decide_on(network, params, *step, memory, jax.random.key(0), epsilon)

    def _in_seat(self, seat: int) -> tuple[Network, Params]:
        if self.second_seat is None or isinstance(seat, int):
            return self.network, self.params_in(seat)
        choose = functools.partial(jnp.where, seat == 0)
        return self.network, jax.tree.map(choose, self.params, self.second_seat)

    def _step(self, observation: Any, legal: Any) -> tuple[Any, Action]:
        """The inputs as the spec has them, or a `ValueError` that says what it expects."""
        spec, anything = self.spec, self.spec.all_legal()
        if legal is not None and not isinstance(legal, Mapping):
            legal = {next(iter(spec.actions)): legal}
        try:
            seen = jax.tree.map(
                lambda like, x: _array(x, like.dtype), spec.observation, observation
            )
            batch = len(jax.tree.leaves(seen)[0])
            masks = {head: _array(mask, bool) for head, mask in (legal or {}).items()}
            shapes = [(batch, *like.shape) for like in jax.tree.leaves(spec.observation)]
            shapes += [(batch, *anything[head].shape) for head in masks]
            chex.assert_shape([*jax.tree.leaves(seen), *masks.values()], shapes)
        except (AssertionError, KeyError, TypeError, ValueError) as error:
            shapes = jax.tree.map(lambda like: str(list(like.shape)), spec.observation)
            raise ValueError(
                f"This agent takes a batch of observations of shape {shapes}, and legal actions "
                f"for the heads {dict(spec.actions)}. {error}"
            ) from None
        rest = {head: x.shape for head, x in anything.items() if head not in masks}
        return seen, masks | {head: jnp.ones((batch, *shape), bool) for head, shape in rest.items()}


def _chances(logits: Any) -> Any:
    if isinstance(logits, Normal):
        return {"mean": logits.loc, "deviation": jnp.exp(logits.log_scale)}
    return jnp.exp(logits)


def _array(x: Any, dtype: Any) -> Any:
    """NumPy's arrays stay NumPy's, which a compiled call takes in far faster than `jnp` does."""
    return np.asarray(x, dtype) if isinstance(x, np.ndarray) else jnp.asarray(x, dtype)


def warm_start(agent: Agent, network: Network, key: jax.Array, seat: int = 0) -> Params:
    """An agent's parameters for a network. A critic that the agent lacks starts anew."""
    params, old, new = agent.params_in(seat), agent.architecture, network.architecture
    # AlphaStar's values are part of its network, whether or not they see the opponent.
    if old.critic == "shared" != new.critic and new.built_in not in SIZES:
        fresh = network.init(key) | {"actor": normalisation.without_statistics(params)}
        return normalisation.with_statistics(fresh, params)
    return params


@functools.partial(jax.jit, static_argnums=0)
def decide_on(
    network: Network,
    params: Params,
    observation: Any,
    legal: Action,
    memory: Memory,
    key: jax.Array,
    epsilon: float | None,
) -> tuple[Decision, Memory]:
    """One compiled call on a batch of observations, which are not checked."""
    zeros = jnp.zeros(len(next(iter(legal.values()))))
    # Only a value looks at the opponent, so any observation may stand in for that one.
    seen = (observation, observation) if network.sees_opponent else observation
    step = TimeStep(seen, zeros, zeros > 0, zeros > 0, legal, zeros == 0, zeros)
    return decide(network, params, step, memory, key, epsilon)
