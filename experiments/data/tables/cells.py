"""Numbers and names as people and spreadsheets write them in a cell."""

import contextlib
import functools
import re
import unicodedata

import numpy as np
import pandas as pd

from experiments.errors import UserError

SCORE = re.compile(r"^([\d.,/½]+) ?[-–—−:] ?([\d.,/½]+)$")
TOTAL = re.compile(r"(?i:(grand )?totals?|sum|mean|average|avg)")
_NUMBER = re.compile(r"[+-]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?%?")
_HOLE = re.compile(r"[-?x×*.\\]*|[+-]?(nan|inf|infinity)|#?n/?a|null|none|#[a-z/0]+[!?]", re.I)
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+%?") for mark in ".,"}
_TIDY = str.maketrans("−–—", "---", "\xa0\u202f\u2009'’") | {ord("½"): ".5"}


@functools.lru_cache(maxsize=4096)
def kind(cell: str) -> str:
    """Whether a cell is a "number", a "hole" that is blank or says so, or else a "word"."""
    text = _tidy(cell)
    return "number" if _NUMBER.fullmatch(text) else "hole" if _HOLE.fullmatch(text) else "word"


@functools.lru_cache(maxsize=16384)
def identity(name: str) -> str:
    """What is left of a name without its case, its spaces and a last full stop."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def words(text: str) -> str:
    """The words and numbers of `HomeTeam` or `player_1`, in lower case and with spaces."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[^\W\d_a-z]+|\d+", text)).lower()


def numbers(cells: pd.DataFrame) -> tuple[np.ndarray, bool]:
    """The cells' numbers, with NaN where there is none, and whether they are percentages."""
    codes, distinct = pd.factorize(cells.to_numpy().ravel())
    comma = cells.attrs.get("separator") == ";" and "." not in "".join(distinct)
    texts = [text.replace(",", ".") for text in distinct] if comma else distinct
    with contextlib.suppress(ValueError):  # the usual spellings are many times faster in bulk
        values = np.array([text if text.strip("-") else "nan" for text in texts], np.float64)
        return values[codes].reshape(cells.shape), False
    texts = [_tidy(text) if kind(text) == "number" else "nan" for text in distinct]
    marks = [(max(".,", key=text.rfind), text) for text in texts if "." in text or "," in text]
    sure = {mark: text for mark, text in marks if not _GROUPED[mark].fullmatch(text)}
    found = sure or {mark: text for mark, text in marks if len(re.findall("[.,]", text)) == 1}
    if len(found) == 2 or ("," in found and not sure and not comma):
        raise UserError(f"{found[',']!r} may have decimals or thousands; use decimal points alone.")
    values = np.array([_to_float(text, next(iter(found), ".")) for text in texts])
    if len(signs := {"%" in text: text for text in distinct[np.abs(values) > 0]}) == 2:
        raise UserError(f"{signs[True]!r} has a percent sign and {signs[False]!r} has none.")
    return values[codes].reshape(cells.shape), True in signs


def _to_float(text: str, mark: str) -> float:
    grouping, (whole, *fraction) = ".,".replace(mark, ""), text.removesuffix("%").split(mark)
    with contextlib.suppress(ValueError):
        if grouping not in whole or _GROUPED[grouping].fullmatch(whole):
            return float(".".join([whole.replace(grouping, ""), *fraction]))
    return np.nan


def _tidy(cell: str) -> str:
    text = ("½" if cell == "1/2" else cell).translate(_TIDY).removeprefix("=").strip('"')
    text = re.sub(r"(?<=\d) (?=%|\d{3}\b)|^([+-]) ", r"\1", text)
    # Accountants put a loss in brackets, and some programs put its sign last.
    return re.sub(r"^\((.+)\)$|^(\d.*)-$", r"-\1\2", text)
