"""The one learner step: apply the network, differentiate the objective, update."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

import losses
from agents.networks import normalisation
from agents.networks.network import Network, Output, Params
from agents.networks.seating import take
from agents.objectives.base import Metrics, Objective, StatefulObjective, acting_logits, stateful
from agents.unroll import Membership, Others, Unroll, forward, select
from games.contract import Array


class LearnerState(NamedTuple):
    """All that a learner has learnt.

    Attributes:
        params: The live network.
        optimiser: The optimiser's state.
        reference: The objective's state, such as a frozen copy of the network, or None.
        updates: The number of steps taken.
    """

    params: Params
    optimiser: optax.OptState
    reference: Any
    updates: jax.Array


class Member(NamedTuple):
    """A learner's place among the K players of a league's round, of whom the first L learn.

    Attributes:
        index: Its own, below L.
        settings: `{name: [L]}`, which is not empty.
        params: `[K, ...]`.
        players: `[K]`, their numbers in the league.
        opens: Where players hand over, whether another finishes this learner's episodes.
    """

    index: Array
    settings: dict[str, Array]
    params: Params
    players: Array
    opens: Array = None

    def bootstrapped(self, output: Output, batch: Unroll) -> Output:
        """An opening is worth what its finisher expects. The opener never learns those values."""
        if self.opens is None:
            return output
        is_cut = self.opens & ~jnp.pad(batch.mask, [(0, 1), (0, 0)])
        return output._replace(value=jnp.where(is_cut, batch.value, output.value))

    def view(self, network: Network, batch: Unroll) -> Membership:
        """What an objective is shown. Outputs that it does not ask for cost nothing."""

        def others(frozen: bool = False) -> Others:
            learners = len(next(iter(self.settings.values())))
            places = jnp.arange((len(self.players) if frozen else learners) - 1)
            places += places >= self.index
            params, memory = take(self.params, places), network.initial_memory(batch.mask.shape[1])
            output = jax.vmap(lambda own: forward(network, own, batch, memory)[0])(params)
            return Others(output, self.players[places])

        return Membership(take(self.settings, self.index), others)


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Learner:
    """Trains a network on an objective.

    Attributes:
        network: What is trained.
        objective: What is minimised.
        optimiser: Its updates are multiplied by the learning rate that each step is given.
    """

    network: Network
    objective: Objective
    optimiser: optax.GradientTransformation

    @functools.partial(jax.jit, static_argnums=(0, 2))
    def init(self, params: Params, players: int = 0) -> LearnerState:
        """The state before any step. An objective that follows each player needs their number."""
        reference = self._objective.init(self.network, params, players)
        return LearnerState(params, self.optimiser.init(params), reference, jnp.int32(0))

    @functools.partial(jax.jit, static_argnums=0)
    def restart(self, state: LearnerState, params: Params) -> LearnerState:
        """Starts over from other parameters. The objective decides what it keeps."""
        reference = self._objective.update(state.reference, params, jnp.int32(0))
        return LearnerState(params, self.optimiser.init(params), reference, jnp.int32(0))

    def begin(self, state: LearnerState, steps: float | jax.Array) -> LearnerState:
        """Tells the objective that a new unroll follows, after so many agent steps."""
        return state._replace(reference=self._objective.begin(state.reference, steps))

    @functools.partial(jax.jit, static_argnums=0)
    def step(
        self,
        state: LearnerState,
        unroll: Unroll,
        learning_rate: float,
        entropy_bonus: float | None = None,
        member: Member | None = None,
        columns: Array | None = None,
    ) -> tuple[LearnerState, Metrics]:
        """One gradient step on an unroll, or on some of its `columns`. The old state stays valid.

        `entropy_bonus` adds to the objective's weight, and can change without a compile.
        `member` is the learner's place in a league, which the objective finds in the unroll.
        """
        objective, width = self._objective, unroll.mask.shape[1]
        if columns is None or len(columns) == width:
            batch, columns = unroll, jnp.arange(width)
        else:
            batch = select(unroll, columns)
        state = state._replace(params=normalisation.updated(state.params, batch))
        batch = batch._replace(reward_unit=normalisation.reward_unit(state.params))
        if member is not None:
            batch = batch._replace(league=member.view(self.network, batch))
        reference, kept = objective.reference(self.network, state.reference, batch, columns)

        def loss_fn(params: Params) -> tuple[jax.Array, Metrics]:
            output = self._output(params, batch)
            output = member.bootstrapped(output, batch) if member else output
            loss, metrics = objective(output, batch, reference)
            if entropy_bonus is None:
                return loss, metrics
            plain = -batch.over_heads(losses.entropy_loss, acting_logits(output))
            return loss - entropy_bonus * metrics.get("entropy", plain), metrics

        (loss, metrics), grads = jax.value_and_grad(loss_fn, has_aux=True)(state.params)
        direction, optimiser = self.optimiser.update(grads, state.optimiser, state.params)
        params = optax.tree.add_scale(state.params, learning_rate, direction)
        params, updates = normalisation.with_statistics(params, state.params), state.updates + 1
        metrics = metrics | {"loss": loss, "gradient_norm": optax.tree.norm(grads)}
        kept = objective.update(kept, params, updates)
        return LearnerState(params, optimiser, kept, updates), metrics

    def learn(
        self,
        state: LearnerState,
        unroll: Unroll,
        batches: Array,
        learning_rate: Any,
        entropy_bonus: float | None = None,
        count: Array | None = None,
        member: Member | None = None,
    ) -> tuple[LearnerState, Metrics]:
        """A step on each row of `[K, M]` columns, or on the first `count`, and the mean metrics.

        All the steps are one compiled loop where that is fast, or where `count` is traced.
        """
        given = unroll, learning_rate, entropy_bonus, member
        if not is_slow_in_loops(self.network) or is_traced(count):
            return self._loop(state, batches, count, *given)
        history = []
        for columns in (batches if is_traced(batches) else np.asarray(batches))[:count]:
            state, metrics = self.step(state, *given, columns)
            history.append(metrics)
        return state, _mean(history)

    @functools.partial(jax.jit, static_argnums=0)
    def _loop(
        self, state: LearnerState, batches: Array, count: Array | None, *given: Any
    ) -> tuple[LearnerState, Metrics]:
        def step(row: Any, state: LearnerState) -> tuple[LearnerState, Metrics]:
            return self.step(state, *given, batches[row])

        def add(row: Any, before: Any) -> Any:
            state, metrics = step(row, before[0])
            return state, jax.tree.map(lambda total, x: total + jnp.mean(x), before[1], metrics)

        rows = len(batches) if count is None else count
        zeros = jax.tree.map(lambda _: jnp.zeros(()), jax.eval_shape(step, 0, state)[1])
        state, totals = jax.lax.fori_loop(0, rows, add, (state, zeros))
        return state, jax.tree.map(lambda total: total / rows, totals)

    def _output(self, params: Params, batch: Unroll) -> Output:
        if getattr(self.objective, "reads_last_step", True):
            return forward(self.network, params, batch)[0]
        output, _ = forward(self.network, params, batch, last_step=False)
        return jax.tree.map(lambda x: jnp.concatenate([x, jnp.zeros_like(x[:1])]), output)

    @property
    def _objective(self) -> StatefulObjective:
        return stateful(self.objective)


@functools.partial(jax.jit, static_argnames=("size", "epochs"))
def minibatches(key: jax.Array, chosen: Array, size: int, epochs: int) -> jax.Array:
    """`[K, size]` columns, in a new order for each epoch, of those that are `[B]` `chosen`.

    K is enough for all B, so that the shapes are fixed. Of n chosen columns, the first
    ⌈epochs · n / size⌉ rows hold each `epochs` times, and the last of those rows wraps around.
    """
    order = jnp.argsort(jax.random.uniform(key, (epochs, len(chosen))) + ~chosen)
    epoch, place = jnp.divmod(jnp.arange(-(-order.size // size) * size), chosen.sum().clip(1))
    return order[epoch % epochs, place].reshape(-1, size)


def is_slow_in_loops(network: Network) -> bool:
    """On a CPU, a convolution's gradient is many times slower inside a compiled loop."""
    return jax.default_backend() == "cpu" and _has_convolution(network)


@functools.lru_cache(16)
def _has_convolution(network: Network) -> bool:
    """Flax's `init` runs the network. Of another's, only the kernels can be seen."""
    program = jax.make_jaxpr(network.init)(jax.random.key(0))
    return any(x.ndim > 3 for x in program.out_avals) or "conv_general_dilated" in str(program)


@jax.jit
def _mean(history: list[Metrics]) -> Metrics:
    return jax.tree.map(lambda *values: jnp.stack(values).mean(), *history)


def is_traced(tree: Any) -> bool:
    """Whether any of these arrays is under `jit`, `scan` or `vmap`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))
