"""A table of numbers as a file holds it, before it is taken for a game."""

from typing import NamedTuple

import numpy as np

from experiments.errors import UserError

MAX_STRATEGIES = 5000


class Table(NamedTuple):
    """What a reader found.

    Attributes:
        values: `[R, C]`, finite.
        rows: Their labels, or nothing.
        columns: Their labels, or nothing.
        percent: Whether the numbers had percent signs.
        notes: What the reader assumed or left out, for the user to check.
    """

    values: np.ndarray
    rows: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    percent: bool = False
    notes: tuple[str, ...] = ()


def check_shape(shape: tuple[int, ...]) -> None:
    """Refuses anything but a matrix within the limit."""
    if len(shape) != 2 or not all(shape):
        raise UserError(f"expected a matrix of payoffs, and found an array of shape {shape}.")
    if max(shape) > MAX_STRATEGIES:
        raise UserError(
            f"the table is {shape[0]:,} by {shape[1]:,}, and the limit is {MAX_STRATEGIES:,} "
            "strategies a side."
        )


def cell_name(row: int, column: int, rows: tuple[str, ...], columns: tuple[str, ...]) -> str:
    """Counts from 1, among the payoffs alone, and adds any labels."""
    return ", ".join(
        f"{axis} {index + 1}" + (f" ({labels[index]!r})" if index < len(labels) else "")
        for axis, index, labels in (("row", row, rows), ("column", column, columns))
    )
