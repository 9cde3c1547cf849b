"""Reads delimited text, Markdown and workbooks into a frame of strings, indexed by line."""

import csv
import io
import re
import zipfile
from pathlib import Path
from unicodedata import normalize

import numpy as np
import openpyxl
import pandas as pd

from experiments.data.tables import logs
from experiments.data.tables.cells import kind
from experiments.data.tables.table import MAX_STRATEGIES, choose
from experiments.errors import UserError
from games.outside.decoding import read_text

MAX_BYTES, MAX_LINES, MARGIN = 50_000_000, 1_000_000, 50  # the margin is for titles and labels


def read_workbook(path: Path, archive: zipfile.ZipFile, key: str) -> pd.DataFrame:
    """The sheet called `key`, or the only one in use. A formula gives its stored result."""
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise UserError(f"it unpacks to over {MAX_BYTES:,} bytes, the limit; save it as CSV.")
    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        for sheet in book:
            sheet.reset_dimensions()  # some programs state a wrong size
        name = choose([sheet.title for sheet in book if any(map(any, sheet.values))], key)
        _check_size(len(widths := [*map(len, book[name].values)]), max(widths))
        rows = book[name].iter_rows(max_col=max(widths), values_only=True)
        return _stripped(pd.DataFrame(rows, dtype=object))


def read_delimited(path: Path) -> pd.DataFrame:
    """Its `attrs` hold the separator, since a semicolon suggests decimal commas."""
    text = re.sub("\r\n?", "\n", read_text(path, MAX_BYTES, "a table in text", UserError))
    if games := logs.rows(text):
        return _stripped(pd.DataFrame([*games.values()], np.array([*games]) - 1, dtype=object))
    _check_size(text.count("\n"), 1)
    text, markdown = re.subn(r"(?m)^(?=.*\|)(?=.*(:-|--|\|-\|))[ \t|:+-]+$", "", text)
    if markdown:
        text = re.sub(r"(?m)^[^|\n]*$|^[ \t]*\||\*\*|`", "", text)
        text = re.sub(r"((?:\\.|[^|\n])+)", _quoted, text)
    elif re.match(r"\s*\(.+,.+,.+\),?\n", text) and "'" in text:  # Python's tuples, one a line
        text = re.sub(r"(?m)^\(|\),?$", "", re.sub("(?<=[( ])'(.*?)'(?=,)", _quoted, text))
    text = re.sub(r"(?m)^#( .*)?$", "", text)
    mark = "|" if markdown else max("\t;,| ", key=lambda mark: _fitness(text[:500_000], mark))
    rows = csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)
    _check_size(text.count("\n"), width := max(map(len, rows), default=0) or 1)
    dialect: dict = {"sep": mark, "skipinitialspace": True, "skip_blank_lines": False}
    frame = pd.read_csv(
        io.StringIO(text), names=range(width), dtype=object, na_filter=False, **dialect
    )
    frame.attrs["separator"] = mark
    return _stripped(frame)


def _stripped(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.fillna("").map(lambda cell: normalize("NFC", str(cell).strip())).astype(object)
    return frame.set_axis(frame.index + 1)[(frame.values != "").any(axis=1)]


def _quoted(cell: re.Match) -> str:
    return '"' + re.sub(r"\\(\W|_)", r"\1", cell[1]).replace('"', '""') + '"'


def _fitness(text: str, mark: str) -> int:
    """A point for each split line and each number. Spaces lose three for each other separator."""
    lines = (line[:2000] for line in text.strip().split("\n")[:MARGIN])
    rows = [next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) for line in lines]
    words = [cell for row in rows for cell in row if kind(cell) != "number"]
    penalty = 3 * sum(bool(re.search("[\t;,|]", word)) for word in words if mark == " ")
    return sum(len(row) + (len(row) > 1) for row in rows) - len(words) - penalty


def _check_size(rows: int, columns: int) -> None:
    side = MAX_STRATEGIES + MARGIN
    if rows > MAX_LINES + MARGIN or columns > side or rows * columns > side**2:
        raise UserError(f"the limit is {MAX_LINES:,} lines and {MAX_STRATEGIES:,}² cells.")
