"""Mixed precision: a network's large products in bfloat16, and all else in float32."""

import functools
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
        if type(layer) is nn.Dense:
            own = layer.variables["params"]
            return _product(arguments[0].astype(jnp.float32), own["kernel"]) + own.get("bias", 0)
        return method(arguments[0].astype(dtype)).astype(jnp.float32)

    with nn.intercept_methods(narrow):
        return module.apply({"params": jax.tree.map(lambda x: x.astype(dtype), params)}, *inputs)


_einsum = functools.partial(jnp.einsum, preferred_element_type=jnp.float32)


@jax.custom_vjp
def _product(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """In the kernel's type, with sums in float32. On a CPU, JAX's own gradient is much slower."""
    return _einsum("...i,ij->...j", x.astype(kernel.dtype), kernel)


def _forward(x: jax.Array, kernel: jax.Array) -> tuple[jax.Array, Any]:
    return _product(x, kernel), (x.astype(kernel.dtype), kernel)


def _backward(kept: Any, gradient: jax.Array) -> tuple[jax.Array, jax.Array]:
    (x, kernel), gradient = kept, gradient.astype(kept[1].dtype)
    of_kernel = _einsum("...i,...j->ij", x, gradient).astype(kernel.dtype)
    return _einsum("...j,ij->...i", gradient, kernel), of_kernel


_product.defvjp(_forward, _backward)
