"""The core: a deep LSTM."""

from typing import Any

import flax.linen as nn
import jax

from agents.networks import recurrent
from agents.networks.alphastar.sizes import Size


def blank(size: Size, batch: int) -> Any:
    """The memory before any step."""
    return (recurrent.blank(size.lstm, batch),) * size.lstm_layers


class Core(nn.Module):
    """Over `[T, B, D]`. Each layer adds to its input, so a deep core trains like a shallow one."""

    size: Size

    @nn.compact
    def __call__(self, x: jax.Array, first: jax.Array, memory: Any) -> tuple[jax.Array, Any]:
        x, kept = nn.LayerNorm()(nn.Dense(self.size.lstm)(x)), list[Any]()
        for layer, state in enumerate(memory):
            output, state = recurrent.remember(self.size.lstm, x, first, state, f"lstm_{layer}")
            x, kept = x + output, [*kept, state]
        return x, tuple(kept)
