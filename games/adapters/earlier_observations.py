"""The reading of observation spaces under which agents of release 14b2056 were trained.

Their networks need these very inputs, so nothing here may change.
"""

import functools
from typing import Any

import numpy as np
from gymnasium import spaces

from games.adapters import observations

_NOTE = "The observation is read as it was when the stored agent was trained."


def read(space: spaces.Space) -> observations.Reading:
    """Bytes keep their axes and a Dict stays a dict. All else becomes one float32 vector."""
    reading = observations.by_example(space, functools.partial(_observe, space))
    return reading._replace(notes=(_NOTE,))


def _observe(space: spaces.Space, value: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return {str(name): _observe(part, value[name]) for name, part in space.items()}
    if isinstance(space, spaces.Box) and space.dtype == np.uint8:
        array = np.array(value, np.uint8)
        if array.ndim == 2:
            return array[..., None]
        channels_first = array.ndim == 3 and array.shape[0] <= 4 < array.shape[2]
        return np.moveaxis(array, 0, -1) if channels_first else array
    return np.array(spaces.flatten(space, value), np.float32)
