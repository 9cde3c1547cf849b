"""From a file to a zero-sum game: picks the reader, the scale and the number of populations."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.data.tables import arrays, sheets
from experiments.data.tables.table import Table, cell_name
from experiments.errors import UserError, suggest

SUFFIXES = (".npy", ".npz", ".csv", ".tsv", ".pkl", ".pickle")
SCALES = {"payoff": None, "win_rate": 1, "percent": 100}
_ROUNDING = 0.0201  # two win rates, each rounded to a whole percent


class MatrixGame(NamedTuple):
    """A game, and what its user should be told about it.

    Attributes:
        name: The file's stem, or the generator's name.
        payoff: `[R, C]`, the row player's.
        symmetric: Whether one population serves both seats.
        rows: A label for each.
        columns: A label for each.
        notes: Conversions and assumptions.
    """

    name: str
    payoff: np.ndarray
    symmetric: bool
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    notes: tuple[str, ...]

    def fingerprint(self) -> str:
        """Tells games apart by their content."""
        content = f"{self.payoff.shape}{self.symmetric}".encode() + (self.payoff + 0.0).tobytes()
        return hashlib.sha256(content).hexdigest()


def load(path: Path, *, key: str = "", scale: str = "auto", populations: int = 0) -> MatrixGame:
    """Reads any supported file, by its first bytes."""
    if not path.is_file():
        hint = suggest(path.name, [other.name for other in path.parent.glob("*.*")])
        raise UserError(f"There is no payoff file {path}.{hint}")
    with path.open("rb") as file:
        start = file.read(8)
    try:
        if start.startswith(b"\x93NUMPY") or path.suffix == ".npy":
            table = arrays.read_npy(path)
        elif start.startswith(b"PK\x03\x04") or path.suffix == ".npz":
            table = arrays.read_npz(path, key)
        elif start.startswith(b"\x80") or path.suffix in (".pkl", ".pickle"):
            table = arrays.read_pickle(path, key)
        else:
            table = sheets.read(path)
        return from_table(path.stem, table, scale=scale, populations=populations)
    except UserError as error:
        raise UserError(str(error) if str(path) in str(error) else f"{path}: {error}") from None


def from_table(name: str, table: Table, *, scale: str = "auto", populations: int = 0) -> MatrixGame:
    """With `populations` at 0, a table gets one if it is antisymmetric, and else two."""
    payoff, notes = _payoffs(table, scale)
    if not np.abs(payoff).max() < 1e100:
        raise UserError("payoffs must be smaller than 1e100.")
    square = payoff.shape[0] == payoff.shape[1]
    if populations == 1 and not square:
        raise UserError(f"--populations=1 needs a square table, and this one is {payoff.shape}.")
    error = np.abs(payoff + payoff.T).max() if square else np.inf
    unit = np.abs(payoff).max() if payoff is table.values else 1
    same_players = not (table.rows and table.columns) or table.rows == table.columns
    near = error <= (_ROUNDING if same_players else 1e-6) * unit
    symmetric = populations == 1 or (populations == 0 and bool(near))
    if symmetric and error > 1e-6 * unit:
        notes.append(
            f"Averaged each pair's two cells, which disagreed by up to {error:.3g}. "
            "--populations=2 keeps them."
        )
    if not symmetric:
        notes.append(f"The {len(payoff)} rows and {len(payoff.T)} columns each get a population.")
    rows, columns = table.rows, table.columns
    if symmetric:
        payoff, rows = (payoff - payoff.T) / 2, rows or columns
        columns = rows
    rows, columns = (
        labels or tuple(map(str, range(size)))
        for labels, size in zip((rows, columns), payoff.shape, strict=True)
    )
    return MatrixGame(name, payoff, symmetric, rows, columns, (*table.notes, *notes))


def _payoffs(table: Table, scale: str) -> tuple[np.ndarray, list[str]]:
    values = table.values
    scale = _recognise(table) if scale == "auto" else scale
    if not (whole := SCALES[scale]):
        doubtful = values.min() >= 0 and 0 < values.max() <= 100
        return values, [
            "Took the numbers for payoffs, not win rates; see --scale."
        ] if doubtful else []
    for row, column in np.argwhere((values < 0) | (values > whole))[:1]:
        raise UserError(
            f"{cell_name(row, column, table.rows, table.columns)} is {values[row, column]:g}, and "
            f"a win rate is from 0 to {whole}. For plain payoffs, set --scale=payoff."
        )
    unit, formula = (" in percent", "w / 50 − 1") if whole == 100 else ("", "2 w − 1")
    note = f"Converted win rates w{unit} to payoffs {formula}; --scale=payoff keeps the numbers."
    return 2 * values / whole - 1, [note]


def _recognise(table: Table) -> str:
    """A wrong guess changes the unit of NashConv, and no equilibrium."""
    values = table.values
    if values.min() < 0 or not values.any():
        return "payoff"
    if table.percent:
        return "percent"
    if values.max() <= 1:
        return "win_rate"
    return "percent" if 25 < values.max() <= 100 else "payoff"
