"""Turns a Gymnasium action space into a game's heads."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from games.contract import GameError

BINS = 11
"""A continuous action is offered as this many evenly spaced values per dimension."""


class ActionCode(NamedTuple):
    """The heads of an action space, and how one choice per head becomes its action."""

    heads: dict[str, int]
    decode: Callable[[Mapping[str, int]], Any]


def action_code(space: spaces.Space, name: str = "action") -> ActionCode:
    """One head for each number in an action."""
    match space:
        case spaces.Discrete():
            return ActionCode({name: int(space.n)}, lambda choice: int(choice[name] + space.start))
        case spaces.MultiDiscrete():
            return _array_code(space, name, space.nvec, space.start, 1)
        case spaces.MultiBinary():
            return _array_code(space, name, np.full(space.shape, 2), 0, 1)
        case spaces.Box() if space.is_bounded():
            span = space.high.astype(float) - space.low
            whole = np.issubdtype(space.dtype, np.integer)
            sizes = np.minimum(span + 1, BINS) if whole else np.full(space.shape, BINS)
            return _array_code(space, name, sizes, space.low, span / np.maximum(sizes - 1, 1))
        case spaces.Dict():
            return _nested_code(space.spaces, name, dict)
        case spaces.Tuple():
            return _nested_code(dict(enumerate(space)), name, lambda parts: tuple(parts.values()))
    raise GameError(f"Actions must be discrete or bounded, but the space is {space}.")


def _array_code(space: Any, name: str, sizes: np.ndarray, low: Any, stride: Any) -> ActionCode:
    heads = {f"{name}_{index}": int(size) for index, size in enumerate(sizes.flat)}
    fit = functools.partial(np.asarray, dtype=space.dtype)

    def decode(choice: Mapping[str, int]) -> np.ndarray:
        value = low + stride * np.reshape([choice[head] for head in heads], space.shape)
        # Rounding may overshoot a Box's bound by one unit in the last place.
        return fit(np.minimum(value, space.high) if isinstance(space, spaces.Box) else value)

    return ActionCode(heads, decode)


def _nested_code(parts: Mapping[Any, spaces.Space], name: str, pack: Callable) -> ActionCode:
    codes = {key: action_code(part, f"{name}_{key}") for key, part in parts.items()}
    return ActionCode(
        {head: size for code in codes.values() for head, size in code.heads.items()},
        lambda choice: pack({key: code.decode(choice) for key, code in codes.items()}),
    )
