"""Returns, policy losses and regularisers for reinforcement learning: arrays in, arrays out.

Sequences are time-major, `[T, ...]`, with any batch axes. Step t goes from a state worth
`v_tm1[t]` to one worth `v_t[t]`. `discount_t` is 0 at a termination. `truncated_t` marks a time
limit: that step bootstraps from `v_t[t]`, and nothing is carried back across it.

Targets and advantages carry no gradient. Integer and half-precision inputs are computed in
float32. Shapes that disagree raise `ValueError`; nothing is broadcast silently.

rlax does the work wherever it is as correct and as fast, and elsewhere a docstring says why not.
It loads distrax and TensorFlow Probability, so it is imported by the first call that needs it.
"""

from losses.categorical import entropy, kl, log_prob, log_softmax, normalised_entropy
from losses.imitation import imitation_loss, policy_cloning_loss, reference_kl_loss, teacher_kl_loss
from losses.normal import Normal
from losses.policy import clipped_advantage_loss, entropy_loss, policy_gradient_loss, ppo_loss
from losses.returns import VTrace as VTrace
from losses.returns import gae, td_lambda_returns, upgo_returns, vtrace
from losses.split import split_upgo_loss, split_vtrace_loss
from losses.value import q_learning_loss, td_lambda_loss, value_cloning_loss, value_loss

__all__ = [
    "Normal",
    "clipped_advantage_loss",
    "entropy",
    "entropy_loss",
    "gae",
    "imitation_loss",
    "kl",
    "log_prob",
    "log_softmax",
    "normalised_entropy",
    "policy_cloning_loss",
    "policy_gradient_loss",
    "ppo_loss",
    "q_learning_loss",
    "reference_kl_loss",
    "split_upgo_loss",
    "split_vtrace_loss",
    "td_lambda_loss",
    "td_lambda_returns",
    "teacher_kl_loss",
    "upgo_returns",
    "value_cloning_loss",
    "value_loss",
    "vtrace",
]
