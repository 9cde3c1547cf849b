"""A page's interactive charts, as the figures that plotly.js reads."""

import html
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

COLOURS = ("#2563eb", "#ea580c", "#16a34a", "#9333ea", "#dc2626", "#0891b2", "#a16207", "#db2777")
MOST_POINTS = 400
"""A longer curve is drawn as so many means of neighbouring points."""

type Trace = dict[str, Any]


class Chart(NamedTuple):
    """The title is the page's own text, so that it wraps."""

    title: str
    data: list[Trace]
    layout: dict[str, Any]


class Line(NamedTuple):
    """Lines of one name share a colour and an entry of the legend. A `band` is `(low, high)`."""

    name: str
    x: np.ndarray
    y: np.ndarray
    band: Sequence[ArrayLike] = ()


def lines(title: str, each: Iterable[Line], x: str = "steps", **y_axis: Any) -> Chart:
    data, names = list[Trace](), dict[str, int]()
    for name, steps, values, band in (line for line in each if len(line.x)):
        is_new, own = name not in names, colour(names.setdefault(name, len(names)))
        shared = {"x": _thinned(steps), "name": text(name), "legendgroup": text(name)}
        for index, edge in enumerate(band):
            fill = {"fill": "tonexty", "fillcolor": f"{own}22"} if index else {}
            unseen = {"mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
            data.append(shared | fill | unseen | {"y": _thinned(edge), "showlegend": False})
        style = {"mode": "lines" + "+markers" * (len(steps) < 40), "line": {"color": own}}
        data.append(shared | style | {"y": _thinned(values), "showlegend": is_new})
    axes = {"xaxis": axis(x), "yaxis": {"hoverformat": ".4~g"} | y_axis}
    return Chart(title, data, axes | {"hovermode": "x unified", "showlegend": len(names) > 1})


def heat_map(
    title: str, table: np.ndarray, rows: Sequence[str], columns: Sequence[str], **style: Any
) -> Chart:
    """A cell of NaN stays grey."""
    cells = {"z": numbers(table.round(3)), "x": [*map(text, columns)], "y": [*map(text, rows)]}
    gap = int(len(columns) <= 40)
    cells |= {"type": "heatmap", "xgap": gap, "ygap": gap, "colorbar": {"thickness": 12}}
    cells |= {"hoverongaps": False, "hovertemplate": "%{y} against %{x}: %{z}<extra></extra>"}
    names = {"type": "category", "showgrid": False, "nticks": 12}
    layout = {"xaxis": names, "yaxis": names | {"autorange": "reversed"}, "plot_bgcolor": "#e5e7eb"}
    return Chart(title, [cells | style], layout | {"height": min(130 + 26 * len(rows), 480)})


def axis(title: str) -> dict[str, Any]:
    return {"title": {"text": title}}


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def text(name: str) -> str:
    """plotly.js would read tags in a name."""
    return html.escape(name, quote=False)


def numbers(values: ArrayLike) -> Any:
    """As JSON's lists, which have no NaN."""
    array = np.asarray(values, float)
    return np.ma.masked_invalid(array).tolist()


def _thinned(values: ArrayLike) -> list[float | None]:
    array = np.asarray(values, float)
    starts = np.unique(np.linspace(0, len(array), MOST_POINTS, endpoint=False, dtype=int))
    means = np.add.reduceat(array, starts) / np.diff(starts, append=len(array))
    return numbers([float(f"{mean:.7g}") for mean in means])
