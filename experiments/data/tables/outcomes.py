"""What a column of words says of each game: who won, or that nobody did."""

import re

import numpy as np
import pandas as pd

from experiments.data.tables.cells import identity, words

POINTS = {"win": 1.0, "loss": 0.0, "draw": 0.5, "skip": np.nan}
"""The first player's, by the meanings that `--columns` can give to a spelling."""

WORDS = dict.fromkeys(("w", "win", "won", "true", "yes", "1 0"), 1.0)
WORDS |= dict.fromkeys(("l", "loss", "lost", "lose", "false", "no", "0 1"), 0.0)
WORDS |= dict.fromkeys(("d", "draw", "drawn", "tie", "tied", "½", "½ ½"), 0.5)
_REMARK = re.compile(r"(?<=\w)( ?\(.*|\+.*|[ _](wins?|won))$", re.I)  # `tie (bothbad)`, `B+R`


def points(cells: pd.Series, players: pd.DataFrame, seats: list[str], numeric: bool) -> pd.Series:
    """The first player's where a cell names a result, the winner or its seat, and else NaN.

    A seat is named by its heading, by a word of that heading alone, or by that word's initial.
    In a `numeric` column, 1 and 0 are points.
    """
    first, second = ({seat, *seat.split(), *re.findall(r"\b\w", seat)} for seat in seats)
    known = WORDS | dict.fromkeys(first - second, 1.0) | dict.fromkeys(second - first, 0.0)
    known |= {"1": 1.0, "0": 0.0} if numeric else {}
    halved = {cell: re.sub(r"\b(1/2|0[.,]5)\b", "½", cell) for cell in cells.unique()}
    plain = {
        cell: words(_REMARK.sub("", text)) for cell, text in halved.items() if cell[:1].isalnum()
    }
    said = cells.map({cell: known.get(text, np.nan) for cell, text in plain.items()}).astype(float)
    winner, one, two = (c.map(identity) for c in (cells, *(players[i] for i in players)))
    named = pd.Series(np.select([winner == one, winner == two], [1, 0], np.nan), cells.index)
    # Where `H` stands for the home side, `A` is the away side, even if a team is called that.
    return said.fillna(named) if said[named.isna()].isin([0, 1]).any() else named.fillna(said)


def guesses(cells: pd.Series, said: np.ndarray) -> list[str]:
    """A meaning for each of the first spellings that are not understood, for a user to check."""
    unknown = sorted({*cells[np.isnan(said)]}, key=lambda cell: (not cell[:1].isalnum(), cell))
    free = [meaning for meaning in ("win", "loss", "draw") if POINTS[meaning] not in {*said}]
    return [f"{m}={cell}" for m, cell in zip([*free, *["skip"] * 9], unknown, strict=False)]
