"""Running statistics of observations and rewards, which a network keeps among its parameters.

So they are stored, frozen and averaged with the rest. The learner updates them from each batch, and
the optimiser never changes them.
"""

from typing import Any

import jax
import jax.numpy as jnp

KEY = "statistics"
_LIMIT = 5.0
"""Standard deviations, at which an input is clipped."""

_REWARDS_IN_A_UNIT = 10.0
"""With γ = 0.99, independent rewards add up to about so many times their root mean square."""


def blank(observation: Any, axes: int) -> dict[str, Any]:
    """For the float parts of a spec's observation that are no images.

    The agents of a team share their statistics, so a `view` has so many leading `axes` fewer.
    """
    shapes = {
        name: x.shape[axes * name.startswith("view") :]
        for name, x in _named(observation).items()
        if jnp.issubdtype(x.dtype, jnp.floating)
    }
    shapes = {name: shape for name, shape in shapes.items() if len(shape) < 3} | {"rewards": ()}
    return {
        name: {"count": jnp.zeros(()), "mean": jnp.zeros(x), "variance": jnp.ones(x)}
        for name, x in shapes.items()
    }


def standardised(statistics: dict[str, Any], observation: Any) -> Any:
    """An observation whose parts have a mean of 0 and a variance of 1."""

    def of_part(name: str, x: jax.Array) -> jax.Array:
        if (own := jax.lax.stop_gradient(statistics.get(name))) is None:
            return x
        return ((x - own["mean"]) * jax.lax.rsqrt(own["variance"] + 1e-8)).clip(-_LIMIT, _LIMIT)

    parts = [of_part(name, x) for name, x in _named(observation).items()]
    return jax.tree.unflatten(jax.tree.structure(observation), parts)


def updated(params: Any, unroll: Any) -> Any:
    """The parameters with statistics that include an unroll's transitions, if they have any."""
    if not _has_statistics(params):
        return params
    seen = {name: x[:-1] for name, x in _named(unroll.own_observation).items()}
    if unroll.steps.reward is not None:  # imitation reads none
        seen["rewards"] = unroll.steps.reward[1:]
    old = params[KEY]
    new = {name: _merged(old[name], seen[name], unroll.mask) for name in old if name in seen}
    return params | {KEY: old | new}


def reward_unit(params: Any) -> jax.Array | None:
    """What rewards are divided by, so that values are near 1 in any game."""
    if not _has_statistics(params):
        return None
    own = params[KEY]["rewards"]
    square = own["variance"] + own["mean"] ** 2
    return jnp.where(square > 0, _REWARDS_IN_A_UNIT * jnp.sqrt(square), 1)


def with_statistics(params: Any, source: Any) -> Any:
    """The parameters with the statistics of others, if those have any."""
    return params | {KEY: source[KEY]} if _has_statistics(source) else params


def without_statistics(params: Any) -> Any:
    return {k: x for k, x in params.items() if k != KEY} if _has_statistics(params) else params


def _has_statistics(params: Any) -> bool:
    return isinstance(params, dict) and KEY in params


def _merged(old: dict[str, jax.Array], x: jax.Array, mask: jax.Array) -> dict[str, jax.Array]:
    """Chan et al., "Updating formulae and a pairwise algorithm for computing sample variances"."""
    rows = jnp.float32(x).reshape(-1, old["mean"].size)
    weights = jnp.float32(mask).repeat(len(rows) // mask.size)
    count, before = weights.sum(), old["mean"].ravel()
    shift = jnp.matmul(weights, rows - before, precision="highest") / count.clip(1)
    spread = jnp.matmul(weights, (rows - before - shift) ** 2, precision="highest") / count.clip(1)
    share = count / (old["count"] + count).clip(1)
    variance = (1 - share) * (old["variance"].ravel() + share * shift**2) + share * spread
    new = {"mean": before + share * shift, "variance": variance, "count": old["count"] + count}
    return {name: value.reshape(old[name].shape) for name, value in new.items()}


def _named(observation: Any) -> dict[str, Any]:
    """Each name ends in a dot, so that none is `rewards`."""
    leaves = jax.tree.leaves_with_path(observation)
    return {jax.tree_util.keystr(path, simple=True, separator=".") + ".": x for path, x in leaves}
