"""Splits a team's observation into what each of its agents sees.

A part whose name begins with `view` has a row for each of the n agents. A part named `state` is for
the value alone. Every agent sees all other parts, and its own `slot` in the team.
"""

from typing import Any

import jax
import jax.numpy as jnp

from games.contract import Spec

STATE = "state"


def has_views(spec: Spec) -> bool:
    """Whether each agent of a team acts on a view of its own."""
    parts = spec.observation if spec.agents and isinstance(spec.observation, dict) else {}
    rows = {x.shape[:1] for k in parts if k.startswith("view") for x in jax.tree.leaves(parts[k])}
    return rows == {(spec.agents,)}


def by_agent(observation: dict[str, Any], agents: int) -> dict[str, Any]:
    """`[N·n, ...]` from `[N, ...]`."""

    def rows(name: str, part: Any) -> Any:
        if name.startswith("view"):
            return jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), part)
        return jax.tree.map(lambda x: x.repeat(agents, axis=0), part)

    teams = len(jax.tree.leaves(observation)[0])
    parts = {name: rows(name, part) for name, part in observation.items() if name != STATE}
    return parts | {"slot": jnp.tile(jnp.eye(agents), (teams, 1))}


def of_one_agent(spec: Spec) -> Any:
    """The shapes of what a torso is shown."""
    if not has_views(spec):
        return spec.observation
    one = jax.tree.map(lambda x: jax.ShapeDtypeStruct((1, *x.shape), x.dtype), spec.observation)
    each = jax.eval_shape(lambda x: by_agent(x, spec.agents), one)
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), each)
