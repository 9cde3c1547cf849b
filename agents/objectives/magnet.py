"""The regularised policy gradients that keep self-play from cycling."""

import dataclasses

import jax
import jax.numpy as jnp

import losses
from agents.networks.network import Output
from agents.objectives.base import Metrics, Objective, acting_logits, joint
from agents.policy import log_probs
from agents.unroll import Unroll
from games.contract import GameError
from games.options import option


@dataclasses.dataclass(frozen=True, kw_only=True)
class Magnet:
    """Pulls the policy π of an actor-critic objective towards a reference policy ρ, the magnet.

    ρ is uniform over the legal actions. Inside a `TargetNetwork` it is a frozen copy of π that
    is replaced from time to time, and then the pull fades as π comes to rest.

    Attributes:
        objective: It has no state of its own.
        weight: It is the α of Sokota et al., "A Unified Approach to Reinforcement Learning,
            Quantal Response Equilibria, and Two-Player Zero-Sum Games", and of NashPG.
        proximal_weight: It is 1/η in Sokota et al.'s magnetic mirror descent.
        penalty: It gives the reward of R-NaD in Perolat et al., "Mastering the game of Stratego
            with model-free multiagent reinforcement learning", except that the opponent is not
            paid the amount.
        barrier_weight: That KL is the log barrier of Agarwal et al., "On the Theory of Policy
            Gradient Methods". Unlike entropy, it still pushes on an action whose chance has
            fallen to nothing, so the opponent keeps learning to answer it. It leaves continuous
            heads alone.
    """

    objective: Objective
    weight: float = option(
        0.0, "The weight of the KL from the policy to the magnet.", low=0, flag="magnet_weight"
    )
    proximal_weight: float = option(
        0.0, "The weight of the KL from the policy to the one that acted.", low=0
    )
    penalty: float = option(
        0.0,
        "The reward that an action costs for each unit of its log-ratio to the magnet.",
        low=0,
        flag="magnet_penalty",
    )
    barrier_weight: float = option(
        0.0, "The weight of the KL from uniform play, which keeps all actions in use.", low=0
    )

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        pi, mu, legal = acting_logits(output), unroll.logits, unroll.legal
        continuous = {head: x for head, x in pi.items() if isinstance(x, losses.Normal)}
        if continuous and reference is None and (self.weight or self.penalty):
            raise GameError("Continuous actions have no uniform magnet. Set --magnet_period.")
        uniform = jax.tree.map(jnp.zeros_like, pi) | continuous  # which then pull nowhere
        rho = uniform if reference is None else acting_logits(reference)
        log_mu_a, log_rho_a = (joint(log_probs(x, unroll.action, legal)) for x in (mu, rho))
        cost_t = self.penalty * jnp.where(unroll.mask, log_mu_a - log_rho_a, 0)
        reward = unroll.steps.reward - jnp.pad(cost_t, [(1, 0), (0, 0)])
        penalised = unroll._replace(steps=unroll.steps._replace(reward=reward))

        loss, metrics = self.objective(output, penalised, None)
        to_magnet = unroll.over_heads(losses.reference_kl_loss, pi, rho)
        to_actor = unroll.over_heads(losses.reference_kl_loss, pi, mu)
        barrier = unroll.over_heads(losses.teacher_kl_loss, pi, uniform)
        loss += self.weight * to_magnet + self.proximal_weight * to_actor
        loss += self.barrier_weight * barrier
        return loss, metrics | {"magnet_kl": to_magnet}
