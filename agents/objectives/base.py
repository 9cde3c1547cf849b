"""What an objective is, with or without state of its own, and what several of them share."""

import abc
import dataclasses
from typing import Any, Protocol

import jax
import jax.numpy as jnp

import losses
from agents.networks.alphastar.network import Commanded
from agents.networks.network import Network, Output, Params
from agents.unroll import Rewards, Unroll
from games.options import option

type Metrics = dict[str, jax.Array]


class Objective(Protocol):
    """A loss and some figures to log, from the network's output on the T + 1 steps of an unroll.

    Any such function will do. `reference` is None, unless the objective has state of its own.
    One whose attribute `reads_last_step` is false is given zeros there, which saves their cost.
    """

    def __call__(
        self, output: Output, unroll: Unroll, reference: Any
    ) -> tuple[jax.Array, Metrics]: ...


class StatefulObjective(abc.ABC):
    """An objective that says how to make and update a pytree of its own.

    The learner keeps that state, so it is checkpointed, sharded and vmapped with the rest. All the
    methods are pure and may be traced. Only `init` and the loss have no default.
    """

    @abc.abstractmethod
    def init(self, network: Network, params: Params, players: int) -> Any:
        """The state of a learner that starts from `params`, on unrolls of `players` columns."""

    def begin(self, state: Any, steps: float | jax.Array) -> Any:
        """The state for a new unroll, when the run has taken so many agent steps."""
        return state

    def reference(
        self, network: Network, state: Any, batch: Unroll, columns: jax.Array
    ) -> tuple[Any, Any]:
        """What the loss is given for these `columns` of the unroll, and the next state.

        No gradient flows through it. By default the loss is given the state itself.
        """
        return state, state

    @abc.abstractmethod
    def __call__(self, output: Output, unroll: Unroll, reference: Any) -> tuple[jax.Array, Metrics]:
        """The loss and some figures to log."""

    def update(self, state: Any, params: Params, updates: jax.Array) -> Any:
        """The state after a gradient step. When a league restarts the learner, `updates` is 0."""
        return state


@dataclasses.dataclass(frozen=True)
class _Stateless(StatefulObjective):
    objective: Objective

    def init(self, network: Network, params: Params, players: int) -> None:
        return None

    def __call__(self, output: Output, unroll: Unroll, reference: Any) -> tuple[jax.Array, Metrics]:
        return self.objective(output, unroll, reference)


def stateful(objective: Objective) -> StatefulObjective:
    """The objective itself, or for a plain function, the same with None as its state."""
    return objective if isinstance(objective, StatefulObjective) else _Stateless(objective)


class Wrapper(StatefulObjective):
    """Adds to another `objective`. The state and the reference are pairs: its own, the other's."""

    objective: Objective

    @property
    def inner(self) -> StatefulObjective:
        return stateful(self.objective)

    def update(self, state: Any, params: Params, updates: jax.Array) -> Any:
        return state[0], self.inner.update(state[1], params, updates)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PolicyAndValue:
    """What the actor-critic objectives share: a value loss and an entropy bonus."""

    rewards: Rewards = dataclasses.field(default_factory=Rewards)
    value_weight: float = option(1.0, "The weight of half the squared value error.", low=0)
    entropy_weight: float = option(0.01, "The weight of the entropy bonus.", low=0)

    def _total(
        self, policy_loss: jax.Array, targets: jax.Array, output: Output, unroll: Unroll
    ) -> tuple[jax.Array, Metrics]:
        value_loss = losses.value_loss(output.value[:-1], targets, mask=unroll.mask)
        entropy = -unroll.over_heads(losses.entropy_loss, acting_logits(output))
        bonus = self.entropy_weight * unroll.setting("entropy", 1.0) * entropy
        loss = policy_loss + self.value_weight * value_loss - bonus
        return loss, {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}


def acting_logits(output: Output | Commanded) -> dict[str, Any]:
    """The logits of the T steps on which an action was taken."""
    return {head: logits[:-1] for head, logits in output.logits.items()}


def joint(per_head: dict[str, jax.Array]) -> jax.Array:
    """The log-probability of a whole action, from those of its heads."""
    return jnp.stack(list(per_head.values())).sum(axis=0)
