"""The heads that give each idle unit its order, for a game in the form of `strategy.orders`."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from agents.networks.alphastar.layers import Gated, Quiet, ResBlocks, choose, unfold
from agents.networks.alphastar.sizes import Size
from games.strategy.orders import still_open

_REACH = 2
_AROUND = np.argwhere(np.add.outer(*[abs(np.arange(-_REACH, _REACH + 1))] * 2) <= _REACH)


class OrdersHead(nn.Module):
    """One unit after another, so that each order depends on those before it.

    A unit sees its own embedding, the map around it and the core. An order's logit also points at
    the cell on which it acts. `legal`, `lead` and the results have the K units on their first axis.
    """

    size: Size

    @nn.compact
    def __call__(
        self,
        core: jax.Array,
        context: jax.Array,
        entities: jax.Array,
        skips: list[jax.Array],
        seen: dict[str, Any],
        legal: jax.Array,
        lead: jax.Array,
    ) -> tuple[jax.Array, jax.Array]:
        size, count, masks = self.size, len(legal), seen["masks"]
        board, players = unfold(skips[0]), jnp.arange(len(core))
        y, x = jnp.divmod(jnp.int32(seen["cells"][:, :count].T), board.shape[2])
        wide = jnp.pad(board, [(0, 0), (_REACH, _REACH), (_REACH, _REACH), (0, 0)])
        around = wide[players[:, None], y[..., None] + _AROUND[:, 0], x[..., None] + _AROUND[:, 1]]
        region = skips[-1][players, y >> len(size.channels), x >> len(size.channels)]
        own = [jnp.float32(each[:, :count]).swapaxes(0, 1) for each in (entities, seen["entities"])]
        local = jnp.concatenate([*own, around.reshape(*y.shape, -1), region], axis=-1)
        plan = Gated(size.hidden)(ResBlocks(size.hidden, size.blocks)(core), context)
        wishes = nn.Dense(size.hidden)(local) + plan

        cells = jnp.int32(masks["cell"]).swapaxes(0, 1)
        keys = board.reshape(len(core), -1, board.shape[-1])
        scan = nn.scan(
            _Order,
            variable_broadcast="params",
            split_rngs={"params": False},
            in_axes=(0, nn.broadcast),
        )
        start = jnp.zeros_like(plan), jnp.full((len(core), count), -1), jnp.zeros(len(core), int)
        return scan(name="order")(start, (wishes, cells, legal, lead), (keys, masks))[1]


class _Order(nn.Module):
    @nn.compact
    def __call__(self, carry: Any, unit: Any, given: Any) -> Any:
        (earlier, claimed, spent), (wish, cells, legal, lead), (keys, masks) = carry, unit, given
        x = nn.relu(wish + earlier)
        x = nn.relu(x + nn.Dense(x.shape[-1])(x))
        of_cells = jnp.einsum("mc,mnc->mn", Quiet(keys.shape[-1])(x), keys)
        logits = Quiet(legal.shape[-1])(x) + jnp.take_along_axis(of_cells, cells, axis=1)
        logits, choice = choose(logits, legal & still_open(masks, cells, claimed, spent), lead)

        cell, claims, cost = (  # onnxruntime cannot take them from narrower types
            jnp.take_along_axis(jnp.int32(each), choice[:, None], axis=1)
            for each in (cells, masks["claims"], masks["cost"])
        )
        claimed = jnp.concatenate([jnp.where(claims, cell, -1), claimed[:, :-1]], axis=1)
        earlier += nn.Embed(legal.shape[-1], x.shape[-1])(choice)
        return (earlier, claimed, spent + cost[:, 0]), (logits, choice)
