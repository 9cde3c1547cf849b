"""Turns a Gymnasium action space into a game's heads."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from games.contract import GameError

_WHOLE_NUMBERS = 11
"""A Box of integers is offered as at most so many values, unless `bins` says otherwise."""


class ActionCode(NamedTuple):
    """The heads of an action space, and how a choice for each becomes its action.

    Attributes:
        decode: Takes NumPy's arrays or JAX's.
        bounds: Those of the continuous heads.
    """

    heads: dict[str, int]
    decode: Callable[[Mapping[str, Any]], Any]
    bounds: Mapping[str, tuple[Any, Any]] = {}


def action_code(space: spaces.Space, bins: int = 0, name: str = "action") -> ActionCode:
    """A head for each discrete number, and one for a whole Box of floats unless it has `bins`."""
    match space:
        case spaces.Discrete():
            return ActionCode({name: int(space.n)}, lambda x: _plain(x[name] + int(space.start)))
        case spaces.MultiDiscrete():
            return _array_code(space, name, space.nvec, space.start, 1)
        case spaces.MultiBinary():
            return _array_code(space, name, np.full(space.shape, 2), 0, 1)
        case spaces.Box() if np.issubdtype(space.dtype, np.floating) and not bins:
            ends = (
                np.nan_to_num(end.astype(np.float32)).ravel() for end in (space.low, space.high)
            )
            low, high = (tuple(end.tolist()) for end in ends)
            return ActionCode(
                {name: len(low)}, lambda x: _fitted(space, x[name]), {name: (low, high)}
            )
        case spaces.Box() if space.is_bounded():
            span, most = space.high.astype(float) - space.low, bins or _WHOLE_NUMBERS
            whole = np.issubdtype(space.dtype, np.integer)
            sizes = np.minimum(span + 1, most) if whole else np.full(space.shape, most)
            return _array_code(space, name, sizes, space.low, span / np.maximum(sizes - 1, 1))
        case spaces.Dict():
            return _nested_code(space.spaces, bins, name, dict)
        case spaces.Tuple():
            return _nested_code(dict(enumerate(space)), bins, name, lambda x: tuple(x.values()))
    raise GameError(f"Actions must be discrete, bounded or continuous, but the space is {space}.")


def notes(space: spaces.Space, bins: int) -> list[str]:
    """A sentence about any Box that is not continuous."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.values() if isinstance(space, spaces.Dict) else space
        return [note for part in parts for note in notes(part, bins)][:1]
    if not isinstance(space, spaces.Box) or action_code(space, bins).bounds:
        return []
    most = bins or _WHOLE_NUMBERS
    return [f"Each number of a Box action is offered as up to {most} evenly spaced values."]


def _plain(number: Any) -> Any:
    return number if isinstance(number, jax.Array) else int(number)


def _fitted(space: Any, value: Any) -> Any:
    """Rounding may overshoot a Box's bound by one unit in the last place."""
    value = value.reshape(space.shape)
    value = value.clip(space.low, space.high) if isinstance(space, spaces.Box) else value
    if isinstance(value, jax.Array):
        return value.astype(jax.dtypes.canonicalize_dtype(space.dtype))
    return np.asarray(value, space.dtype)


def _array_code(space: Any, name: str, sizes: np.ndarray, low: Any, stride: Any) -> ActionCode:
    heads = {f"{name}_{index}": int(size) for index, size in enumerate(sizes.flat)}

    def decode(choice: Mapping[str, Any]) -> Any:
        chosen = [choice[head] for head in heads]
        xp = jnp if isinstance(chosen[0], jax.Array) else np
        return _fitted(space, xp.asarray(low + stride * xp.array(chosen).reshape(space.shape)))

    return ActionCode(heads, decode)


def _nested_code(parts: Mapping[Any, Any], bins: int, name: str, pack: Callable) -> ActionCode:
    codes = {key: action_code(part, bins, f"{name}_{key}") for key, part in parts.items()}
    return ActionCode(
        {head: size for code in codes.values() for head, size in code.heads.items()},
        lambda choice: pack({key: code.decode(choice) for key, code in codes.items()}),
        {head: ends for code in codes.values() for head, ends in code.bounds.items()},
    )
