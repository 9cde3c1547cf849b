"""Checks the shapes of a loss's inputs and brings them to a safe precision."""

from collections.abc import Mapping
from typing import Any

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

type Heads = Mapping[str, Any]
"""One array, or one `Normal`, for each argument of a composite action, by name."""


def refusal(message: str) -> dict[str, Any]:
    """Makes a chex assertion raise `ValueError`, with a message that names the arguments."""
    return {"exception_type": ValueError, "custom_message": message}


def floats(**named: ArrayLike) -> list[jax.Array]:
    """Returns arrays of one shape, in one floating type of at least 32 bits."""
    arrays = {name: jnp.asarray(value) for name, value in named.items()}
    shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
    chex.assert_equal_shape(
        list(arrays.values()), **refusal(f"Expected arrays of one shape, got {shapes}.")
    )
    dtype = jnp.result_type(jnp.float32, *arrays.values())
    return [array.astype(dtype) for array in arrays.values()]


def sequences(**named: ArrayLike) -> list[jax.Array]:
    """As `floats`, for arrays that need a time axis."""
    arrays = floats(**named)
    message = f"{', '.join(named)} need a shape [T, ...], got {arrays[0].shape}."
    chex.assert_axis_dimension_gt(arrays[0], 0, 0, **refusal(message))
    return arrays


def shaped(name: str, value: ArrayLike, shape: tuple[int, ...]) -> jax.Array:
    """Returns `value` if it has exactly this shape."""
    array = jnp.asarray(value)
    chex.assert_shape(
        array, shape, **refusal(f"Expected {name} of shape {shape}, got {array.shape}.")
    )
    return array


def booleans(name: str, value: ArrayLike | None, shape: tuple[int, ...], absent: bool) -> jax.Array:
    """Returns an optional mask as booleans of this shape."""
    return jnp.full(shape, absent) if value is None else shaped(name, value, shape).astype(bool)


def coefficient(name: str, value: ArrayLike, like: jax.Array) -> jax.Array:
    """Returns a coefficient that is either a scalar or given for every step."""
    array = jnp.asarray(value, like.dtype)
    return array if array.ndim == 0 else shaped(name, array, like.shape)


def check_heads(heads: Heads, **others: Heads | None) -> None:
    """Raises if there are no heads, or if another mapping names one that does not exist."""
    if not isinstance(heads, Mapping) or not heads:
        raise ValueError("Expected a mapping from head names to arrays, with at least one head.")
    for name, other in others.items():
        if other is not None and not set(other) <= set(heads):
            raise ValueError(f"{name} has heads {sorted(other)}, expected {sorted(heads)}.")


def check_same_heads(heads: Heads, name: str, other: Heads) -> None:
    """Raises unless both mappings have the same heads."""
    check_heads(heads)
    if set(other) != set(heads):
        raise ValueError(f"{name} has heads {sorted(other)}, expected {sorted(heads)}.")
