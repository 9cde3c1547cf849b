"""Writes CSV files in which a spreadsheet takes no name for a formula, a number or a date."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# A plain whole number is shown as it was written, so it needs no guard.
_CHANGED = re.compile(
    rf"(?!(0|[1-9]\d{{0,10}})$)([-=+@'#\s].*|true|false|(?=.*\d)([\d\W]|e|[ap]m|{_MONTH})+)",
    re.I | re.S,
)


def of(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> bytes:
    """Text that would be changed gets an apostrophe in front, which is how people type it."""
    writer = csv.writer(buffer := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    buffer.write(",".join(columns) + "\r\n")
    for row in rows:
        cells = (row[column] for column in columns)
        writer.writerow(
            f"'{x}" if isinstance(x, str) and _CHANGED.fullmatch(x) else x for x in cells
        )
    text = buffer.getvalue()  # Excel needs a byte-order mark to recognise UTF-8
    return text.encode("ascii" if text.isascii() else "utf-8-sig")
