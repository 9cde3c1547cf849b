"""Ross et al., "A Reduction of Imitation Learning and Structured Prediction to No-Regret Online
Learning": the student plays, and learns what a teacher who sees more would have done.
"""

import dataclasses
from typing import Any

import jax

import losses
from agents import Agent, Network, StatefulObjective, Unroll
from agents.networks.network import Memory, Output, Params
from agents.objectives.base import Metrics, acting_logits
from agents.turn_taking import is_memoryless
from agents.unroll import forward
from experiments.errors import UserError
from experiments.training.reinforce import Reinforce, State
from games import Spec, TimeStep, wrappers
from games.contract import Game

_TEACHERS, _STUDENTS = "observation", "student"


@dataclasses.dataclass(frozen=True, eq=False)
class _Labels(StatefulObjective):
    """KL(teacher ‖ student), on the student's own play."""

    teacher: Agent
    reads_last_step = False

    def init(self, network: Network, params: Params, players: int) -> Params:
        return self.teacher.params

    def reference(
        self, network: Network, state: Params, batch: Unroll, columns: jax.Array
    ) -> tuple[Output, Params]:
        seen = {name: x for name, x in batch.steps.observation.items() if name != _STUDENTS}
        seen = seen if wrappers.has_previous(self.teacher.spec) else seen[_TEACHERS]
        batch = batch._replace(steps=batch.steps._replace(observation=seen))
        network = self.teacher.network
        return forward(network, state, batch, network.initial_memory(1))[0], state

    def __call__(self, output: Output, unroll: Unroll, reference: Any) -> tuple[jax.Array, Metrics]:
        student, teacher = acting_logits(output), acting_logits(reference)
        kl = unroll.over_heads(losses.teacher_kl_loss, student, teacher)
        return kl, {"teacher_kl": kl}


@dataclasses.dataclass(frozen=True, eq=False)
class DAgger(Reinforce):
    """Its game shows both observations. The scores are the student's, and teach it nothing.

    Attributes:
        temperature: Divides the logits of the `agent`, and not of the one that plays in training.
            The loss makes a student hedge between all that its teacher may have seen.
    """

    _: dataclasses.KW_ONLY
    student: tuple[Spec, Network]
    temperature: float = 1.0

    @classmethod
    def of(cls, teacher: Agent, its: Game, game: Game, network: Network, **parts: Any) -> "DAgger":
        """For a teacher and `its` game, and a student's `game` and `network`."""
        if not (hasattr(its, "showing") and hasattr(its, "observer") and hasattr(game, "observer")):
            raise UserError("--observation is for a teacher that plays an Atari game for one.")
        max_repeat, previous_action = wrappers.added(teacher.spec, its.spec)
        if max_repeat > 1 or teacher.epsilon is not None or not is_memoryless(teacher.network):
            raise UserError("With --observation, the teacher can have no LSTM, ε or --max_repeat.")

        def apply(params: Params, steps: TimeStep, memory: Memory) -> tuple[Output, Memory]:
            own = steps._replace(observation=steps.observation[_STUDENTS])
            return network.apply(params, own, memory)

        both = its.showing({_TEACHERS: its.observer, _STUDENTS: game.observer})
        return cls(
            wrappers.wrap(both, previous_action=previous_action),
            network=dataclasses.replace(network, apply=apply),
            objective=_Labels(teacher),
            student=(game.spec, network),
            synchronous=False,
            **parts,
        )

    def agent(self, state: State) -> Agent:
        def cooled(path: Any, x: jax.Array) -> jax.Array:
            return x / self.temperature if "'policy_action'" in jax.tree_util.keystr(path) else x

        params = jax.tree.map_with_path(cooled, self.devices.local(state.learner.params))
        return Agent.of(*self.student, params)
