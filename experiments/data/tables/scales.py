"""Decides what a table's numbers are, and whether its two halves are one population's."""

import numpy as np

from experiments.data.tables.table import Table
from experiments.errors import UserError

SCALES = ("payoff", "win_rate", "percent", "wins", "score")
_FORMULAS = {"win_rate": "2 w − 1", "percent": "w / 50 − 1, as they are in percent"}
_ROUNDING = 0.0201  # in payoffs, of two win rates that are each rounded to a whole percent


def recognise(table: Table, populations: int) -> str:
    """The scale that the numbers have, or a question if they fit two."""
    values, low, high = table.values, np.nanmin(table.values), np.nanmax(table.values)
    plain = "win_rate" if high <= 1 else "percent" if 25 < high <= 100 else "payoff"
    if low < 0 or high == 0 or populations == 2 or not len(values) == len(values.T) > 1:
        return "payoff" if low < 0 or high == 0 else plain
    sums, own = _pair_sums(values), np.unique(np.nan_to_num(values.diagonal()))
    if not sums.size and values[0, 0] not in (0.5, 50):
        raise UserError("each pair has one number. Set --scale to payoff, win_rate or percent.")
    counts = sums.size and not np.nansum(values % 0.5) and (high > 1 or (sums == 1).all())
    if not counts or np.abs(sums - 100).max() <= 1 or len(own) > 1:
        return plain
    if own[0] or (not table.rows and np.array_equal(values, values.T)):
        return "wins" if (sums == 2 * own[0]).all() and high > low and not populations else plain
    named, steady = np.isnan(values[0, 0]) or table.rows, sums.size > 1 and not np.ptp(sums)
    if not steady and (not named or 50 < sums.min() < sums.max() <= 101):
        raise UserError("these numbers could be counts. Set --scale to wins, percent or payoff.")
    return "wins"


def payoffs(table: Table, scale: str, notes: list[str]) -> np.ndarray:
    """With NaN for a blank, and for a pair without games."""
    values, whole = table.values, {"win_rate": 1, "percent": 100}.get(scale, np.inf)
    if scale == "payoff":
        if np.nanmin(values) >= 0 and 0 < np.nanmax(values) <= 100:
            notes.append("Took the numbers for payoffs, not win rates; see --scale.")
        return values
    for place in np.argwhere((values < 0) | (values > whole))[:1]:
        raise UserError(f"{table.cell(*place)} is {values[*place]:g}, outside --scale={scale}.")
    if scale == "wins":
        notes.append("Converted counts to payoffs (wins − losses) / games; see --scale.")
        return (values - values.T) / np.where(values + values.T > 0, values + values.T, np.nan)
    notes.append(f"Converted win rates w to payoffs {_FORMULAS[scale]}; see --scale.")
    return 2 * values / whole - 1


def is_symmetric(table: Table, payoff: np.ndarray, scale: str, notes: list[str]) -> bool:
    """Whether a square table is one population's, or a question if it may be."""
    sums, own, names = _pair_sums(payoff), payoff.diagonal(), {table.rows, table.columns} - {()}
    values, rates, same = table.values, scale != "payoff", len(names) == 1
    slack = (_ROUNDING if len(names) < 2 else 1e-6) * (1 if rates else np.nanmax(np.abs(payoff)))
    blank, zero = np.isnan(own).all(), len(own) > 1 and not values.diagonal().any()
    if (np.abs(sums) <= slack).all():  # so only the diagonal is in question
        return bool(blank or zero or np.abs(2 * own).max() <= slack or (same and min(own) == 1))
    halved = zero and len(own) > 2 and not (np.triu(values).any() and np.tril(values).any())
    draws = rates and (sums <= slack).all() and not halved
    if draws and (blank or (zero and names)):
        notes.append("Took the games that neither player won for draws.")
        return True
    unused = blank or (rates and zero and not np.array_equal(payoff, payoff.T))
    if unused or halved or (draws and same and len(own) > 2 and not own.any()):
        raise UserError(
            "a pair's two cells disagree. --populations=1 averages them, which allows for draws, "
            "and --populations=2 keeps the seats apart. A triangle's other half must be blank."
        )
    return False


def _pair_sums(values: np.ndarray) -> np.ndarray:
    return (sums := values + values.T)[np.triu(~np.isnan(sums), 1)]
