"""From a file to a zero-sum game: picks the reader and the number of populations."""

import hashlib
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.data.tables import arrays, scales
from experiments.data.tables.table import Table, check_shape
from experiments.errors import UserError, suggest
from league import ratings

SUFFIXES = (".npy", ".npz", ".csv", ".tsv", ".xlsx", ".pkl", ".pickle")


class MatrixGame(NamedTuple):
    """A game, and what its user should be told about it."""

    name: str
    payoff: np.ndarray  # [R, C], the row player's
    symmetric: bool  # whether one population serves both seats
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    notes: tuple[str, ...]
    games: np.ndarray  # [R, C], of each pair; boolean if it is known only who has met
    draws: np.ndarray  # [R, C], the share of those that are known to be draws
    seats: np.ndarray | None  # see `Table`

    def fingerprint(self) -> str:
        """Tells games apart by their content."""
        content = f"{self.payoff.shape}{self.symmetric}".encode() + (self.payoff + 0.0).tobytes()
        return hashlib.sha256(content).hexdigest()


def load(
    path: Path, key: str = "", scale: str = "auto", populations: int = 0, columns: tuple = ()
) -> MatrixGame:
    """Reads any supported file, by its first bytes."""
    if not path.is_file():
        hint = suggest(path.name, [other.name for other in path.parent.glob("*.*")])
        raise UserError(f"There is no payoff file {path}.{hint}")
    try:
        table = _read(path, key, scale, populations, columns)
        return from_table(path.stem, table, scale, populations)
    except UserError as error:
        raise UserError(str(error) if str(path) in str(error) else f"{path}: {error}") from None
    except Exception as error:  # a damaged file can make a parser raise nearly anything
        raise UserError(f"{path} is damaged or cut short ({error!r:.200}).") from error


def _read(path: Path, key: str, scale: str, populations: int, columns: tuple) -> Table:
    with path.open("rb") as file:
        start = file.peek(8)
        archive = zipfile.ZipFile(file) if start.startswith(b"PK\3\4") else None
        if start.startswith(b"\x93NUMPY") or path.suffix == ".npy":
            return Table(arrays.read_npy(file))
        if archive and "xl/workbook.xml" not in archive.namelist():
            return Table(arrays.read_npz(archive, key))
        if start.startswith(b"\x80") or path.suffix in (".pkl", ".pickle"):
            return Table(arrays.read_pickle(path, key))
        from experiments.data.tables import lists, matrices, sheets  # pandas is slow to import

        sheet = sheets.read_workbook(path, archive, key) if archive else sheets.read_delimited(path)
    listed = lists.read(sheet, scale, columns) if populations != 2 or columns else None
    return listed or matrices.read(sheet, populations)


def from_table(name: str, table: Table, scale: str = "auto", populations: int = 0) -> MatrixGame:
    """With `populations` at 0, a table gets one if it is a tournament's, and else two."""
    check_shape(table.values.shape)
    table = table._replace(values=(values := np.ascontiguousarray(table.values, np.float64)))
    square, notes, gaps = len(values) == len(values.T), [*table.notes], np.isnan(values)
    if square and (table.listed or len(np.unique(values.diagonal())) == 1) and not gaps.all():
        # A tournament may leave out its diagonal, one half, or both cells of a pair.
        gaps = gaps & ~gaps.T & (np.triu(~gaps & ~gaps.T, 1).any() and not table.listed)
    for place in np.argwhere(gaps | (np.abs(values) >= 1e100))[:1]:
        raise UserError(f"{table.cell(*place)} is missing, NaN or infinite.")
    if (scale := table.scale if scale == "auto" or table.listed else scale) == "auto":
        scale = scales.recognise(table, populations)
    if scale == "score" or (not square and (populations == 1 or scale == "wins")):
        raise UserError("--populations=1 and --scale=wins need a square, and --scale=score a list.")
    payoff, games, symmetric = scales.payoffs(table, scale, notes), ~gaps, populations == 1
    if square and not populations:
        symmetric = table.listed or scales.is_symmetric(table, payoff, scale, notes)
    draws = np.zeros_like(payoff)
    if symmetric:
        payoff = np.where(np.isnan(payoff), -payoff.T, payoff)
        met = ~np.isnan(payoff) & ~np.eye(len(payoff), dtype=bool)
        games = np.where(met, values + values.T, 0) if scale == "wins" else met
        payoff = np.where(met, payoff, 0)
        if table.draws is not None:
            draws = table.draws / np.where(met, games, np.inf)
        elif scale in ("win_rate", "percent") and not populations:
            draws = (-(payoff + payoff.T) / 2).clip(0)
        if (error := np.abs(payoff + payoff.T).max()) > 1e-6 * np.abs(payoff).max():
            notes.append(f"Averaged each pair's two cells, which disagreed by up to {error:.3g}.")
        if unmet := np.triu(~met, 1).sum():
            notes.append(
                f"Pairs that never met, {unmet:,} in all, get the payoff that Elo expects."
            )
        payoff = ratings.completed((payoff - payoff.T) / 2, games)
    else:
        if square and np.isnan(payoff.diagonal()).all():
            payoff = np.where(np.eye(len(payoff)), np.nanmedian(payoff + payoff.T) / 2, payoff)
        for place in np.argwhere(np.isnan(payoff))[:1]:
            raise UserError(f"{table.cell(*place)} is missing, which only --populations=1 allows.")
        notes.append(f"The {len(payoff)} rows and {len(payoff.T)} columns each get a population.")
    rows = (table.rows or table.columns * symmetric) or tuple(map(str, range(len(payoff))))
    columns = rows if symmetric else table.columns or tuple(map(str, range(len(payoff.T))))
    return MatrixGame(
        name, payoff, symmetric, rows, columns, tuple(notes), games, draws, table.seats
    )
