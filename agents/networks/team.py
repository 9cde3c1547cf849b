"""A torso for units that see each other as rows, and whose actions point at those rows.

It suits a team of n with one head, or a player with a head for each of n units, whose observation
is `own [n, F]` and `others [n, 2n, G]`. The first number of a row is 0 for a unit that is absent. A
unit's last n actions point at the first n of its `others`. The value sees the whole team.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from agents.networks import recurrent
from agents.networks.torsos import SMALL
from games.contract import Spec
from games.cpu import barrier

WIDTH = 32


def is_team(spec: Spec) -> bool:
    """Whether a game has the form that this network needs."""
    seen, sizes, n = spec.observation, {*spec.actions.values()}, spec.agents or len(spec.actions)
    return (
        isinstance(seen, dict)
        and {name: getattr(part, "shape", ())[:-1] for name, part in seen.items()}
        == {"own": (n,), "others": (n, 2 * n)}
        and len(spec.actions if spec.agents else sizes) == 1
        and min(sizes) > n
        and not spec.bounds
    )


class Team(nn.Module):
    """Each unit acts on its own view alone, and the order of the units changes nothing."""

    width: int
    lstm: int
    heads: tuple[tuple[str, int], ...]
    has_heads_for_units: bool

    @nn.compact
    def __call__(self, views: tuple[Any, ...], first: jax.Array, memory: Any) -> Any:
        """`views` holds the team's observation, and for a critic perhaps the opponent's too."""
        own, others = (jnp.concatenate([v[part] for v in views], 2) for part in ("own", "others"))
        n, half = others.shape[3] // 2, max(self.width // 2, 1)
        # The barriers keep XLA from computing an array anew for each use.
        own, others = barrier((own.astype(jnp.float32), others.astype(jnp.float32)))

        def dense(size: int, name: str, x: jax.Array) -> jax.Array:
            return nn.Dense(size, kernel_init=nn.initializers.he_normal(), name=name)(x)

        pairs = dense(half, "other", others) + dense(half, "own", own)[..., None, :]
        pairs = barrier(nn.relu(pairs) * (others[..., :1] != 0))
        x = jnp.concatenate([own, _pool(pairs, n)], axis=-1)
        x = nn.relu(dense(self.width, "unit_1", nn.relu(dense(self.width, "unit_0", x))))
        x, memory = recurrent.remember(self.lstm, x, first, memory)

        whole = nn.relu(dense(self.width, "team", _pool(jnp.where(own[..., :1] != 0, x, 0), n)))
        value = nn.Dense(1, kernel_init=SMALL, name="value")(whole)[..., 0]
        if not self.heads:
            return ({}, value), memory

        def scores(name: str) -> jax.Array:
            query = nn.Dense(half, kernel_init=SMALL, name=name)(x)
            return jnp.einsum("...k,...jk->...j", query, pairs)

        # A move is chosen from a weighted sum of the others' rows, which hold their directions.
        # What is learnt about whom to approach or to flee then serves in every direction.
        pull = jnp.einsum("...j,...jg->...g", 1 + scores("pull"), others)
        plain = nn.Dense(self.heads[0][1] - n, kernel_init=SMALL, name="policy")
        moves = plain(jnp.concatenate([x, pull], axis=-1))
        logits = jnp.concatenate([moves, scores("target")[..., :n]], axis=-1)
        each = jnp.unstack(logits, axis=2) if self.has_heads_for_units else [logits]
        return (dict(zip(dict(self.heads), each, strict=True)), value), memory


def _pool(x: jax.Array, n: int) -> jax.Array:
    """`[..., g·K]` from `[..., g·n, K]`: the mean of each group of n rows."""
    # Fused with its neighbours, the sum would not be vectorised.
    groups = barrier(x).reshape(-1, n, x.shape[-1])
    return barrier(groups.sum(axis=1)).reshape(*x.shape[:-2], -1) / n
