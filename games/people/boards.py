"""Boards and observations as text, and boards as a page draws them."""

import string
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

_MARKS = np.array([".", "X", "O", *string.ascii_lowercase])


class Board(NamedTuple):
    """A position. A square is named by its column and row, and a move's name has its squares.

    Attributes:
        cells: `[H, W]` short strings, with a dot where a square is empty.
        style: `stones` or `drop` for X and O as discs, or `chess`.
    """

    cells: Any
    columns: Sequence[Any] = ""
    rows: Sequence[Any] = ()
    slant: int = 0
    style: str = "stones"

    def __str__(self) -> str:
        return grid(*self[:4])

    def for_page(self) -> dict[str, Any]:
        cells = np.asarray(self.cells, str)
        columns = self.columns or string.ascii_lowercase[: cells.shape[1]]
        squares = [[f"{x}{y}" for x in columns] for y in self.rows or range(1, len(cells) + 1)]
        return {
            "cells": cells.tolist(),
            "squares": squares,
            "slant": int(self.slant),
            "style": self.style,
        }


def grid(cells: Any, columns: Sequence[Any] = "", rows: Sequence[Any] = (), slant: int = 0) -> str:
    """`[H, W]` short strings, with letters over the columns and numbers from the top row down."""
    cells = np.asarray(cells, str)
    columns = columns or string.ascii_lowercase[: cells.shape[1]]
    size = 1 + max(map(len, [*cells.flat, *map(str, columns)]))
    labelled = zip(["", *(rows or range(1, len(cells) + 1))], [columns, *cells], strict=True)
    return "\n".join(
        (" " * slant * index + f"{label:>2} " + "".join(f"{x:>{size}}" for x in line)).rstrip()
        for index, (label, line) in enumerate(labelled)
    )


def marks(planes: np.ndarray) -> np.ndarray:
    """For `[H, W, C]`, a dot where no plane is set, X for the first, O for the next, and so on."""
    return _MARKS[(planes.argmax(axis=-1) + 1) * planes.any(axis=-1)]


def observation(seen: Any) -> str:
    """One player's, in a game that has no notation. A vector shows its entries that are not 0."""
    lines = []
    for path, part in jax.tree.leaves_with_path(seen):
        name = jax.tree_util.keystr(path, simple=True, separator="/") or "observation"
        if part.ndim == 3 and max(part.shape) < len(_MARKS) - 2:
            lines.append(f"{name}:\n{grid(marks(part), range(part.shape[1]), range(len(part)))}")
        elif name != "turn":
            entries = (f"{i}={part.flat[i]:g}" for i in np.flatnonzero(part))
            lines.append(f"{name}: {' '.join(entries)}")
    return "\n".join(lines)
