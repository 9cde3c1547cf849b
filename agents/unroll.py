"""A stretch of play, and the rewards that a learner reads from it."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from agents.networks.network import Memory, Network, Output, Params
from agents.networks.seating import take_flat
from games.contract import Action, Array, TimeStep
from games.options import option


class Others(NamedTuple):
    """What M other members of a league say about an unroll. No gradient flows through it.

    Attributes:
        output: `[M, T + 1, B, ...]`. A member with a memory starts the unroll with a blank one.
        player: `[M]`, their numbers in the league. An empty place has −1.
    """

    output: Output
    player: Array


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, eq=False)
class Membership:
    """Where the learner that learns from an unroll stands in its league.

    Attributes:
        settings: The numbers that the scheme has set for it.
        others: Computes the other learners' outputs, and with `frozen=True` also those of the
            frozen players who play in this round.
    """

    settings: Mapping[str, Array]
    others: Callable[..., Others]


class Unroll(NamedTuple):
    """T transitions of B players. Every array has the players on axis 1.

    Transition t leads from `steps[t]` by `action[t]` to `steps[t + 1]`. An unroll starts on the
    step that ended the one before, so each transition is in exactly one unroll.

    Nothing is worth anything after a termination, so a `terminated` step may already show the next
    episode's first observation, and is then not `valid`. A `truncated` one shows the last.

    A team is one player. Its actions, logits and legal actions have an axis of agents after B.

    Attributes:
        steps: `[T + 1, B]`.
        action: `{head: [T, B]}`.
        logits: `{head: [T, B, A]}`, of the policy that acted.
        value: `[T + 1, B]`, of the network that acted.
        memory: `[1, B, ...]`, before it saw `steps[0]`.
        replayed: `[1, B]`, whether a column comes from the replay buffer.
        player: `[T, B]`, in a league, the number of the player who acted.
        opponent: `[T, B]`, that of the player in the next seat.
        league: In a league, the learner's `settings`, and its view of the `others`.
        reward_unit: If the network normalises, the reward that its values count as 1.
    """

    steps: TimeStep
    action: Action
    logits: dict[str, Any]
    value: Array
    memory: Memory
    replayed: Array
    player: Array = None
    opponent: Array = None
    league: Membership | None = None
    reward_unit: Array = None

    def setting(self, name: str, default: float) -> Array:
        """One of the learner's settings. The default holds outside a league, or if it is unset."""
        return self.league.settings.get(name, default) if self.league else default

    @property
    def legal(self) -> dict[str, Array]:
        """`{head: [T, B, A]}`: the actions that were on offer."""
        return {head: legal[:-1] for head, legal in self.steps.legal.items()}

    def by_agent(self, x: Array) -> Array:
        """Repeats a `[T, B]` array for each agent of a team. Without teams, it is unchanged."""
        team = next(iter(self.steps.legal.values())).shape[2:-1]
        return jnp.broadcast_to(x[..., None], (*x.shape, *team)) if team else x

    def over_heads(
        self, loss: Callable[..., jax.Array], *heads: Any, mask: Array = None, **more: Any
    ) -> jax.Array:
        """A loss that takes heads, such as `losses.entropy_loss`, summed over a team's agents.

        It is given the unroll's `legal`, and by default its `mask`.
        """
        mask = self.by_agent(self.mask if mask is None else mask)
        return math.prod(mask.shape[2:]) * loss(*heads, legal=self.legal, mask=mask, **more)

    @property
    def own_observation(self) -> Any:
        """`[T + 1, B]`, without any opponent's beside it."""
        seen = self.steps.observation
        return seen[0] if isinstance(seen, tuple) else seen

    @property
    def mask(self) -> Array:
        """`[T, B]`: which transitions to learn from. The restart after a time limit is none."""
        return self.steps.valid[1:] | self.steps.terminated[1:]

    @property
    def truncated(self) -> Array:
        """`[T, B]`: which transitions ran into a time limit."""
        return self.steps.truncated[1:]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rewards:
    """How the game's rewards become the learner's. Scores are never affected.

    Shaping adds γ Φ(s') − Φ(s), with Φ the game's potential. Such a term leaves the best policy
    unchanged (Ng et al., "Policy invariance under reward transformations"). In a zero-sum game, a
    cost for each step makes a side that is behind fight on, where it would run for a draw.
    """

    discount: float = option(0.99, "The discount γ of a reward for each step.", low=0, high=1)
    clip: bool = option(False, "Whether training clips each reward to ±1.", flag="clip_rewards")
    shaping: float = option(0.0, "The weight of the game's potential in training.", low=0)
    step_cost: float = option(0.0, "The reward that each player pays for a training step.", low=0)
    scale: float = option(
        1.0, "The factor on rewards in training, after clipping.", low=1e-9, flag="reward_scale"
    )

    def __call__(self, unroll: Unroll) -> tuple[jax.Array, jax.Array]:
        """r_t and discount_t, `[T, B]`."""
        steps = unroll.steps
        r_t = jnp.clip(steps.reward[1:], -1, 1) if self.clip else steps.reward[1:]
        if unroll.reward_unit is not None and not self.clip and self.scale == 1:
            r_t /= unroll.reward_unit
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

    @functools.cache
    def places(rows: int, width: int) -> jax.Array:
        return width * jnp.arange(rows)[:, None] + columns % width

    # This is `x[:, columns]`, which a CPU would copy number by number, and then transpose.
    return jax.tree.map(
        lambda x: take_flat(jax.lax.collapse(x, 0, 2), places(*x.shape[:2])), unroll
    )


def only(unroll: Unroll, transitions: Array) -> Unroll:
    """The unroll with all but these `[T, B]` transitions masked.

    Where they stop before their episode does, it is cut short as by a time limit.
    """
    kept = jnp.pad(transitions, [(1, 1), (0, 0)], constant_values=True)
    steps, (arrives, leaves) = unroll.steps, (kept[:-1], kept[1:])
    valid, terminated = steps.valid & arrives, steps.terminated & arrives
    truncated = steps.truncated | (valid & ~terminated & ~leaves)
    return unroll._replace(
        steps=steps._replace(valid=valid, terminated=terminated, truncated=truncated)
    )
