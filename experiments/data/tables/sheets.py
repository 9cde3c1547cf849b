"""Reads a matrix from text as spreadsheets save it."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from experiments.data.tables import cells, layout
from experiments.data.tables.layout import Line
from experiments.data.tables.table import MAX_STRATEGIES, Table, cell_name, check_shape
from experiments.errors import UserError
from games.decoding import read_text

MAX_BYTES = 50_000_000
_MAX_LINES = MAX_STRATEGIES + 50  # leaves room for titles and labels
_SEPARATORS = ("\t", ";", ",", "|", " ")


def read(path: Path) -> Table:
    """The table in a CSV or TSV file, or one in columns of spaces."""
    text = read_text(path, MAX_BYTES, "a table in text; use .npy", UserError)
    separator = max(_SEPARATORS, key=lambda separator: _numbers_under(text, separator))
    lines = list(itertools.islice(_lines(text, separator), _MAX_LINES + 1))
    if max([len(lines), *(len(line.cells) for line in lines)]) > _MAX_LINES:
        raise UserError(f"the table is over the limit of {MAX_STRATEGIES:,} strategies a side.")

    body, width, rows, columns, notes = layout.find(lines)
    values, percent = _values(body, width, separator, rows, columns)
    if len(set(rows)) == len(rows) and rows != columns and sorted(rows) == sorted(columns):
        notes.append("Put the columns in the order of the rows.")
        order = [columns.index(label) for label in rows]
        return _whole(Table(values[:, order], rows, rows, percent, tuple(notes)), body, order)
    table = Table(values, rows, columns, percent, tuple(notes))
    return _whole(table, body, range(values.shape[1]))


def _lines(text: str, separator: str) -> Iterator[Line]:
    """Those that are neither blank nor comments."""
    source = io.StringIO(text, newline=None)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            row = [cell.strip() for cell in row]
            while row and not row[-1]:
                row.pop()
            if row and not (re.match(r"#(\s|$)", row[0]) and not layout.is_data(row, mostly=True)):
                yield Line(reader.line_num, row)
    except csv.Error as error:
        raise UserError(f"line {reader.line_num} cannot be read: {error}.") from None


def _numbers_under(text: str, separator: str) -> int:
    try:
        sample = itertools.islice(_lines(text[:500_000], separator), 30)
        return sum(cells.is_number(cell) for line in sample for cell in line.cells[:500])
    except UserError:
        return -1


def _values(
    body: list[Line], width: int, separator: str, rows: tuple[str, ...], columns: tuple[str, ...]
) -> tuple[np.ndarray, bool]:
    """With NaN wherever there is no number, and whether the numbers are percentages."""
    check_shape((len(body), width))
    for row, line in enumerate(body):
        if len(line.cells) > width:
            raise UserError(
                f"line {line.number}: {cell_name(row, width, rows, columns)} is one too many: the "
                f"row has {len(line.cells)} payoffs, and the table has {width} columns."
            )
    grid = [line.cells + [""] * (width - len(line.cells)) for line in body]
    # The two usual spellings are read in bulk, which is many times faster.
    with contextlib.suppress(ValueError):
        return np.array(grid, np.float64), False
    if separator == ";" and not any("." in cell for row in grid for cell in row):
        with contextlib.suppress(ValueError):
            return np.array([[x.replace(",", ".") for x in row] for row in grid], np.float64), False
    distinct = dict.fromkeys(itertools.chain.from_iterable(grid))
    mark = cells.decimal_mark(distinct, separator)
    number = {cell: cells.to_float(cell, mark) for cell in distinct}
    signs = {"%" in cell: cell for cell in distinct if abs(number[cell]) > 0}
    if len(signs) == 2:
        raise UserError(f"{signs[True]!r} has a percent sign and {signs[False]!r} has none.")
    return np.array([[number[cell] for cell in row] for row in grid]), True in signs


def _whole(table: Table, body: list[Line], order: Sequence[int]) -> Table:
    """Names the first hole. A diagonal that is all blank is a tournament's, and means draws."""
    values, holes = table.values, ~np.isfinite(table.values)

    def text(row: int, column: int) -> str:
        return "".join(body[row].cells[order[column] : order[column] + 1])

    size = len(values)
    if size > 1 and np.array_equal(holes, np.eye(size, dtype=bool)):
        pairs = (values + values.T)[~holes]
        blank = all(cells.is_hole(text(i, i)) for i in range(size))
        if blank and np.ptp(pairs) <= 0.03 * np.abs(values[~holes]).max():
            notes = (*table.notes, "Took the blank diagonal for draws.")
            return table._replace(values=np.where(holes, np.median(pairs) / 2, values), notes=notes)
    for row, column in np.argwhere(holes)[:1]:
        cell = text(row, column)
        problem = f"is {cell[:40]!r}, which is not a finite number" if cell else "is empty"
        if order[column] >= len(body[row].cells):
            problem = f"is missing: the row has {len(body[row].cells)} of {len(order)} payoffs"
        place = cell_name(row, column, table.rows, table.columns)
        raise UserError(f"line {body[row].number}: {place} {problem}.")
    return table
