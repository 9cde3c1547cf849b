"""A stretch of play, and the rewards that a learner reads from it."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from agents.networks.network import Memory, Network, Output, Params
from games.contract import Action, Array, TimeStep


class Unroll(NamedTuple):
    """T transitions of B players. Every array has the players on axis 1.

    Transition t leads from `steps[t]` by `action[t]` to `steps[t + 1]`. An unroll starts on the
    step that ended the one before, so each transition is in exactly one unroll.

    Attributes:
        steps: `[T + 1, B]`.
        action: `{head: [T, B]}`.
        logits: `{head: [T, B, A]}`, of the policy that acted.
        value: `[T + 1, B]`, of the network that acted.
        memory: `[1, B, ...]`, before it saw `steps[0]`.
        replayed: `[1, B]`, whether a column comes from the replay buffer.
    """

    steps: TimeStep
    action: Action
    logits: dict[str, Array]
    value: Array
    memory: Memory
    replayed: Array

    @property
    def legal(self) -> dict[str, Array]:
        """`{head: [T, B, A]}`: the actions that were on offer."""
        return {head: legal[:-1] for head, legal in self.steps.legal.items()}

    @property
    def own_observation(self) -> Any:
        """`[T + 1, B]` of a game whose observation is a dict, without any opponent's beside it."""
        seen = self.steps.observation
        return seen[0] if isinstance(seen, tuple) else seen

    @property
    def mask(self) -> Array:
        """`[T, B]`: which transitions are real, and not the restart after an episode's end."""
        return self.steps.valid[1:]

    @property
    def truncated(self) -> Array:
        """`[T, B]`: which transitions ran into a time limit."""
        return self.steps.truncated[1:]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rewards:
    """How the game's rewards become the learner's. Scores are never affected.

    Attributes:
        discount: γ.
        clip: Whether to clip the game's rewards to [−1, 1].
        shaping: The weight of γ Φ(s') − Φ(s), with Φ the game's potential. Such a term leaves
            the best policy unchanged (Ng et al., "Policy invariance under reward
            transformations").
        step_cost: What every player pays for each step. In a zero-sum game, it makes a side that
            is behind fight on, where it would otherwise run for a draw.
        scale: Multiplies the game's rewards, after any clipping.
    """

    discount: float = 0.99
    clip: bool = False
    shaping: float = 0.0
    step_cost: float = 0.0
    scale: float = 1.0

    def __call__(self, unroll: Unroll) -> tuple[jax.Array, jax.Array]:
        """r_t and discount_t, `[T, B]`."""
        steps = unroll.steps
        r_t = jnp.clip(steps.reward[1:], -1, 1) if self.clip else steps.reward[1:]
        r_t = self.scale * r_t - self.step_cost
        discount_t = self.discount * ~steps.terminated[1:]
        r_t += self.shaping * (discount_t * steps.potential[1:] - steps.potential[:-1])
        return jnp.where(unroll.mask, r_t, 0), jnp.where(unroll.mask, discount_t, 0)


def forward(
    network: Network, params: Params, unroll: Unroll, memory: Memory = None, last_step: bool = True
) -> tuple[Output, Memory]:
    """A network's output on an unroll, by default from the memory that is stored in it.

    Heads that depend on earlier ones are given the unroll's actions.
    """
    steps = unroll.steps if last_step else jax.tree.map(lambda x: x[:-1], unroll.steps)
    if memory is None:
        memory = jax.tree.map(lambda x: x[0], unroll.memory)
    if not network.autoregressive:
        return network.apply(params, steps, memory)
    rows = [(0, int(last_step)), (0, 0)]
    taken = {head: jnp.pad(jnp.maximum(a, 0), rows) for head, a in unroll.action.items()}
    return network.apply(params, steps, memory, taken)


@jax.jit
def join[T](unrolls: Sequence[T]) -> T:
    """Puts unrolls side by side."""
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves, axis=1), *unrolls)


def select(unroll: Unroll, columns: Array) -> Unroll:
    """Some players' columns, whole, so that a recurrent network can replay them."""

    def of_leaf(leaf: Array) -> Array:
        rows, width, *shape = leaf.shape
        # This is `leaf[:, columns]`, which a CPU would copy number by number, and then transpose.
        places = jnp.arange(rows * width).reshape(rows, width)[:, columns]
        return leaf.reshape(rows * width, math.prod(shape))[places].reshape(*places.shape, *shape)

    return jax.tree.map(of_leaf, unroll)
