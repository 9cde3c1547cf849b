"""The scalar encoder: a layer for each input, and a context for the choice of action type."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from agents.networks.alphastar.layers import flat
from agents.networks.alphastar.sizes import Size


class ScalarEncoder(nn.Module):
    """Gives the embedding of all, and the context: that of z and of the available types."""

    size: Size

    @nn.compact
    def __call__(self, seen: dict[str, Any], available: jax.Array) -> tuple[jax.Array, jax.Array]:
        def embed(inputs: dict[str, Any]) -> jax.Array:
            each = [nn.Dense(self.size.scalar, name=k)(flat(x)) for k, x in sorted(inputs.items())]
            return nn.relu(jnp.concatenate(each, axis=-1))

        z, so_far = dict(seen["z"]), dict(seen["so_far"])
        order, done = jnp.float32(z.pop("order")), jnp.float32(so_far.pop("order"))
        context = embed(
            {
                "available": available,
                "z_order": order,
                "z_due": due(order, done),
                "z_statistics": (z, so_far),
            }
        )
        own = embed({f"scalar_{name}": x for name, x in seen["scalars"].items()})
        return jnp.concatenate([own, context], axis=-1), context


def due(order: jax.Array, done: jax.Array) -> jax.Array:
    """The first construction of `[M, 20, K + 2]` orders that is still to be `done`, or zeros.

    AlphaStar reads an order with a transformer. A small network needs this shortcut.
    """
    kinds = order[..., :-2]
    up_to = jnp.tri(order.shape[1])  # on a CPU, a product with this is faster than a `cumsum`
    wanted = jnp.einsum("ij,mjk->mik", up_to, kinds)
    open_ = (kinds * (wanted > done[..., :-2].sum(axis=1, keepdims=True))).sum(-1)
    return jnp.einsum("ml,mlk->mk", open_ * (open_ @ up_to.T == 1), order)
