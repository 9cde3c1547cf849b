"""Tells a sheet's titles, labels, totals and footnotes from its matrix."""

import re

import numpy as np
import pandas as pd

from experiments.data.tables.cells import TOTAL, identity, kind, numbers
from experiments.data.tables.sheets import MARGIN
from experiments.data.tables.table import Table, check_shape
from experiments.errors import UserError

_FIGURES = "overall|elo|rating|rank|score|points|pts|games|played|wins|losses|draws|rate|win ?%"
_SUMMARY = re.compile(rf"(.*[ _])?({TOTAL.pattern}|{_FIGURES}|notes?|remarks?)([ _].*)?", re.I)
_KEEP = "--populations=1 leaves it out, and --populations=2 keeps it as one seat's strategy."


def read(sheet: pd.DataFrame, populations: int) -> Table:
    """The matrix, with its columns in the order of its rows if they have the same names."""
    check_shape(sheet.shape, MARGIN)
    top, body, notes = _cut_out(sheet)
    first, second = ([*body.iloc[:, min(i, len(body.T) - 1)]] for i in (0, 1))
    names = {*map(kind, second)} == {"word"} or (len(top) > 3 and top[2:] == second)
    if names and all(re.fullmatch(r"\d+\.?", cell) for cell in first):  # an index, or ranks
        top, body, first = top[1:], body.iloc[:, 1:], second
    counted = _counts_up(first) and (len(first) == len(top) - 1 > 1 or _counts_up(top[1:]))
    corner = top and kind(top[0]) != "number" and (not top[0] or counted or {*first} <= {*top[1:]})
    if (corner and top[1:]) or [*map(kind, first)].count("word") > len(first) / 2:
        top, body = top[1:], body.iloc[:, 1:].set_axis(first)
    for row in np.flatnonzero(body.iloc[:, -1] != "")[: top[-1:] == [""]]:
        raise UserError(f"row {row + 1}, column {len(top)} is one too many, and has no label.")
    body = _players_alone(body.set_axis(top or body.columns, axis=1), populations, notes)
    check_shape(body.shape)
    values, percent = numbers(body)
    rows, columns = (tuple(x for x in axis if isinstance(x, str)) for axis in body.axes)
    table = Table(values, rows, columns, "percent" if percent else "auto", tuple(notes))
    for place, cell in zip(np.argwhere(holes := np.isnan(values)), body.values[holes], strict=True):
        if kind(cell) != "hole":
            raise UserError(f"{table.cell(*place)}, {cell[:40]!r}, is no number; see --columns.")
    return table


def _cut_out(sheet: pd.DataFrame) -> tuple[list[str], pd.DataFrame, list[str]]:
    """The labels of the columns, with any corner; the rows under them; and notes on the rest."""
    texts = [[*filter(None, row)][:40] for row in sheet.values]
    kinds = [{*map(kind, text[1:] or text)} for text in texts]
    if not (data := [i for i, row in enumerate(kinds) if "number" in row or row == {"hole"}]):
        raise UserError(
            "found no table of numbers. If it lists two players and a result on each line, name "
            "those columns, as in --columns=1,2,3."
        )
    ends = ((sheet != "").values * np.arange(1, len(sheet.columns) + 1)).max(axis=1)
    width = np.sort(ends[data])[len(data) // 2]
    full = next(i for i in data if ends[i] >= width)
    short = kind(texts[full][0]) != "number" or _counts_up([texts[i][0] for i in data])
    wide = [i for i in range(full) if ends[i] >= max(width - short, min(width, 2))]
    heads = [i for i in wide if i not in data and (len(texts[i]) > 1 or width <= 2)]
    start = heads[-1] if heads else data[0]
    last = max(i for i, t in enumerate(texts) if i == data[-1] or t[2:] or t[0] in texts[start])
    skipped = [*range(start), *range(last + 1, len(sheet))]
    notes = [f"Skipped line {sheet.index[i]}, {' '.join(texts[i])[:60]!r}." for i in skipped]
    body = sheet.iloc[start : last + 1].loc[:, lambda cells: (cells != "").any()]
    top, side = [*body.iloc[0]], [*body.iloc[1:, 0]]
    if not heads and not (min(body.shape) > 1 and _are_labels(top, side, body.iat[1, 1])):
        return [], body, notes
    notes += [f"Took line {body.index[0]} for the labels of the columns."] * (not heads)
    cornerless = top[0] and not top[-1] and (ends[start] < width or top[:-1] == side)  # as in R
    return ["", *top[:-1]] if cornerless else top, body.iloc[1:], notes


def _are_labels(top: list[str], side: list[str], first_cell: str) -> bool:
    """Whether the first row names the columns, though some or all of the names are numbers."""
    if kind(top[0]) == "number":  # as R writes a matrix, and pandas one without its index
        bare = top[0] == "0" and len(top) == len(side) > 2 and _counts_up(top)
        return bare or top == [*side, ""]
    named, distinct = "number" not in map(kind, side), len({*side}) == len(side)
    same = top[1:] == side or (side[1:] and {*side[1:]} <= {*top} and kind(first_cell) != "hole")
    counted = _counts_up(top[1:]) and (_counts_up(side) or (named and len(top) > len(side) > 2))
    indexed = _counts_up(side) and (kind(top[1]) == "word" or not top[1]) and len(side) > 1
    return bool((same and distinct) or counted or indexed or (named and not top[0] and side[0]))


def _counts_up(labels: list[str]) -> bool:
    return any(labels == [str(start + i) for i in range(len(labels))] for start in (0, 1))


def _players_alone(body: pd.DataFrame, populations: int, notes: list[str]) -> pd.DataFrame:
    """Leaves out totals and figures such as Elo, and gives both axes the players' one order."""
    spelt = {identity(name): name for name in body.index if isinstance(name, str)}
    unmatched = [name for name in body if isinstance(name, str) and name not in body.index]
    body = body.rename(columns={name: spelt.get(identity(name), name) for name in unmatched})
    while populations != 2 and _ends_in_margins(body):
        notes.append(f"Left out the row {body.index[-1]!r} and the column {body.columns[-1]!r}.")
        body = body.iloc[:-1, :-1]
    unique = body.index.is_unique and body.columns.is_unique
    shared = [name for name in body.index if isinstance(name, str) and name in body and unique]
    for axis in ("column", "row"):
        others = [name for name in body if isinstance(name, str) and name not in shared]
        out = [name for name in others if _SUMMARY.fullmatch(name)]
        out *= len(shared) > 1 or len(body.columns) - len(out) == len(body)
        out += [name for name in body.columns[1:][-1:] if TOTAL.fullmatch(str(name))]
        unknown = [name for name in others if name not in out and kind(name) == "word"]
        own = {
            body.at[name, name] for name in shared if name not in out
        }  # one value, in a tournament
        if unknown and len(shared) == len(body) > 1 + (axis == "row") and len(own) == 1:
            if not populations:
                raise UserError(f"only a {axis} is {unknown[0]!r}. {_KEEP}")
            out += unknown * (populations == 1)
        notes += [f"Left out the {axis} {name!r}." for name in dict.fromkeys(out)]
        body = body.drop(columns=out).T
    rows, columns = ([*axis] for axis in body.axes)
    staggered = rows[1:] == columns[:-1] or rows[:-1] == columns[1:]  # as a triangle may be
    same = {*rows} == {*columns} or (populations == 1 and len(shared) > 1)
    if shared and (same or (staggered and "hole" in map(kind, body.values.flat))):
        names = [*dict.fromkeys(columns + rows if rows[:-1] == columns[1:] else rows + columns)]
        counts = all(map(str.isdigit, body.values.flat))  # an unbeaten player has no column
        return body.reindex(index=names, columns=names, fill_value="0" * counts)
    return body


def _ends_in_margins(body: pd.DataFrame) -> bool:
    """Whether the last row and the last column are sums or means of the others."""
    last = body.index[-1], body.columns[-1]
    if min(body.shape) < 3 or not all(isinstance(x, str) and kind(x) == "word" for x in last):
        return False
    if last == ("All", "All") or all(map(TOTAL.fullmatch, last)):
        return True
    values = np.ma.masked_invalid(numbers(body)[0])
    inner, own = values[:-1, :-1], np.equal.outer(body.index[:-1], body.columns[:-1])
    unit = next(
        (10.0**-n for n in range(9) if np.ma.allclose(values, values.round(n), rtol=0)), 1e-8
    )
    slack = unit if np.ptp(values.compressed()) > 20 * unit else 1e-8  # for rounding
    sides = [(inner, own, values[:-1, -1]), (inner.T, own.T, values[-1, :-1])]
    # A player may be the others' mean by chance, but meets itself as they do.
    apart = len({*map(str, inner[own])}) == 1 and str(inner[own][0]) != str(values[-1, -1])
    if not apart and (len(inner) < 3 or len({*values.compressed()}) < 4):
        return False

    def follows(cells: np.ma.MaskedArray, own: np.ndarray, margin: np.ma.MaskedArray) -> bool:
        others = np.ma.masked_where(own, cells)
        errors = [abs(margin - x) for each in (cells, others) for x in (each.sum(1), each.mean(1))]
        if apart:  # pandas weighs a mean by the games, which it does not show
            errors.append(np.ma.maximum(cells.min(1) - margin, margin - cells.max(1)))
        return any(error.count() > 1 and error.max() <= slack for error in errors)

    return all(follows(*side) for side in sides)
