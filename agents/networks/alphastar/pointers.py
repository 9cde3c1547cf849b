"""The heads that point at entities. A query is matched with each one's key, and with none's."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from agents.networks.alphastar.heads import Chosen
from agents.networks.alphastar.layers import Quiet, choose, or_none
from agents.networks.alphastar.sizes import Size


class SelectedUnitsHead(nn.Module):
    """A recurrent pointer network. It picks one unit or more, none twice, and then ends.

    `lead`, the logits and the choices have the K selections on their first axis.
    """

    size: Size

    @nn.compact
    def __call__(
        self,
        embedding: jax.Array,
        entities: jax.Array,
        selectable: jax.Array,
        several: jax.Array,
        lead: jax.Array,
    ) -> Chosen:
        size = self.size
        keys, wish = _Keys(size.key)(entities), nn.Dense(size.key)(nn.relu(embedding))
        scan = nn.scan(
            _Pick,
            variable_broadcast="params",
            split_rngs={"params": False},
            in_axes=(0, nn.broadcast),
        )
        zeros = jnp.zeros_like(wish)
        start = ((zeros, zeros), zeros, or_none(selectable))
        (_, picked, _), (logits, choices) = scan(name="pick")(start, lead, (keys, wish, several))
        count = (choices > 0).sum(axis=0).clip(1)[:, None]
        return logits, choices, embedding + nn.Dense(size.embedding)(picked / count)


class TargetUnitHead(nn.Module):
    """One step of such a pointer. No head follows it that needs its choice."""

    size: Size

    @nn.compact
    def __call__(
        self, embedding: jax.Array, entities: jax.Array, targetable: jax.Array, lead: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        query = Quiet(self.size.key)(nn.relu(nn.Dense(self.size.key)(embedding)))
        logits = jnp.einsum("mk,mnk->mn", query, _Keys(self.size.key)(entities))
        return choose(logits, or_none(targetable), lead)


class _Keys(nn.Module):
    width: int

    @nn.compact
    def __call__(self, entities: jax.Array) -> jax.Array:
        none = self.param("none", nn.initializers.normal(1.0), (1, 1, self.width))
        keys = nn.Dense(self.width)(entities)
        return jnp.concatenate([none.repeat(len(keys), axis=0), keys], axis=1)


class _Pick(nn.Module):
    @nn.compact
    def __call__(self, carry: Any, lead: jax.Array, given: Any) -> Any:
        (memory, picked, offered), (keys, wish, several) = carry, given
        x = jnp.concatenate([wish, picked], axis=-1)
        memory, output = nn.OptimizedLSTMCell(wish.shape[-1])(memory, x)
        query = Quiet(wish.shape[-1])(jnp.concatenate([output, wish], axis=-1))
        logits, choice = choose(jnp.einsum("mk,mnk->mn", query, keys), offered, lead)

        places = jnp.arange(offered.shape[-1])
        taken = (places == choice[:, None]) & (places > 0)
        picked += jnp.einsum("mn,mnk->mk", jnp.float32(taken), keys)
        offered = (offered & ~taken & (several & (choice > 0))[:, None]) | (places == 0)
        return (memory, picked, offered), (logits, choice)
