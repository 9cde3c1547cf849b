"""Reads a list with a line for each match, or for each pair of players."""

import numpy as np
import pandas as pd

from experiments.data.tables import columns
from experiments.data.tables.cells import SCORE, identity, numbers
from experiments.data.tables.table import Table, check_shape
from experiments.errors import UserError

_UNPLAYED = ("*", "?", "", "NA", "N/A", "NaN", "nan")


def read(sheet: pd.DataFrame, scale: str, chosen: tuple[str, ...]) -> Table | None:
    """The list as a matrix of wins or of mean results, or nothing if the sheet is no list."""
    if not (found := columns.find(sheet, chosen)):
        return None
    role, used = found.results()
    unplayed = [x for x in _UNPLAYED[: 1 if role == "winner" else None] if x not in found.spellings]
    unplayed += [cell for cell, meaning in found.spellings.items() if meaning == "skip"]
    skipped = found.body[used].isin(unplayed).all(axis=1) & bool(used)
    if (body := found.body[~skipped]).empty:
        raise UserError("no game in the list has a result.")
    scale, values = _results(found._replace(body=body), role, used, scale)
    bad = ~np.isfinite(values) | (values < 0) & (scale == "wins")
    for line in body.index[bad.any(axis=1) | (body[found.players] == "").any(axis=1)][:1]:
        raise UserError(
            f"line {line} lacks a name or a result: {[*body.loc[line]][:9]}. To leave out the "
            "lines with a certain result, add skip=RESULT to --columns."
        )
    pairs, names, notes = _number(body[found.players])
    notes += [f"Read lines {body.index[0]} to {body.index[-1]} as {len(names)} players' results."]
    notes += [f"Left out the games without a result, {skipped.sum():,} in all."] * any(skipped)
    sums = np.zeros((len(values.T), len(names), len(names)))
    np.add.at(sums, (np.arange(len(sums))[:, None], *pairs), values.T)
    table = Table(sums[0], names, names, scale, tuple(notes), listed=True)
    if scale != "wins":
        return table._replace(values=sums[0] / np.where(sums[1], sums[1], np.nan))
    seats = sums if _shows_seats(found.heads[found.players[1]], *sums) else None
    return table._replace(values=sums[0] + sums[1].T, draws=sums[2] + sums[2].T, seats=seats)


def _shows_seats(heading: str, first: np.ndarray, second: np.ndarray, draws: np.ndarray) -> bool:
    """Whether the order in a line is that of the seats, and not of merit or of the alphabet."""
    played = first + second > 0
    signs = heading.startswith(columns.SEATS), (played & played.T).any(), (second > draws / 2).any()
    return sum(signs) >= 2 and not heading.startswith(("opponent", "loser"))


def _number(players: pd.DataFrame) -> tuple[np.ndarray, tuple[str, ...], list[str]]:
    """`[2, L]` numbers of each line's players, their names, and notes on other spellings."""
    spelt, spellings = pd.factorize(players.values.ravel())
    owners = pd.factorize(np.array([*map(identity, spellings)], object))[0]
    names = spellings[np.unique(owners, return_index=True)[1]]
    check_shape((len(names),) * 2)
    codes = owners[spelt].reshape(-1, 2).T
    for one, two in players.values[(codes[0] == codes[1]) & (spelt[::2] != spelt[1::2])][:1]:
        raise UserError(f"{one!r} meets {two!r}, but such names are one player's. Rename one.")
    pairs = zip(spellings, names[owners], strict=True)
    return codes, (*names,), [f"Took {x!r} for {name!r}." for x, name in pairs if x != name]


def _results(
    found: columns.Columns, role: str, used: list[int], scale: str
) -> tuple[str, np.ndarray]:
    """A scale, and for each line both players' points and the draws, or a mean result and 1."""
    cells, counted = found.body[used], role in ("wins", "winner", "win_rate") or scale == "wins"
    games, draws = found.counts("games"), found.counts("draws" * counted, 0)
    if not used:
        return "wins", _games(1 - found.drawn() / 2, found.counts("count"))
    if len(used) == 1 and any(map(SCORE.match, cells[used[0]].unique())):
        cells = cells[used[0]].str.extract(SCORE).fillna("").astype(object)
    values, percent = numbers(cells)
    values[np.isinf(values)] = np.nan
    seen = {*values[~np.isnan(values)]}
    single = seen <= {0, 0.5, 1} or seen <= {-1, 0, 1}
    spelt = role == "winner" or {*found.spellings.values()} - {"skip"}
    if len(used) == 1 and (spelt or (single and np.isnan(values).any())):
        return "wins", _games(found.points(used[0]), games)
    if scale == "auto" and (percent or role in ("payoff", "wins", "score")[: len(values.T) + 1]):
        scale = "percent" if percent else role
    if len(used) == 3:  # wins, draws and losses
        values, draws, scale = values[:, ::2], values[:, 1], "wins"
    if len(values.T) == 2:
        if scale == "score":
            return "wins", _games((1 + np.sign(values[:, 0] - values[:, 1])) / 2, 1)
        if scale != "wins" and (values.sum(axis=1) > 1).any():
            raise UserError(
                "are the two numbers counts, --scale=wins, or one match's --scale=score?"
            )
        values = np.where((values > 1) & (values % 0.5 > 0), np.nan, values)  # as 1.700 may be
        return "wins", _record(values[:, 0] + draws / 2, values[:, 1] + draws / 2, draws)
    value, whole = values[:, 0], 100 if percent or max({0, *seen}) > 1 else 1
    if found.having("games") and scale != "payoff" and counted:
        won = value + draws / 2 if scale == "wins" else games * value / whole
        return "wins", _record(won, games - won, draws)
    if single and scale in ("auto", "wins"):
        return "wins", _games((1 + value) / 2 if -1 in seen else value, games)
    if scale in ("wins", "score") or (scale == "auto" and seen <= {0, 1, 2}):
        doubt = "the list needs both players' numbers, the games, --scale=payoff or spellings"
        found.ask(doubt, used)
    if scale == "auto" and role == "win_rate":
        scale = "win_rate" if whole == 1 else "percent"
    return scale, np.column_stack([value, np.ones(len(value))])


def _games(points: np.ndarray, count: np.ndarray | int) -> np.ndarray:
    """The record of games that each gave the first player 1, ½ or 0."""
    return _record(count * points, count * (1 - points), count * (points == 0.5))


def _record(first: np.ndarray, second: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Half a point shows a draw that was not counted."""
    return np.column_stack(
        [first, second, np.maximum(draws, (first % 1 == 0.5) & (second % 1 == 0.5))]
    )
