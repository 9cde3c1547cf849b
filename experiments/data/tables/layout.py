"""Tells a sheet's titles, labels, totals and footnotes from its payoffs."""

import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from experiments.data.tables import cells
from experiments.errors import UserError

_SUMMARIES = re.compile(r"(grand )?totals?|sum|mean|average|avg", re.I)
_SAMPLE = 40  # cells that show what kind of row it is


class Line(NamedTuple):
    """A line of the file. Its last cell is not blank."""

    number: int
    cells: list[str]


class Layout(NamedTuple):
    """The lines of payoffs, how many each should have, any labels, and what was left out."""

    body: list[Line]
    width: int
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    notes: list[str]


def find(lines: list[Line]) -> Layout:
    """Where the table lies among a file's lines."""
    header, body, notes = _split_off_header(lines)
    rows, body = _split_off_labels(header, body)
    width = statistics.mode(len(line.cells) for line in body)
    columns = tuple(header[1:] if rows and _has_corner(header, rows, width) else header)
    if columns and _SUMMARIES.fullmatch(columns[-1]):
        notes.append(f"Left out the column {columns[-1]!r}.")
        columns = columns[:-1]
        body = [line._replace(cells=line.cells[: len(columns)]) for line in body]
    if len(rows) > 1 and _SUMMARIES.fullmatch(rows[-1]):
        notes.append(f"Left out the row {rows[-1]!r}.")
        rows, body = rows[:-1], body[:-1]
    return Layout(body, len(columns) or width, rows, columns, notes)


def is_data(row: list[str], *, mostly: bool = False) -> bool:
    """Whether a row holds payoffs, past a first cell that may be a label."""
    rest = [cell for cell in row[1:_SAMPLE] if cell] or row
    numbers = sum(map(cells.is_number, rest))
    if mostly:
        return numbers > len(rest) / 2
    return numbers > 0 or (len(row) > 1 and len({*rest}) == 1 and cells.is_hole(rest[0]))


def _split_off_header(lines: list[Line]) -> tuple[list[str], list[Line], list[str]]:
    """The labels of the columns, with any corner; the rows under them; and notes on the rest."""
    data = [line for line in lines if is_data(line.cells, mostly=True)]
    if not data:
        raise UserError("found no table of numbers.")
    width = statistics.mode(len(line.cells) for line in reversed(data))
    # Blank columns to the left of the table. A title may stand in them.
    margin = min(_indent(line) for line in [*data, *(x for x in lines if len(x.cells) >= width)])
    lines = [line._replace(cells=line.cells[min(margin, _indent(line)) :]) for line in lines]
    width -= margin

    # Above the table there may be titles, which are short or have no numbers, and then labels.
    first = next(i for i, line in enumerate(lines) if is_data(line.cells))
    for index in range(first + 1, len(lines) - 1):
        if len(lines[index - 1].cells) >= width - 1 and is_data(
            lines[index - 1].cells, mostly=True
        ):
            break
        if len(lines[index].cells) >= max(width - 1, 2) and not is_data(lines[index].cells):
            first = index + 1
            break
    above, body, header, notes = lines[:first], lines[first:], [], []
    if above and _could_label(above[-1].cells, body, width):
        header = above.pop().cells
    elif len(body) > 1 and _numbers_as_labels(body):
        notes.append(f"Took line {body[0].number} for the labels of the columns.")
        header, body = body[0].cells, body[1:]

    skipped = above
    while len(body[-1].cells) == 1 and not is_data(body[-1].cells):
        if body[-1].cells[0] in header or cells.is_hole(body[-1].cells[0]):
            break  # a row that has lost its numbers
        skipped.append(body.pop())
    notes += [f"Skipped line {n}, {' '.join(filter(None, row))[:60]!r}." for n, row in skipped]
    return header, body, notes


def _indent(line: Line) -> int:
    return next(index for index, cell in enumerate(line.cells) if cell)


def _could_label(row: list[str], body: list[Line], width: int) -> bool:
    first = [line.cells[0] for line in body]
    has_labels = not cells.is_number(first[-1]) or (_count_up(first) and len(first) > 2)
    return len(row) >= max(width - has_labels, min(width, 2)) or (len(row) > 1 and not row[0])


def _numbers_as_labels(body: list[Line]) -> bool:
    """Whether the first row names the columns, though some or all of the names are numbers."""
    top, side = body[0].cells, [line.cells[0] for line in body[1:]]
    if top == side and not cells.is_number(top[0]):
        return True
    if cells.is_number(top[0]):  # as pandas writes a table without its index
        return len(top) == len(side) > 2 and _count_up(top) and top[0] == "0"
    distinct = len(set(side)) == len(side)
    if top[1:] == side and distinct:
        return True
    named = not any(map(cells.is_number, side))
    if named and not top[0]:
        return True
    return _count_up(top[1:]) and (_count_up(side) or (named and len(top) - 1 == len(side) > 2))


def _count_up(labels: Sequence[str]) -> bool:
    return any(list(labels) == [str(start + i) for i in range(len(labels))] for start in (0, 1))


def _split_off_labels(header: list[str], body: list[Line]) -> tuple[tuple[str, ...], list[Line]]:
    first = [line.cells[0] for line in body]
    words = sum(not cells.is_number(cell) and not cells.is_hole(cell) for cell in first)
    width = statistics.mode(len(line.cells) for line in body)
    numbered = len(header) == width and (
        not header[0]
        or header[1:] == first
        or (_count_up(first) and len(first) == width - 1 > 1 and not _count_up(header))
        or (_count_up(first) and _count_up(header[1:]) and not cells.is_number(header[0]))
    )
    one_short = len(header) == width - 1 > 0  # as R writes a table
    if words > len(first) / 2 or numbered or one_short:
        return tuple(first), [line._replace(cells=line.cells[1:]) for line in body]
    return (), body


def _has_corner(header: list[str], rows: tuple[str, ...], width: int) -> bool:
    return bool(header) and (not header[0] or (len(header) != width and tuple(header) != rows))
