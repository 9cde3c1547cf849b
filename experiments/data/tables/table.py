"""A table of numbers as a file holds it, before it is taken for a game."""

from typing import NamedTuple

import numpy as np

from experiments.errors import UserError, suggest

MAX_STRATEGIES = 5000


class Table(NamedTuple):
    """What a reader found, and notes on what it assumed or left out."""

    values: np.ndarray  # [R, C], with NaN for a blank
    rows: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    scale: str = "auto"  # what the file says that its numbers are
    notes: tuple[str, ...] = ()
    listed: bool = False  # whether the file is a list of matches or of pairs
    draws: np.ndarray | None = None  # [R, C], where they are counted
    seats: np.ndarray | None = None  # [3, R, C]: the first seat's points, the second's, and draws

    def cell(self, row: int, column: int) -> str:
        """Names a cell. It counts from 1, among the payoffs alone, and adds any labels."""
        places = zip(("row", "column"), (row, column), (self.rows, self.columns), strict=True)
        return ", ".join(f"{a} {i + 1}" + (f" ({s[i]!r})" if s[i:] else "") for a, i, s in places)


def check_shape(shape: tuple[int, ...], margin: int = 0) -> None:
    """Refuses anything but a matrix within the limit, given a margin for titles and labels."""
    if len(shape) != 2 or not all(shape) or max(shape) > MAX_STRATEGIES + margin:
        raise UserError(f"the shape {shape} is no matrix of 1 to {MAX_STRATEGIES:,} a side.")


def choose(names: list[str], key: str) -> str:
    """The array or sheet that `--key` names, or the only one."""
    if key in names or (not key and len(names) == 1):
        return key or names[0]
    raise UserError(f"Set --key to one of {names[:40]}.{suggest(key, names)}")
