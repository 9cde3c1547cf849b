"""The one learner step: apply the network, differentiate the objective, update."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from agents.networks.network import Network, Output, Params
from agents.objectives import Metrics, Objective
from agents.seeds import Seeds
from agents.unroll import Unroll, review, select

_ONE = Seeds()


class LearnerState(NamedTuple):
    """All that a learner has learnt.

    Attributes:
        params: The live network.
        optimiser: The optimiser's state.
        reference: A frozen copy of the network, or None.
        updates: The number of steps taken.
    """

    params: Params
    optimiser: optax.OptState
    reference: Params | None
    updates: jax.Array


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Learner:
    """Trains a network on an objective.

    Attributes:
        network: What is trained.
        objective: What is minimised.
        optimiser: Made with a learning rate of 1; each step is given its own rate.
        reference_period: Keep a reference network, and refresh it after this many steps.
            0 keeps none.
    """

    network: Network
    objective: Objective
    optimiser: optax.GradientTransformation
    reference_period: int = 0

    @functools.partial(jax.jit, static_argnums=0)
    def init(self, params: Params) -> LearnerState:
        """The state before any step."""
        reference = params if self.reference_period else None
        return LearnerState(params, self.optimiser.init(params), reference, jnp.int32(0))

    @functools.partial(jax.jit, static_argnums=0)
    def step(
        self,
        state: LearnerState,
        unroll: Unroll,
        learning_rate: float,
        entropy_bonus: float | None = None,
        advice: Output | None = None,
    ) -> tuple[LearnerState, Metrics]:
        """One gradient step. The old state stays valid, so actors may go on using it.

        `entropy_bonus` adds to the objective's weight, and can change without a compile.
        A teacher's `advice` reaches the objective in place of a reference network's output.
        """
        frozen = advice
        if state.reference is not None:
            frozen, _ = review(self.network, state.reference, unroll)

        def loss_fn(params: Params) -> tuple[jax.Array, Metrics]:
            output, _ = review(self.network, params, unroll)
            loss, metrics = self.objective(output, unroll, frozen)
            if entropy_bonus is not None:
                loss -= entropy_bonus * metrics["entropy"]
            return loss, metrics

        (loss, metrics), grads = jax.value_and_grad(loss_fn, has_aux=True)(state.params)
        direction, optimiser = self.optimiser.update(grads, state.optimiser, state.params)
        params = optax.tree.add_scale(state.params, learning_rate, direction)

        updates, reference = state.updates + 1, state.reference
        if self.reference_period:
            reference = optax.periodic_update(params, reference, updates, self.reference_period)
        metrics = metrics | {"loss": loss, "gradient_norm": optax.tree.norm(grads)}
        return LearnerState(params, optimiser, reference, updates), metrics


def learn(
    learner: Learner,
    state: LearnerState,
    unroll: Unroll,
    learning_rate: float,
    key: jax.Array,
    *,
    epochs: int,
    minibatches: int,
    advice: Output | None = None,
    each: Seeds = _ONE,
) -> tuple[LearnerState, dict[str, Any]]:
    """Steps through shuffled minibatches of whole columns, and averages the metrics."""
    shuffle = each(_shuffle, columns=unroll.value.shape[-1], epochs=epochs, minibatches=minibatches)
    shuffled, pick = np.moveaxis(jax.device_get(shuffle(key)), -2, 0), each(select)
    batches = (pick(unroll, columns) if minibatches > 1 else unroll for columns in shuffled)
    advised = (pick(advice, columns) for columns in shuffled) if advice else ()
    return descend(learner, state, batches, learning_rate, advice=advised, each=each)


def descend(
    learner: Learner,
    state: LearnerState,
    batches: Iterable[Unroll],
    learning_rate: float,
    entropy_bonus: float | None = None,
    advice: Iterable[Output] = (),
    each: Seeds = _ONE,
) -> tuple[LearnerState, dict[str, Any]]:
    """One step on each batch, with any teacher's advice on it, and the mean of the metrics.

    A metric is a number, or a list of one for `each` seed.
    The loop stays in Python: on a CPU, a convolution inside a scan is many times slower.
    """
    step, history = each(learner.step), []
    for batch, advised in itertools.zip_longest(batches, advice):
        state, metrics = step(state, batch, learning_rate, entropy_bonus, advised)
        history.append(metrics)
    return state, jax.tree.map(lambda *values: np.mean(values, 0, float).tolist(), *history)


@functools.partial(jax.jit, static_argnums=(1, 2, 3))
def _shuffle(key: jax.Array, columns: int, epochs: int, minibatches: int) -> jax.Array:
    order = jnp.tile(jnp.arange(columns), (epochs, 1))
    order = jax.random.permutation(key, order, axis=1, independent=True)
    return order.reshape(epochs * minibatches, -1)
