"""Tree search as a way to improve a policy, in games whose state hides nothing.

Danihelka et al., "Policy improvement by planning with Gumbel", through mctx.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

import losses
from agents import chance
from agents.networks.network import Memory
from agents.policy import Decision
from games.capabilities import mover_of
from games.contract import JaxGame, TimeStep


class Opinion(NamedTuple):
    """What a network says about B positions, for the player to move.

    Attributes:
        logits: `[B, A]` log-probabilities of the game's one head.
        value: `[B]`.
        memory: `[B, ...]`, with which it will look at the positions that follow.
    """

    logits: jax.Array
    value: jax.Array
    memory: Memory = ()

    @classmethod
    def of(cls, decision: Decision, memory: Memory = ()) -> "Opinion":
        (logits,) = decision.logits.values()
        return cls(logits, decision.value, memory)


type Evaluate = Callable[[TimeStep, Memory], Opinion]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Search:
    """Gumbel search with the game's own rules, for one player or for two whose sum is zero.

    Where a move has chance in it, every visit draws afresh.

    Attributes:
        simulations: The positions that are added to the tree for each move.
        considered: The most moves that are tried at the root.
        noise: The scale of the Gumbel noise. With 1 a move is sampled, and with 0 it is the best.
        value_scale: c_scale of Eq. 8, which sets how far values outweigh the policy.
        discount: What a value is worth one move earlier.
    """

    simulations: int = 16
    considered: int = 16
    noise: float = 1.0
    value_scale: float = 0.1
    discount: float = 1.0

    def __call__(
        self,
        game: JaxGame,
        evaluate: Evaluate,
        state: Any,
        step: TimeStep,
        root: Opinion,
        key: jax.Array,
    ) -> Decision:
        """For each of B games the move, the improved policy (Eq. 11), and that policy's value."""
        import mctx

        ((head, moves),), mover = game.spec.actions.items(), mover_of(game, step)
        legal, play = of_seat(step.legal[head], mover), functools.partial(_play, game)

        def expand(position: Any, move: jax.Array, keys: jax.Array) -> Any:
            (_, mover, memory), played = position, jax.vmap(play)(position, move, keys)
            state, step = played
            opinion, following = evaluate(step, memory), mover_of(game, step)
            sign = jnp.where(following == mover, 1.0, -1.0)
            found = mctx.RecurrentFnOutput(
                reward=of_seat(step.reward, mover),
                discount=jnp.where(step.last, 0, sign * self.discount),
                # Nothing counts past the end, and a flat prior keeps the tree shallow there.
                prior_logits=jnp.where(step.last[:, None], 0, opinion.logits),
                value=jnp.where(step.last, 0, opinion.value),
            )
            return found, (state, following, opinion.memory), played

        def recurrent(_: None, key: jax.Array, move: jax.Array, position: Any) -> Any:
            return expand(position, move, jax.random.split(key, len(move)))[:2]

        position, outcomes = (state, mover, root.memory), self.outcomes(game)
        width = max(moves, outcomes)
        start = mctx.RootFnOutput(prior_logits=root.logits, value=root.value, embedding=position)
        sigma: Any = functools.partial(
            mctx.qtransform_completed_by_mix_value,
            value_scale=self.value_scale,
            rescale_values=False,
        )
        parts = start, recurrent, sigma
        if outcomes:
            parts = chance.with_chance(play, expand, sigma, start, width, self.simulations)
        found = mctx.gumbel_muzero_policy(
            None,
            key,
            *parts[:2],
            self.simulations,
            invalid_actions=~jnp.pad(legal, [(0, 0), (0, width - moves)]),
            qtransform=parts[2],
            max_num_considered_actions=self.considered,
            gumbel_scale=self.noise,
        )
        summary = found.search_tree.summary()
        weights = found.action_weights * (summary.visit_counts > 0) + 1e-20 * summary.visit_counts
        value = (weights * summary.qvalues).sum(axis=1) / weights.sum(axis=1)
        logits = losses.log_softmax(jnp.log(found.action_weights[:, :moves] + 1e-20), legal=legal)
        return Decision({head: found.action}, {head: logits}, value)

    def outcomes(self, game: JaxGame) -> int:
        """How many a chance node has room for. A game whose moves hold no chance has 0."""
        position = jax.eval_shape(game.init, jax.random.key(0))[0], jnp.int32(0), ()
        has_chance = chance.matters(functools.partial(_play, game), position)
        return min(self.simulations, chance.OUTCOMES) * has_chance


def _play(game: JaxGame, position: Any, move: jax.Array, key: jax.Array) -> tuple[Any, TimeStep]:
    (head,), (state, mover, _) = game.spec.actions, position
    action = {head: jnp.where(mover == jnp.arange(game.spec.players), move, 0)}
    return game.step(chance.redrawn(state, jax.random.fold_in(key, 1)), action, key)


def of_seat[T](tree: T, seat: jax.Array) -> T:
    """From arrays `[B, P, ...]`, the `[B, ...]` of each game's own seat."""
    return jax.tree.map(lambda x: jax.vmap(lambda row, index: row[index])(x, seat), tree)
