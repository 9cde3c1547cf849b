"""Numbers as people and spreadsheets write them in a cell."""

import functools
import re
from collections.abc import Iterable

from experiments.errors import UserError

_NUMBER = re.compile(r"[+-]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?%?")
_HOLE = re.compile(r"|[-?x.]+|[+-]?(nan|inf|infinity)|#?n/?a|null|none|#[a-z/0]+[!?]", re.I)
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+%?") for mark in ".,"}
_TIDY = str.maketrans("−–—", "---", "\xa0\u202f\u2009'’")


def is_number(cell: str) -> bool:
    """Whether a cell is a number, under one decimal mark or the other."""
    return bool(_NUMBER.fullmatch(_tidy(cell)))


def is_hole(cell: str) -> bool:
    """Whether a cell is blank, or says that its number is missing."""
    return bool(_HOLE.fullmatch(_tidy(cell)))


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """The point or the comma, whichever the table uses. The other can only group thousands."""
    sure: dict[str, str] = {}
    unsure: dict[str, str] = {}
    for cell in filter(is_number, cells):
        if marks := re.findall("[.,]", text := _tidy(cell)):
            mark = marks[-1]
            if not _GROUPED[mark].fullmatch(text):
                sure.setdefault(mark, cell)
            elif len(marks) == 1:
                unsure.setdefault(mark, cell)
    if len(sure) == 2:
        raise UserError(f"{sure['.']!r} and {sure[',']!r} have different decimal marks; use one.")
    if sure:
        return next(iter(sure))
    if "," in unsure and (separator != ";" or "." in unsure):
        raise UserError(
            f"the comma in {unsure[',']!r} could mark decimals or thousands. Write the numbers "
            "with a decimal point and no grouping."
        )
    return "," if "," in unsure else "."


def to_float(cell: str, mark: str) -> float:
    """The number without its percent sign, or NaN if the cell has none."""
    if not is_number(cell):
        return float("nan")
    grouping = "," if mark == "." else "."
    whole, *fraction = _tidy(cell).removesuffix("%").split(mark)
    if grouping in whole and not _GROUPED[grouping].fullmatch(whole):
        return float("nan")
    try:
        return float(".".join([whole.replace(grouping, ""), *fraction]))
    except ValueError:
        return float("nan")


@functools.lru_cache(maxsize=4096)
def _tidy(cell: str) -> str:
    text = cell.translate(_TIDY).removeprefix("=").strip('"')
    text = re.sub(r"(?<=\d) (?=%|\d{3}\b)|^([+-]) ", r"\1", text)
    # Accountants put a loss in brackets, and some programs put its sign last.
    return re.sub(r"^\((.+)\)$|^(\d.*)-$", r"-\1\2", text)
