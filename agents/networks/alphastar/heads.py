"""The heads that choose from a short list: the action type, the delay and the queued flag.

Like the pointers, each returns its logits, its choice, and the autoregressive embedding with that
choice added.
"""

import flax.linen as nn
import jax

from agents.networks.alphastar.layers import Gated, Quiet, ResBlocks, choose
from agents.networks.alphastar.sizes import Size

type Chosen = tuple[jax.Array, jax.Array, jax.Array]


class ActionTypeHead(nn.Module):
    """The scalar context gates both the choice and the embedding that it starts."""

    size: Size

    @nn.compact
    def __call__(
        self, core: jax.Array, context: jax.Array, offered: jax.Array, lead: jax.Array
    ) -> Chosen:
        size, count = self.size, offered.shape[-1]
        logits = Gated(count)(ResBlocks(size.hidden, size.blocks)(core), context)
        logits, choice = choose(logits, offered, lead)
        code = nn.relu(nn.Embed(count, size.hidden, embedding_init=_UNIT)(choice))
        embedding = Gated(size.embedding)(code, context) + Gated(size.embedding)(core, context)
        return logits, choice, embedding


class ArgumentHead(nn.Module):
    """For the delay, and for whether to queue."""

    size: Size

    @nn.compact
    def __call__(self, embedding: jax.Array, offered: jax.Array, lead: jax.Array) -> Chosen:
        count = offered.shape[-1]
        logits = Quiet(count)(nn.relu(nn.Dense(self.size.hidden // 2)(embedding)))
        logits, choice = choose(logits, offered, lead)
        return logits, choice, embedding + nn.Embed(count, self.size.embedding)(choice)


_UNIT = nn.initializers.normal(1.0)
