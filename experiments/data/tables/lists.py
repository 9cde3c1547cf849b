"""Reads a list with a line for each match, or for each pair of players."""

import itertools
import re

import numpy as np
import pandas as pd

from experiments.data.tables.cells import kind, numbers
from experiments.data.tables.table import Table, check_shape
from experiments.errors import UserError

_WHO = "(player|agent|team|bot|model|name|id|p)"
_PLAYER = rf"(home|away|white|black|row|col|column|opponent|i|j|{_WHO}( [012ab])?)( {_WHO})?"
# The words that tell what a column holds. The first role that fits a heading is its own.
_ROLES = {"other": "elo|rating|id|date|seed|round", "win_rate": "rate|winrate|probability"}
_ROLES |= {"draws": "draws|drawn?|ties?", "wins": "wins?|won|loss|losses|lost", "winner": "winner"}
_ROLES |= {"result": "result|outcome", "payoff": "payoff|return|reward"}
_ROLES |= {"score": "scores?|goals|points", "games": "games|matches|played|n|count"}
_POINTS = dict(w=1, win=1, true=1, d=0.5, draw=0.5, tie=0.5, l=0, loss=0, false=0)  # noqa: C408
_SCORE = re.compile(r"^([\d.,/½]+) ?[-–—−:] ?([\d.,/½]+)$")


def read(sheet: pd.DataFrame, scale: str, chosen: tuple[str, ...]) -> Table | None:
    """The list as a matrix of wins or of mean results, or nothing if the sheet is no list."""
    sizes = (sheet != "").sum(axis=1)
    if (full := sheet.index[sizes >= max(2, min(sizes.median(), 3))]).empty:
        return None
    body, top = sheet.loc[full[0] : sheet.index[sizes > 1][-1]], [*sheet.loc[full[0]]]
    heads, outcome = [*map(_words, top)], "".join(top[2:]).lower() in _POINTS
    played = (outcome and not re.fullmatch(_PLAYER, heads[0])) or any({*top[:2]} & {*top[2:]})
    if played or any(kind(cell) == "number" or _SCORE.match(cell) for cell in top):
        heads = [""] * len(top)  # the first line is a result
    places = {str(i + 1): i for i in body} | {cell: i for i, cell in enumerate(top)}
    if chosen and (len(chosen) < 2 or {*chosen} - {*places}):
        raise UserError(f"--columns takes two or more of {top}, or their numbers from 1.")
    body = body.iloc[int(any(heads)) :]
    if body.empty or not (used := [places[c] for c in chosen] or _players(body[:999], top, heads)):
        return None
    codes, players = pd.factorize(body[used[:2]].values.ravel())
    check_shape((len(players),) * 2)
    scale, sides = _results(body, scale, used, heads)
    bad = ~np.isfinite(sides) | (sides < 0) & (scale == "wins")
    for line in body.index[bad.any(axis=1) | (body[used[:2]] == "").any(axis=1)][:1]:
        raise UserError(f"line {line} lacks a name or a result: {[*body.loc[line]][:9]}.")
    first, second = np.zeros((2, len(players), len(players)))
    np.add.at(first, (codes[::2], codes[1::2]), sides[:, 0])
    np.add.at(second, (codes[::2], codes[1::2]), sides[:, 1] if scale == "wins" else 1)
    values = first + second.T if scale == "wins" else first / np.where(second, second, np.nan)
    notes = [f"Read lines {body.index[0]} to {body.index[-1]} as {len(players)} players' results."]
    alike = players[pd.Index(players).str.normalize("NFKC").str.lower().str.strip(".").duplicated()]
    notes += [f"Took {name!r} for a new player, though another name is like it." for name in alike]
    return Table(values, (*players,), (*players,), scale, tuple(notes), listed=True)


def _words(heading: str) -> str:
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[^\W\d_a-z]+|\d+", heading)).lower()


def _role(head: str) -> str:
    return next((role for role, words in _ROLES.items() if re.search(rf"\b({words})\b", head)), "")


def _players(sample: pd.DataFrame, top: list[str], heads: list[str]) -> list[int]:
    """The two columns of names, by their headings or else because they share names."""
    if {"winner", "loser"} <= {*heads}:
        return [heads.index("winner"), heads.index("loser")]
    cells = {i: {*sample[i]} for i in sample.columns[:50] if heads[i] != "winner"}
    pair = [i for i in cells if re.fullmatch(_PLAYER, heads[i]) and heads[i] != "id"]
    if len(pair) == 2 and any(map(_role, heads)) and top[pair[1]] not in cells.get(0, ()):
        return sorted(pair, key=lambda i: heads[i].startswith(("black", "away", "opponent")))
    for i, j in itertools.combinations(cells, 2):
        names = {name for name in cells[i] & cells[j] if name.lower() not in _POINTS}
        if any(kind(name) == "word" and re.match(r"\d*[^\W\d]", name) for name in names):
            return [i, j]
    met = {frozenset(pair) for pair in sample.values[:, :2] if all(map(str.isdigit, pair))}
    everyone = {*map(frozenset, itertools.combinations(frozenset().union(*met), 2))}
    if len(met) > 2 and len(top) in (3, 4) and len(sample) != len(top) and met == everyone:
        raise UserError("is this a list of pairs, --columns=1,2, or a matrix, --populations=2?")
    return []


def _results(body: pd.DataFrame, scale: str, used: list, heads: list) -> tuple[str, np.ndarray]:
    """A scale, and for each line either both players' wins or the first one's mean result."""
    one, two, *rest = used
    rest = rest or [i for i in body if i not in used and any(body[i])]
    having = {role: [i for i in rest if _role(heads[i]) == role] for role in (*_ROLES, "")}
    if heads[two] == "loser" and not having["draws"] + having["result"]:
        return "wins", np.tile([1.0, 0.0], (len(body), 1))
    role = next(filter(having.get, ("wins", "winner", "result", "win_rate", "payoff", "score")), "")
    theirs = {*heads[two].split()} - {*heads[one].split()} | {"loss", "losses", "lost"}
    side = {i: bool(theirs & {*heads[i].split()}) for i in having[role]}
    cells = body[sorted(side, key=side.__getitem__)]
    if len(side) > (2 if role in ("wins", "score", "") else 1) or all(side.values()):
        raise UserError("it is not clear which columns hold the results; set --columns.")
    if len(side) == 1 and _SCORE.match((text := cells.iloc[:, 0]).iloc[0]):
        cells = text.str.extract(_SCORE).fillna("").astype(object)
    values, percent = numbers(cells)
    if values.shape[1] == 1 and (role == "winner" or np.isnan(values).all()):
        points = _POINTS | ({heads[one]: 1, heads[two]: 0} if heads[one] else {})
        said = text.map({cell: points.get(_words(cell), np.nan) for cell in text.unique()})
        if role == "winner" or said.isna().any():
            said = said.mask(text == body[one], 1).mask(text == body[two], 0)
        values = said.to_numpy(float)[:, None]
    games, draws = (numbers(body[having[role][:1]])[0] for role in ("games", "draws"))
    halves, seen = draws.sum(axis=1, keepdims=True) / 2, {*values[~np.isnan(values)]}
    if scale == "auto" and (percent or role in ("payoff", "wins", "score")[: len(values.T) + 1]):
        scale = "percent" if percent else role
    if len(values.T) == 2 and scale not in ("wins", "score") and (values.sum(axis=1) > 1).any():
        raise UserError("are the two numbers counts, --scale=wins, or one match's --scale=score?")
    if len(values.T) == 2:
        higher = (1 + np.sign(values - values[:, ::-1])) / 2
        counts = np.where((values > 1) & (np.modf(2 * values)[0] > 0), np.nan, values)  # as 1.700
        return "wins", higher if scale == "score" else counts + halves
    single = scale in ("auto", "wins") and (seen <= {0, 0.5, 1} or seen <= {-1, 0, 1})
    if single or (games.size and scale != "payoff" and role in ("wins", "win_rate")):
        total, top = games if games.size else 1, 100 if percent or max({0, *seen}) > 1 else 1
        share = (1 + values) / 2 if -1 in seen else values / top
        won = values + halves if scale == "wins" else share * total
        return "wins", np.hstack([won, total - won])
    if scale in ("wins", "score") or (scale == "auto" and seen <= {0, 1, 2}):
        raise UserError("the list needs both players' numbers, or the games, or --scale=payoff.")
    return scale, values
