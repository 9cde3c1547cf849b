"""Mixed precision: a network's large products in bfloat16, and all else in float32."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from agents.networks.torsos import SMALL

DTYPES = ("float32", "bfloat16")


def apply(module: nn.Module, dtype: str, params: Any, *inputs: Any) -> Any:
    """`module.apply`, with the hidden dense and convolutional layers computed in `dtype`.

    Output layers, LSTMs, norms and softmaxes see rounded parameters but compute in float32: a
    value or a log-probability with 8 bits would drown a small advantage.
    """
    if dtype == "float32":
        return module.apply({"params": params}, *inputs)

    def narrow(method: Callable, arguments: Any, keywords: Any, context: Any) -> Any:
        layer = context.module if context.method_name == "__call__" else None
        if not isinstance(layer, nn.Dense | nn.Conv) or layer.kernel_init is SMALL:
            return method(*arguments, **keywords)
        return method(arguments[0].astype(dtype)).astype(jnp.float32)

    with nn.intercept_methods(narrow):
        return module.apply({"params": jax.tree.map(lambda x: x.astype(dtype), params)}, *inputs)
