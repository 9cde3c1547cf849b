"""Finds a list's headings, its two columns of players, and what the other columns hold."""

import itertools
import re
import shlex
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from experiments.data.tables import outcomes
from experiments.data.tables.cells import SCORE, TOTAL, kind, numbers, words
from experiments.errors import UserError

_WHO = "(player|agent|team|bot|model|engine|ai|name|id|p)"
SEATS = ("white", "black", "home", "away", "first", "second")
_SECOND = "black|away|second|visitor|opponent|loser"
_PLAYER = rf"(white|home|first|winner|{_SECOND}|row|col|column|i|j|{_WHO}( [012ab])?)( {_WHO})?"
# The words that tell what a column holds. The first role that fits a heading is its own.
_ROLES = {"other": "elo|rating|id|date|seed|round", "win_rate": "rate|winrate|probability"}
_ROLES |= {"draws": "draws|drawn?|ties?|^d$", "wins": "wins?|won|loss|losses|lost|^[wl]$"}
_ROLES |= {"winner": "winner", "result": "result|outcome|res|ftr", "payoff": "payoff|return|reward"}
_ROLES |= {"score": "scores?|goals|points", "games": "games|matches|played|n|count"}
_RESULTS = ("wins", "winner", "result", "win_rate", "payoff", "score")  # by preference


class Columns(NamedTuple):
    """The lines under the headings, with the places of the columns in use."""

    body: pd.DataFrame
    labels: list[str]  # what `--columns` calls each column
    heads: list[str]  # the words of each heading
    players: list[int]
    rest: list[int]  # the columns that may hold results
    chosen: bool  # whether the user has named those
    spellings: dict[str, str]  # the meanings that the user has given to results

    def having(self, role: str) -> list[int]:
        return [i for i in self.rest if _role(self.heads[i]) == role]

    def results(self) -> tuple[str, list[int]]:
        """What the results are, and their columns. Winners and losers need none."""
        ranked = self.heads[self.players[1]].startswith("loser") and "losses" not in self.heads
        if (ranked or self.spellings == {"": "win"}) and not self.chosen:
            return "", []
        role = next(filter(self.having, _RESULTS), "")
        exact = [i for i in self.rest if self.heads[i] == role in ("winner", "result")]
        used = exact or sorted(self.having(role), key=self._is_seconds)
        if self.chosen and (self.spellings or not role) and len(used or self.rest) <= 3:
            return role, used or self.rest
        most = 2 if role in ("wins", "winner", "score", "") else 1
        if not role and len(used) > 1 and {*map(kind, self.body[used].values[0])} != {"number"}:
            used, most = [*filter(self._is_worded, used)], 1
        if len(used) > most or all(map(self._is_seconds, used)):
            few = [i for i in self.rest if 2 <= self.body[i].nunique() <= 4]
            self.ask("it is not clear which columns hold the results", (used or few)[:1])
        return role, used

    def points(self, column: int) -> np.ndarray:
        """The first player's, from a column of words."""
        for line, cell in self.body[column][np.isnan(said := self._said(column))][:1].items():
            self.ask(f"line {line} has the result {cell!r}, which is not known", [column])
        return said

    def drawn(self) -> np.ndarray:
        """The lines on which another column says that the winner and the loser drew."""
        drawn = np.zeros(len(self.body), bool)
        for i in self.rest:
            if self.heads[i] in ("result", "outcome", "score"):
                drawn |= self._said(i) == 0.5
            elif re.fullmatch("(is )?(drawn?|tied?)", self.heads[i]):
                drawn |= self.body[i].str.fullmatch("(?i)1|true|y|yes|x|draw|tie").to_numpy(bool)
        return drawn

    def counts(self, role: str, default: int = 1) -> np.ndarray:
        """The numbers in the first column that has this role or this heading."""
        having = [i for i in self.rest if role and role in (_role(self.heads[i]), self.heads[i])]
        return numbers(self.body[having[:1]])[0][:, 0] if having else np.array(default)

    def ask(self, doubt: str, results: list[int]) -> NoReturn:
        """Stops with a flag that would read the file, and guesses there at unknown spellings."""
        items = [self.labels[i] for i in self.players + results]
        items += [f"{meaning}={cell}" for cell, meaning in self.spellings.items()]
        items += ["win="] * (not results)  # the first player of each line has won
        for i in results:
            items += outcomes.guesses(self.body[i], self._said(i))
        listed = ",".join('"{}"'.format(x.replace('"', '""')) if "," in x else x for x in items)
        raise UserError(
            f"{doubt}. A win is the first player's. Check this reading, and then add it to the "
            f"command: --columns={shlex.quote(listed)}"
        )

    def _said(self, column: int) -> np.ndarray:
        cells, seats = self.body[column], [self.heads[i] for i in self.players]
        numeric = _role(self.heads[column]) != "winner"  # a winner of 1 may be either seat
        said = outcomes.points(cells, self.body[self.players], seats, numeric)
        said *= np.nan if self._is_seconds(column) else 1
        return cells.map(self.spellings).map(outcomes.POINTS).astype(float).fillna(said).to_numpy()

    def _is_worded(self, column: int) -> bool:
        cells = self.body[column]
        known = ~np.isnan(self._said(column)) | cells.str.match(SCORE).to_numpy(bool)
        return "word" in map(kind, cells) and bool(known.all())

    def _is_seconds(self, column: int) -> bool:
        """Whether a column's heading gives it to the second player."""
        one, two, own = ({*self.heads[i].split()} for i in (*self.players, column))
        return bool(own & (two - one | {"loss", "losses", "lost", "l"}))


def find(sheet: pd.DataFrame, chosen: tuple[str, ...]) -> Columns | None:
    """Those that are `chosen`, or that the headings and cells show; nothing in a matrix."""
    sizes = (sheet != "").sum(axis=1)
    if (full := sheet.index[sizes >= max(2, min(sizes.median(), 3))]).empty:
        return None
    body, top = sheet.loc[full[0] : sheet.index[sizes > 1][-1]], [*sheet.loc[full[0]]]
    heads, outcome = [*map(words, top)], "".join(top[2:]).lower() in outcomes.WORDS
    played = (outcome and not re.fullmatch(_PLAYER, heads[0])) or any({*top[:2]} & {*top[2:]})
    if played or any(kind(cell) == "number" or SCORE.match(cell) for cell in top):
        heads = [""] * len(top)  # the first line is a result
    places = {str(i + 1): i for i in body} | {cell: i for i, cell in enumerate(top) if heads[i]}
    spelt = [re.fullmatch(f"({'|'.join(outcomes.POINTS)})=(.*)", item) for item in chosen]
    used = [places.get(item, -1) for item, match in zip(chosen, spelt, strict=True) if not match]
    if used and (len({*used}) < max(2, len(used)) or -1 in used):
        raise UserError(f"--columns takes two or more of {top}, or their numbers from 1.")
    body = body.iloc[int(any(heads)) :]
    body = body[(body != top).any(axis=1)] if any(heads) else body  # joined files repeat headings
    if body.empty or not (used := used or _players(body[:999], top, heads)):
        return None
    if "" in [*body.iloc[-1][used[:2]]] and any(map(TOTAL.fullmatch, body.iloc[-1])):
        body = body[:-1]
    labels = [x if places.get(x) == i else str(i + 1) for i, x in enumerate(top)]
    rest = used[2:] or [i for i in body if i not in used and any(body[i])]
    return Columns(
        body, labels, heads, used[:2], rest, len(used) > 2, {m[2]: m[1] for m in spelt if m}
    )


def _role(head: str) -> str:
    return next((role for role, signs in _ROLES.items() if re.search(rf"\b({signs})\b", head)), "")


def _players(sample: pd.DataFrame, top: list[str], heads: list[str]) -> list[int]:
    """The two columns of names, by their headings or else because they share names."""
    cells = {i: {*sample[i]} for i in sample.columns[:200]}
    named = [i for i in cells if re.fullmatch(_PLAYER, heads[i]) and heads[i] != "id"]
    ranked = [i for i in named if heads[i].startswith(("winner", "loser"))]
    for group in ([i for i in named if i not in ranked], ranked):
        pair = [i for i in group if len(group) == 2 or not heads[i].endswith(" id")]
        listed = len(pair) == 2 and top[pair[1]] not in cells.get(0, ())
        if listed and (any(map(_role, heads)) or "word" in map(kind, cells[pair[1]])):
            return sorted(pair, key=lambda i: bool(re.match(_SECOND, heads[i])))
    for i, j in itertools.combinations([i for i in cells if heads[i] != "winner"], 2):
        names = {name for name in cells[i] & cells[j] if name.lower() not in outcomes.WORDS}
        if any(kind(name) == "word" and re.match(r"\d*[^\W\d]", name) for name in names):
            return [i, j]
    met = {frozenset(pair) for pair in sample.values[:, :2] if all(map(str.isdigit, pair))}
    everyone = {*map(frozenset, itertools.combinations(frozenset().union(*met), 2))}
    if len(met) > 2 and len(top) in (3, 4) and len(sample) != len(top) and met == everyone:
        raise UserError("is this a list of pairs, --columns=1,2, or a matrix, --populations=2?")
    return []
