"""A demonstrated episode, and the safe reading of the files that hold one."""

import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from games.contract import Action

MAX_BYTES = 2_000_000_000
"""Of one episode's arrays, unpacked."""


class Damaged(ValueError):
    """One episode cannot be read. The others of its set may be sound."""


class Episode(NamedTuple):
    """T steps of one player, in NumPy arrays.

    Attributes:
        observation: `[T + 1, ...]`, from the first to the final one.
        action: `{head: [T]}`, as played. Teams and continuous heads have their further axes.
        label: `{head: [T]}`, to be imitated, or −1 for nothing. It differs from `action` where
            noise overruled the demonstrator.
        reward: `[T]`.
        legal: `{head: [T + 1, A]}`. A head that is left out has no illegal action.
        terminated: False if a time limit or a cut ended it.
        score: Of the whole game, also if the episode was cut short.
        outcome: 1 for a win, 0 for a draw, −1 for a loss, or NaN.
        rating: The player's, or NaN.
        frames: The game's steps that it took to make: with any search, and before subsampling.
    """

    observation: Any
    action: Action
    label: Action
    reward: np.ndarray
    legal: dict[str, np.ndarray]
    terminated: bool
    score: float
    frames: int
    outcome: float = np.nan
    rating: float = np.nan


def read_arrays(path: Path, only: Collection[str] = ()) -> dict[str, np.ndarray]:
    """The arrays of an .npz file, all or `only` some. Nothing is unpickled."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
            if sum(each.file_size for each in members.values()) > MAX_BYTES:
                raise Damaged(f"{path.name} unpacks to over {MAX_BYTES:,} bytes, the limit")
            return {
                name: np.lib.format.read_array(archive.open(member), allow_pickle=False)
                for name, member in members.items()
                if name in only or not only
            }
    except Damaged:
        raise
    except Exception as error:  # zipfile, zlib and NumPy's header parser each have their own
        raise Damaged(f"{path.name} cannot be read: {error}") from None


def numbers(arrays: dict[str, np.ndarray], name: str, *shape: int | None) -> np.ndarray:
    """An array of finite numbers with this shape, in which None is any length."""
    if name not in arrays:
        raise Damaged(f"it has no {name}")
    array = arrays[name]
    sizes = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or any(want not in (None, got) for want, got in sizes):
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise Damaged(f"{name} has the shape {list(array.shape)}, not [{wanted}]")
    if array.dtype.kind not in "biuf" or (array.dtype.kind == "f" and not np.isfinite(array).all()):
        raise Damaged(f"{name} is not all finite numbers")
    return array


def integers(
    arrays: dict[str, np.ndarray], name: str, allowed: range, *shape: int | None
) -> np.ndarray:
    """The same, of whole numbers in a range."""
    array = numbers(arrays, name, *shape)
    if ((array < allowed.start) | (array >= allowed.stop) | (array % 1 != 0)).any():
        raise Damaged(f"{name} is not all whole numbers from {allowed.start} to {allowed.stop - 1}")
    return array.astype(np.int32)
