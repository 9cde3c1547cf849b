"""Results over seeds as tables: for a page, as CSV and as LaTeX."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from experiments.evaluation.estimates import FEWEST_SEEDS, estimate
from experiments.evaluation.strength import PREFIX
from experiments.reports import spreadsheet

type Results = Mapping[str, Mapping[str, Sequence[float]]]
"""For each variant and each figure, the values of the seeds."""

# LaTeX's default font prints other signs for these, and pandas does not escape them.
_SIGNS = str.maketrans({"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"})
_TITLES = {
    "nash_conv": "NashConv",
    "elo": "{}'s Elo",
    "lowest_against_past": "lowest win rate against its past",
    "cross_play": "{}'s cross-play",
    "exploitability": "{}'s exploitability",
    "wins_against_bot": "{}'s wins against the bot, in fresh games",
    "wins_against_random": "{}'s wins against random, in fresh games",
    "population_nash_conv": "NashConv of the population",
    "final_policy_nash_conv": "NashConv of the champion",
}


def figures(results: Results) -> list[str]:
    return [*dict.fromkeys(figure for row in results.values() for figure in row)]


def title(figure: str, judged: str = "champion") -> str:
    """What a table's column and a plot both call a figure. A study scores the `judged` agent."""
    if figure.startswith(PREFIX):
        return f"champion against {figure.removeprefix(PREFIX)}"
    return _TITLES[figure].format(judged) if figure in _TITLES else figure.replace("_", " ")


def number(value: Any) -> str:
    if not isinstance(value, int | float):
        return "" if value is None else str(value)
    if isinstance(value, int) or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.2f}" if abs(value) >= 0.1 else f"{value:.2g}"


def cell(figure: str, values: Sequence[float]) -> tuple[str, str]:
    """The interquartile mean, and its interval or, of too few seeds, their values."""
    if not values or (figure == "exploitability" and not any(values)):
        return "no exploit found" * bool(values), ""
    # Values that are close together get the digits that tell them apart.
    show: Any = "{:.4g}".format if 0 < np.ptp(values) < 0.02 else number
    middle, low, high = map(show, estimate(values).values())
    points = ", ".join(map(show, sorted(values))) * (len(values) > 1)
    return middle, points if len(values) < FEWEST_SEEDS else f"{low} to {high}"


def caption(results: Results) -> str:
    counts = {len(values) for row in results.values() for values in row.values()}
    spreads = ["each seed's value"] * any(1 < count < FEWEST_SEEDS for count in counts)
    spreads += ["its 95% bootstrap interval"] * any(count >= FEWEST_SEEDS for count in counts)
    if not spreads:
        return "A figure is that of one seed."
    return f"A figure is the interquartile mean over seeds, with {' or '.join(spreads)}."


def as_files(stem: str, results: Results, judged: str = "champion") -> dict[str, bytes]:
    """STEM.csv, with a row for each variant and figure, and STEM.tex for booktabs."""
    import pandas as pd  # which is slow to import

    most = max((len(values) for row in results.values() for values in row.values()), default=0)
    each = [f"value_{index + 1}" for index in range(most)]
    rows = [
        {"variant": variant, "figure": figure, "seeds": len(values), **estimate(values)}
        | {"low_to_high": "range" if len(values) < FEWEST_SEEDS else "95% bootstrap interval"}
        | dict(itertools.zip_longest(each, values, fillvalue=""))
        for variant, row in results.items()
        for figure, values in row.items()
    ]
    columns = ["variant", "figure", "seeds", "iqm", "low", "high", "low_to_high", *each]

    def text(figure: str, values: Sequence[float]) -> str:
        middle, spread = cell(figure, values)
        return f"{middle} ({spread})" if spread else middle

    cells = [[text(f, row.get(f, ())) for f in figures(results)] for row in results.values()]
    style = pd.DataFrame(cells, [*results], [title(f, judged) for f in figures(results)]).style
    for axis in (0, 1):  # without braces, a name that starts with [ would be an argument of \\
        style.format_index(lambda name: f"{{{name.translate(_SIGNS)}}}", escape="latex", axis=axis)
    latex = f"% {caption(results)}\n{style.to_latex(hrules=True)}".encode(errors="replace")
    return {f"{stem}.csv": spreadsheet.of(columns, rows), f"{stem}.tex": latex}
