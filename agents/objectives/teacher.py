"""Keeps a learner near a frozen teacher, as AlphaStar keeps its agents near the supervised one."""

import dataclasses
from typing import Any, NamedTuple

import jax

import losses
from agents.networks.network import Memory, Network, Output, Params
from agents.objectives.base import Metrics, Objective, Wrapper, acting_logits
from agents.unroll import Unroll, forward
from games.strategy.commands import leading


class Teacher(NamedTuple):
    """A frozen network that follows each of B players with a memory of its own.

    Attributes:
        memory: `[B, ...]`, at the start of this unroll.
        next_memory: The same at its end, for the columns that have been read so far.
    """

    params: Params
    memory: Memory
    next_memory: Memory


@dataclasses.dataclass(frozen=True, kw_only=True)
class TeacherKL(Wrapper):
    """Adds KL(teacher ‖ learner) to an objective.

    Attributes:
        weight: The weight of the KL.
        opening_weight: The weight of a further KL on the action type, or on units' orders, in the
            opening of an episode with a z.
        teacher: The teacher's parameters. By default it is the learner as it started.
    """

    objective: Objective
    weight: float
    opening_weight: float = 0.0
    teacher: Params | None = dataclasses.field(default=None, hash=False, repr=False)

    def init(self, network: Network, params: Params, players: int) -> Any:
        memory = network.initial_memory(players)
        teacher = params if self.teacher is None else self.teacher
        return Teacher(teacher, memory, memory), self.inner.init(network, params, players)

    def begin(self, state: Any, steps: float | jax.Array) -> Any:
        teacher, inner = state
        return teacher._replace(memory=teacher.next_memory), self.inner.begin(inner, steps)

    def reference(
        self, network: Network, state: Any, batch: Unroll, columns: jax.Array
    ) -> tuple[Any, Any]:
        teacher, inner = state
        memory = jax.tree.map(lambda x: x[columns], teacher.memory)
        # An unroll's last step is the next one's first, so the teacher leaves it for then.
        output, memory = forward(network, teacher.params, batch, memory, last_step=False)
        kept = jax.tree.map(lambda old, new: old.at[columns].set(new), teacher.next_memory, memory)
        reference, inner = self.inner.reference(network, inner, batch, columns)
        return (output.logits, reference), (teacher._replace(next_memory=kept), inner)

    def __call__(self, output: Output, unroll: Unroll, reference: Any) -> tuple[jax.Array, Metrics]:
        teacher, reference = reference
        loss, metrics = self.objective(output, unroll, reference)
        logits, legal = acting_logits(output), unroll.legal
        kl = unroll.over_heads(losses.teacher_kl_loss, logits, teacher)
        loss, metrics = loss + self.weight * kl, metrics | {"teacher_kl": kl}
        if self.opening_weight:
            heads, opening = leading(logits), unroll.own_observation["coaching"]["opening"][:-1]
            metrics["opening_kl"] = losses.teacher_kl_loss(
                {head: logits[head] for head in heads},
                {head: teacher[head] for head in heads},
                legal={head: legal[head] for head in heads},
                used=dict.fromkeys(heads, opening),
                mask=unroll.mask,
            )
            loss += self.opening_weight * metrics["opening_kl"]
        return loss, metrics
