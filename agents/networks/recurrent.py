"""An LSTM over `[T, B, ..., features]` that forgets at the start of each episode."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp


def blank(size: int, *batch: int) -> Any:
    """The memory before any step; empty if `size` is 0."""
    return (jnp.zeros((*batch, size)),) * 2 if size else ()


def remember(
    size: int, x: jax.Array, first: jax.Array, memory: Any, name: str = "lstm"
) -> tuple[jax.Array, Any]:
    """The outputs and the next memory, inside a compact module. A size of 0 passes `x` on."""
    if size:
        scan = nn.scan(_Step, variable_broadcast="params", split_rngs={"params": False})
        memory, x = scan(size, name=name)(memory, (x, first))
    return x, memory


class _Step(nn.Module):
    size: int

    @nn.compact
    def __call__(self, memory: Any, inputs: tuple[jax.Array, jax.Array]) -> Any:
        x, first = inputs
        first = jnp.expand_dims(first, range(1, x.ndim))
        memory = jax.tree.map(lambda m: jnp.where(first, 0, m), memory)
        return nn.OptimizedLSTMCell(self.size, name="cell")(memory, x)
