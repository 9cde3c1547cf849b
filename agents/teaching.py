"""Keeps a learner near a frozen teacher, as AlphaStar keeps its agents near the supervised one."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

import losses
from agents.networks.network import Memory, Network, Output, Params
from agents.objectives import Metrics, Objective, acting_logits
from agents.unroll import Unroll, review, select
from games.commands import TYPE
from games.contract import Array


class Teacher(NamedTuple):
    """A frozen network that follows each of B players with a `[B, ...]` memory of its own."""

    params: Params
    memory: Memory


@dataclasses.dataclass(frozen=True, kw_only=True)
class Taught:
    """Adds KL(teacher ‖ learner) to an objective. The teacher's output is the `reference`.

    Attributes:
        opening_weight: Of a further KL on the action type, in the opening of an episode with a z.
    """

    objective: Objective
    weight: float
    opening_weight: float = 0.0

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        assert reference, "pass the teacher's `advice` to the learner's step"
        loss, metrics = self.objective(output, unroll, None)
        logits, teacher, legal = acting_logits(output), acting_logits(reference), unroll.legal
        metrics["teacher_kl"] = losses.teacher_kl_loss(
            logits, teacher, legal=legal, mask=unroll.mask
        )
        loss += self.weight * metrics["teacher_kl"]
        if self.opening_weight:
            metrics["opening_kl"] = losses.teacher_kl_loss(
                {TYPE: logits[TYPE]},
                {TYPE: teacher[TYPE]},
                legal={TYPE: legal[TYPE]},
                used={TYPE: unroll.own_observation["coaching"]["opening"][:-1]},
                mask=unroll.mask,
            )
            loss += self.opening_weight * metrics["opening_kl"]
        return loss, metrics


def advise(
    network: Network, teacher: Teacher, unroll: Unroll, batches: Sequence[Array]
) -> tuple[list[Output], Teacher]:
    """The teacher's output on each batch of columns, and the teacher for the next unroll."""
    advice, memory = [], teacher.memory
    for columns in batches:
        output, memory = _advise(network, teacher, unroll, columns, memory)
        advice.append(output)
    return advice, teacher._replace(memory=memory)


@functools.partial(jax.jit, static_argnums=0)
def _advise(
    network: Network, teacher: Teacher, unroll: Unroll, columns: Array, kept: Memory
) -> tuple[Output, Memory]:
    """The unroll's last step is the next one's first, so the teacher leaves it: its row is 0."""
    memory = jax.tree.map(lambda x: x[columns], teacher.memory)
    batch = select(unroll, columns)
    output, memory = review(network, teacher.params, batch, memory, last_step=False)
    padded = jax.tree.map(
        lambda x: jnp.concatenate([x, jnp.zeros_like(x[:1])]), Output(output.logits, output.value)
    )
    return padded, jax.tree.map(lambda old, new: old.at[columns].set(new), kept, memory)
