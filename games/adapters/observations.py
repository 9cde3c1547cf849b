"""Turns the values of a Gymnasium observation space into a game's observations.

A stored agent's spec alone tells which reading it needs. So a change that gives other values must
also give another shape or dtype.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from gymnasium import spaces

from games.adapters import images
from games.contract import GameError

type Path = tuple[Any, ...]
"""The keys and indices that lead to a part of an observation."""

_BRIGHTEST = 2**16 - 1
"""A higher bound on an image is no pixel's value, but a way to say that there is no bound."""


class Reading(NamedTuple):
    """How an observation space is understood.

    Attributes:
        shapes: The spec's observation.
        observe: Turns a value of the space into new arrays of those shapes.
        notes: Sentences for the user about what was changed on the way.
        objections: Sentences about parts that no new agent should be trained on.
    """

    shapes: Any
    observe: Callable[[Any], Any]
    notes: tuple[str, ...] = ()
    objections: tuple[str, ...] = ()


type Reader = Callable[[spaces.Space], Reading]


def by_example(space: spaces.Space, observe: Callable[[Any], Any]) -> Reading:
    """The reading with the shapes that `observe` gives for a sample of the space."""
    example = observe(space.sample())
    return Reading(jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), example), observe)


def parts(space: spaces.Space) -> dict[Any, spaces.Space]:
    """The members of a Dict or a Tuple. Other spaces have none."""
    if isinstance(space, spaces.Dict):
        return dict(space.spaces)
    return dict(enumerate(space)) if isinstance(space, spaces.Tuple) else {}


def label(path: Path) -> str:
    """A part as the user would write it: `observation['camera'][0]`."""
    return "observation" + "".join(f"[{key!r}]" for key in path)


def read(space: spaces.Space, without: Path | None = None) -> Reading:
    """Images become `[H, W, C]`, a Dict stays a dict, and all else becomes a vector.

    Args:
        space: The observation space.
        without: A part to leave out, unless nothing would be left beside it.

    Raises:
        GameError: A part has no fixed size.
    """
    return _read(space, (), without, space)


def _read(space: spaces.Space, path: Path, without: Path | None, whole: spaces.Space) -> Reading:
    if isinstance(space, spaces.MultiBinary) and len(space.shape) > 1:
        space = spaces.Box(0, 1, space.shape, np.int8)
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return _nested(space, path, without, whole)
    if isinstance(space, spaces.Box) and (space.dtype == np.uint8 or images.is_image(space)):
        return _array(space, path)
    if not _has_fixed_size(space):
        raise GameError(_unusable(space, path, whole))
    objections = (_unusable(space, path, whole),) if isinstance(space, spaces.Text) else ()
    return _vector(space, path)._replace(objections=objections)


def _nested(space: spaces.Space, path: Path, without: Path | None, whole: spaces.Space) -> Reading:
    members = parts(space)
    kept = [key for key in members if (*path, key) != without] or list(members)
    readings = {key: _read(members[key], (*path, key), without, whole) for key in kept}
    shapes = {str(key): reading.shapes for key, reading in readings.items()}
    notes = tuple(note for reading in readings.values() for note in reading.notes)
    objections = tuple(each for reading in readings.values() for each in reading.objections)
    vectors = all(x.ndim == 1 and x.dtype == np.float32 for x in jax.tree.leaves(shapes))
    holds_mask = without is not None and without[: len(path)] == path
    if isinstance(space, spaces.Tuple) and vectors and not notes and not holds_mask:
        return _vector(space, path)._replace(objections=objections)

    def observe(value: Any) -> dict[str, Any]:
        return {str(key): reading.observe(value[key]) for key, reading in readings.items()}

    return Reading(shapes, observe, notes, objections)


def _vector(space: spaces.Space, path: Path) -> Reading:
    size = spaces.flatdim(space)

    def observe(value: Any) -> np.ndarray:
        vector = np.array(spaces.flatten(space, value), np.float32)
        if len(vector) != size:
            raise GameError(f"{label(path)} has {len(vector)} numbers, but its space has {size}.")
        return vector

    return Reading(jax.ShapeDtypeStruct((size,), np.float32), observe)


def _array(space: spaces.Box, path: Path) -> Reading:
    """An image, or bytes of any shape."""
    is_image = images.is_image(space)
    first = is_image and images.channels_first(space.shape)
    convert, scaling = _conversion(space, is_image)

    def observe(value: Any) -> np.ndarray:
        array = np.asarray(value)
        if array.squeeze().shape != space.low.squeeze().shape:
            shapes = f"the shape {list(array.shape)}, but its space has {list(space.shape)}"
            raise GameError(f"{label(path)} has {shapes}.")
        array = convert(array.reshape(space.shape))
        return images.channels_last(array, bool(first)) if is_image else array

    example = observe(np.zeros(space.shape, space.dtype))
    changes = [scaling] if scaling else []
    if len(space.shape) > 3:
        changes.append("its stacked frames become channels")
    if first:
        changes.append("its channels come first and are moved last")
    given = f"The {label(path)} is {space.dtype}{list(space.shape)}"
    unclear = (
        f"{given}, whose channels could come first or last. Put them first, and add an "
        "axis at the end with `gymnasium.wrappers.ReshapeObservation`, to make [C, H, W, 1]."
    )
    return Reading(
        jax.ShapeDtypeStruct(example.shape, example.dtype),
        observe,
        notes=(f"{given}: {', and '.join(changes)}.",) if changes else (),
        objections=(unclear,) if first is None else (),
    )


def _conversion(space: spaces.Box, is_image: bool) -> tuple[Callable[[Any], np.ndarray], str]:
    """What brings the numbers between 0 and 1 in a network, which divides `uint8` by 255."""
    whole, low, high = space.low.dtype.kind != "f", space.low.min(), space.high.max()
    if whole and low >= 0 and (space.high == 255).all():
        return functools.partial(np.array, dtype=np.uint8), ""
    if whole and low >= 0 and high <= 1:
        dtype = bool if is_image else np.float32
        return functools.partial(np.array, dtype=dtype), "it is read as 0 and 1"
    if low >= 0 and 1 < high <= _BRIGHTEST:
        bound = np.where(space.high > 0, space.high, 1).astype(np.float32)
        scaling = f"it is divided by its upper bounds, of up to {high:g}"
        return lambda array: np.asarray(array / bound, np.float32), scaling
    return functools.partial(np.array, dtype=np.float32), ""


def _has_fixed_size(space: spaces.Space) -> bool:
    try:
        return space.is_np_flattenable and spaces.flatdim(space) >= 0
    except NotImplementedError:  # a space of a library's own, such as Minigrid's missions
        return False


def _unusable(space: spaces.Space, path: Path, whole: spaces.Space) -> str:
    others = [key for key in parts(whole) if key != path[0]]
    wrapper = f"FilterObservation(env, {others})" if others else "TransformObservation"
    remedy = "Drop it" if others else "Turn it into numbers"
    return (
        f"The {label(path)} is a {type(space).__name__}, and networks need numbers of a fixed "
        f"size. {remedy} with `gymnasium.wrappers.{wrapper}`, in a module:factory."
    )
