"""What a learner minimises. An algorithm is one of these, passed to `Learner`."""

import dataclasses
from typing import Protocol

import jax
import jax.numpy as jnp

import losses
from agents.networks.alphastar.network import Commanded
from agents.networks.network import Output
from agents.policy import log_probs
from agents.unroll import Rewards, Unroll
from losses.masking import masked_mean

type Metrics = dict[str, jax.Array]


class Objective(Protocol):
    """A loss and some figures to log, from the network's output on the T + 1 steps of an unroll.

    `reference` is the output of the learner's frozen copy of the network, if it keeps one.
    """

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]: ...


@dataclasses.dataclass(frozen=True, kw_only=True)
class _PolicyAndValue:
    """What the actor-critic objectives share: a value loss and an entropy bonus."""

    rewards: Rewards = dataclasses.field(default_factory=Rewards)
    value_weight: float = 1.0
    entropy_weight: float = 0.01

    def _total(
        self, policy_loss: jax.Array, targets: jax.Array, output: Output, unroll: Unroll
    ) -> tuple[jax.Array, Metrics]:
        value_loss = losses.value_loss(output.value[:-1], targets, mask=unroll.mask)
        entropy = -losses.entropy_loss(acting_logits(output), legal=unroll.legal, mask=unroll.mask)
        loss = policy_loss + self.value_weight * value_loss - self.entropy_weight * entropy
        return loss, {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ActorCritic(_PolicyAndValue):
    """Advantage actor-critic: −(G − V) log π(a), with no correction for the actors' lag.

    Mnih et al., "Asynchronous Methods for Deep Reinforcement Learning", where λ = 1.
    """

    lambda_: float = 1.0

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        v_tm1, v_t = output.value[:-1], output.value[1:]
        returns = losses.td_lambda_returns(
            *self.rewards(unroll), v_t, self.lambda_, truncated_t=unroll.truncated
        )
        log_pi_a = _joint(log_probs(acting_logits(output), unroll.action, unroll.legal))
        policy_loss = losses.policy_gradient_loss(log_pi_a, returns - v_tm1, mask=unroll.mask)
        return self._total(policy_loss, returns, output, unroll)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Impala(_PolicyAndValue):
    """V-trace on the joint action, which makes stale and replayed play safe to learn from.

    Attributes:
        upgo_weight: Adds AlphaStar's UPGO.
        clip_advantages: Drops the negative V-trace advantages, as Scheller et al. do.
        policy_cloning_weight: CLEAR's KL to the stored policy, on replayed columns.
        value_cloning_weight: CLEAR's squared gap to the stored value, on replayed columns.
        td_lambda: If set, the value learns TD(λ) returns with this λ, as in AlphaStar, and not
            V-trace's targets.
    """

    lambda_: float = 1.0
    upgo_weight: float = 0.0
    clip_advantages: bool = False
    policy_cloning_weight: float = 0.0
    value_cloning_weight: float = 0.0
    td_lambda: float | None = None

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        mask, truncated_t = unroll.mask, unroll.truncated
        path = (output.value[:-1], output.value[1:], *self.rewards(unroll))
        log_pi_a = log_probs(acting_logits(output), unroll.action, unroll.legal)
        log_mu_a = log_probs(unroll.logits, unroll.action, unroll.legal)
        log_rho = _joint(log_pi_a) - _joint(log_mu_a)

        trace = losses.vtrace(*path, log_rho, lambda_=self.lambda_, truncated_t=truncated_t)
        loss_fn = (
            losses.clipped_advantage_loss if self.clip_advantages else losses.policy_gradient_loss
        )
        policy_loss = loss_fn(_joint(log_pi_a), trace.advantages, mask=mask)
        targets = trace.targets
        if self.td_lambda is not None:
            targets = losses.td_lambda_returns(
                *self.rewards(unroll), output.value[1:], self.td_lambda, truncated_t=truncated_t
            )
        loss, metrics = self._total(policy_loss, targets, output, unroll)

        if self.upgo_weight:
            metrics["upgo_loss"] = losses.split_upgo_loss(
                log_pi_a, log_mu_a, *path, truncated_t=truncated_t, mask=mask
            )
            loss += self.upgo_weight * metrics["upgo_loss"]
        if self.policy_cloning_weight:
            metrics["policy_cloning_loss"] = losses.policy_cloning_loss(
                acting_logits(output),
                unroll.logits,
                legal=unroll.legal,
                mask=mask & unroll.replayed,
            )
            loss += self.policy_cloning_weight * metrics["policy_cloning_loss"]
        if self.value_cloning_weight:
            metrics["value_cloning_loss"] = losses.value_cloning_loss(
                output.value[:-1], unroll.value[:-1], mask=mask & unroll.replayed
            )
            loss += self.value_cloning_weight * metrics["value_cloning_loss"]
        return loss, metrics


@dataclasses.dataclass(frozen=True, kw_only=True)
class PPO(_PolicyAndValue):
    """The clipped objective, on GAE from the actor's values, standardised in each minibatch.

    Attributes:
        per_head: MAPPO: each head is an agent, whose own ratio is clipped. All share the
            advantage, and their losses add.
    """

    lambda_: float = 0.95
    epsilon: float = 0.2
    per_head: bool = False

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        mask, v_tm1, v_t = unroll.mask, unroll.value[:-1], unroll.value[1:]
        advantages = losses.gae(
            v_tm1, v_t, *self.rewards(unroll), self.lambda_, truncated_t=unroll.truncated
        )
        log_pi_a = log_probs(acting_logits(output), unroll.action, unroll.legal)
        log_mu_a = log_probs(unroll.logits, unroll.action, unroll.legal)
        log_rho = jnp.stack([log_pi_a[head] - log_mu_a[head] for head in log_pi_a])
        log_rho = log_rho if self.per_head else log_rho.sum(axis=0, keepdims=True)

        centred = advantages - masked_mean(advantages, mask)
        standardised = centred / (jnp.sqrt(masked_mean(centred**2, mask)) + 1e-8)
        policy_loss = jax.vmap(
            lambda each: losses.ppo_loss(each, standardised, epsilon=self.epsilon, mask=mask)
        )(log_rho).sum()
        loss, metrics = self._total(policy_loss, v_tm1 + advantages, output, unroll)
        clipped = masked_mean((jnp.abs(jnp.expm1(log_rho)) > self.epsilon).mean(axis=0), mask)
        return loss, metrics | {"clipped_share": clipped}


@dataclasses.dataclass(frozen=True, kw_only=True)
class QLearning:
    """One-step Q-learning with a Huber loss. Each head has action values of its own.

    It bootstraps from the reference network if the learner keeps one, and else from the live
    one, as Kabaghe and Roy do.
    """

    rewards: Rewards = dataclasses.field(default_factory=Rewards)

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        r_t, discount_t = self.rewards(unroll)
        q_tm1, q_t = acting_logits(output), (output if reference is None else reference).logits
        per_head = [
            losses.q_learning_loss(
                q_tm1[head],
                unroll.action[head],
                r_t,
                discount_t,
                q_t[head][1:],
                legal_t=unroll.steps.legal[head][1:],
                mask=unroll.mask,
            )
            for head in q_tm1
        ]
        mean_q = jnp.stack(
            [masked_mean(q.mean(axis=-1), unroll.mask) for q in q_tm1.values()]
        ).mean()
        return jnp.stack(per_head).mean(), {"mean_q": mean_q}


@dataclasses.dataclass(frozen=True, kw_only=True)
class CriticWarmUp:
    """The value alone, on plain n-step returns. With a separate critic, the policy stands still."""

    rewards: Rewards = dataclasses.field(default_factory=Rewards)

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        returns = losses.td_lambda_returns(
            *self.rewards(unroll), output.value[1:], 1.0, truncated_t=unroll.truncated
        )
        loss = losses.value_loss(output.value[:-1], returns, mask=unroll.mask)
        return loss, {"value_loss": loss}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Imitation:
    """The cross-entropy of the unroll's actions, summed over heads. An action of −1 is left out.

    The value learns nothing, as in Scheller et al.: the demonstrator's returns are not the agent's.
    """

    def __call__(
        self, output: Output, unroll: Unroll, reference: Output | None
    ) -> tuple[jax.Array, Metrics]:
        logits, legal = acting_logits(output), unroll.legal
        used = {head: label >= 0 for head, label in unroll.action.items()}
        labels = {head: jnp.maximum(label, 0) for head, label in unroll.action.items()}
        loss = losses.imitation_loss(logits, labels, legal=legal, used=used, mask=unroll.mask)
        metrics = {}
        for head in logits:
            right = jnp.where(legal[head], logits[head], -jnp.inf).argmax(axis=-1) == labels[head]
            metrics[f"accuracy_{head}"] = masked_mean(1.0 * right, unroll.mask & used[head])
        return loss, metrics


def acting_logits(output: Output | Commanded) -> dict[str, jax.Array]:
    """The logits of the T steps on which an action was taken."""
    return {head: logits[:-1] for head, logits in output.logits.items()}


def _joint(per_head: dict[str, jax.Array]) -> jax.Array:
    return jnp.stack(list(per_head.values())).sum(axis=0)
