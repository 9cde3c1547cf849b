"""Puts `vmap`'s axis last, where a CPU is fast."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from games.cpu import barrier


def batch_last[F: Callable](function: F) -> F:
    """Wraps a function of pytrees that also accepts any further axes at the end of its arrays.

    Under `vmap`, the batch becomes such an axis. Vector instructions then run across hundreds of
    games and not across ten units, which is several times faster.
    """
    wrapped: Any = jax.custom_batching.custom_vmap(function)

    @wrapped.def_vmap
    def batched(count: int, has_axis: list[Any], *inputs: Any) -> tuple[Any, Any]:
        def last(x: jax.Array, has_axis: bool) -> jax.Array:
            return jnp.moveaxis(x, 0, -1) if has_axis else x[..., None].repeat(count, axis=-1)

        outputs = wrapped(*jax.tree.map(last, list(inputs), has_axis))
        # Without the barrier, XLA folds the move into the arithmetic and the gain is lost.
        outputs = barrier(outputs)
        outputs = jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), outputs)
        return outputs, jax.tree.map(lambda _: True, outputs)

    return wrapped
