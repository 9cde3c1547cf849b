"""Recognises the images among Gymnasium's spaces, and lays them out as `[H, W, C]`."""

import math

import numpy as np
from gymnasium import spaces

_MOST_COLOURS = 4
_CONVOLVED_SIDE = 36
"""From this height and width on, an image gets a convolutional torso by default."""


def is_image(space: spaces.Box) -> bool:
    """Three axes or more always make an image. Two do if the numbers range as pixels do."""
    if len(space.shape) != 2:
        return len(space.shape) > 2
    pixels = space.low.min() in (0, -1) and space.high.max() in (1, 255)
    return space.dtype == np.uint8 or bool(pixels and min(space.shape) > _MOST_COLOURS)


def channels_first(shape: tuple[int, ...]) -> bool | None:
    """Whether a frame's channels are the first of its three axes, or None if one cannot tell.

    An axis holds channels if it is as short as colours are, if the other two make a square, or if
    it is at most half as long as both of them.
    """
    if len(shape) == 2:
        return False
    first, middle, last = shape[-3:]
    if last <= _MOST_COLOURS or first == middle:
        return False
    if first <= _MOST_COLOURS or middle == last or 2 * first <= min(middle, last):
        return True
    # A small board goes to an MLP, to which the order of the axes means nothing.
    small = min(middle, max(first, last)) < _CONVOLVED_SIDE
    return False if small or 2 * last <= min(first, middle) else None


def channels_last(array: np.ndarray, first: bool) -> np.ndarray:
    """`[H, W, C]` from a frame or a stack of frames, whose oldest gives the first channels."""
    if array.ndim == 2:
        return array[..., None]
    frames = array.reshape(math.prod(array.shape[:-3]), *array.shape[-3:])
    pixels = frames.transpose((2, 3, 0, 1) if first else (1, 2, 0, 3))
    return pixels.reshape(*pixels.shape[:2], -1)
