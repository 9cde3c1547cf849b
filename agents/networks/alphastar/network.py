"""The whole: three encoders, the core, the heads in their order, and the values."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from agents.networks.alphastar.core import Core
from agents.networks.alphastar.entities import EntityEncoder
from agents.networks.alphastar.heads import ActionTypeHead, ArgumentHead
from agents.networks.alphastar.location import TargetPointHead
from agents.networks.alphastar.orders import OrdersHead
from agents.networks.alphastar.pointers import SelectedUnitsHead, TargetUnitHead
from agents.networks.alphastar.scalars import ScalarEncoder
from agents.networks.alphastar.sizes import Size
from agents.networks.alphastar.spatial import SpatialEncoder
from agents.networks.alphastar.values import WIN, Values
from games.contract import Action
from games.strategy.commands import (
    DELAY,
    QUEUED,
    TARGET_POINT,
    TARGET_UNIT,
    TYPE,
    leading,
    selections,
)
from games.strategy.orders import are_orders


class Commanded(NamedTuple):
    """An `Output` with more. Every array starts with `[T, B]`.

    Attributes:
        logits: Each head's, given the choices before it. An argument that is not used has choice 0
            alone in play, so it adds nothing to a log-probability, an entropy or a KL.
        action: The choices.
        pseudo_values: For each part of z.
    """

    logits: dict[str, jax.Array]
    value: jax.Array
    action: Action
    pseudo_values: dict[str, jax.Array]


class AlphaStarNetwork(nn.Module):
    """`lead` has, for each head, `[T, B]` choices to follow or `[T, B, A]` noise to choose by."""

    size: Size

    @nn.compact
    def __call__(
        self, views: tuple[Any, ...], first: jax.Array, memory: Any, legal: Action, lead: Action
    ) -> tuple[Commanded, Any]:
        size = self.size
        views, legal, lead = jax.tree.map(
            lambda x: x.reshape(first.size, *x.shape[2:]), (views, legal, lead)
        )
        seen = views[0]
        present = seen["entities"][..., 0] != 0
        entities, of_entities = EntityEncoder(size, name="entities")(seen["entities"], present)
        spatial = SpatialEncoder(size, name="spatial")
        of_map, skips = spatial(seen["map"], entities, seen["cells"], present)
        available = jnp.stack([legal[head] for head in leading(legal)]).any(axis=0)
        of_scalars, context = ScalarEncoder(size, name="scalars")(seen, available)

        x = jnp.concatenate([of_entities, of_map, of_scalars], axis=-1).reshape(*first.shape, -1)
        core, memory = Core(size, name="core")(x, first, memory)
        core = core.reshape(first.size, -1)

        heads = self._orders if are_orders(legal) else self._command
        logits, action = heads(core, context, entities, skips, seen, legal, lead)
        values = Values(size, tuple(sorted(seen["z"])), name="values")(core, context, views)
        output = Commanded(logits, values.pop(WIN), action, values)
        return jax.tree.map(lambda x: x.reshape(*first.shape, *x.shape[1:]), output), memory

    @nn.nowrap
    def _orders(self, *inputs: Any) -> tuple[dict[str, jax.Array], Action]:
        *encoded, legal, lead = inputs
        heads = sorted(legal)
        stacked = (jnp.stack([each[head] for head in heads]) for each in (legal, lead))
        logits, choices = OrdersHead(self.size, name="orders")(*encoded, *stacked)
        return dict(zip(heads, logits, strict=True)), dict(zip(heads, choices, strict=True))

    @nn.nowrap
    def _command(
        self,
        core: jax.Array,
        context: jax.Array,
        entities: jax.Array,
        skips: list[jax.Array],
        seen: dict[str, Any],
        legal: Action,
        lead: Action,
    ) -> tuple[dict[str, jax.Array], Action]:
        size, logits, action = self.size, dict[str, jax.Array](), dict[str, jax.Array]()
        choose_type = ActionTypeHead(size, name=TYPE)
        logits[TYPE], action[TYPE], embedding = choose_type(core, context, legal[TYPE], lead[TYPE])
        mask = jax.tree.map(lambda x: x[jnp.arange(len(core)), action[TYPE]], seen["masks"])

        queues = jnp.column_stack([jnp.ones_like(mask["queued"]), mask["queued"]])
        for head, offered in ((DELAY, legal[DELAY]), (QUEUED, queues)):
            choose = ArgumentHead(size, name=head)
            logits[head], action[head], embedding = choose(embedding, offered, lead[head])

        picks = selections(lead)
        each, chosen, embedding = SelectedUnitsHead(size, name="selected")(
            embedding,
            entities,
            mask["select"],
            mask["several"],
            jnp.stack([lead[h] for h in picks]),
        )
        logits |= dict(zip(picks, each, strict=True))
        action |= dict(zip(picks, chosen, strict=True))

        logits[TARGET_UNIT], action[TARGET_UNIT] = TargetUnitHead(size, name=TARGET_UNIT)(
            embedding, entities, mask["target"], lead[TARGET_UNIT]
        )
        logits[TARGET_POINT], action[TARGET_POINT] = TargetPointHead(size, name=TARGET_POINT)(
            embedding, skips, mask["point"], lead[TARGET_POINT]
        )
        return logits, action
