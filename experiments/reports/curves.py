"""Says whether a run is getting better, and charts each of its metrics once."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from experiments.evaluation import strength
from experiments.reports import charts, tables
from experiments.reports.charts import Chart, Line
from experiments.reports.records import Record, by_settings

_NOT_CURVES = ("steps", "seconds", "episodes", "updates", "iterations", "min_return", "by_seed")
_MOST_OPPONENTS, _MOST_METRICS = 8, 48
_SCORE = "The score in training, as the mean of the last 50 episodes"
_TITLES = {
    "nash_conv": "The exact NashConv of the population",
    "final_policy_nash_conv": "The exact NashConv of the champion",
    "exploitability": "The gain of a trained exploiter",
    "held_out_loss": "The cross-entropy on the held-out episodes",
    "teacher_kl": "The KL from the teacher",
    "loss": "The cross-entropy in training",
    "mean_return": _SCORE,
}


class Headline(NamedTuple):
    """A metric that tells whether a run is getting better."""

    metric: str
    title: str

    @property
    def opponent(self) -> str:
        return self.metric.removeprefix(strength.PREFIX) * self.metric.startswith(strength.PREFIX)


def headlines(records: Sequence[Record]) -> list[Headline]:
    """Those that the runs have logged, with the most telling first."""
    logged = _logged(records)
    if all(record.league or record.population for record in records):
        met = dict.fromkeys(name for record in records for name in strength.curves(record.rows))
        names = [name for name in [*_TITLES][:3] if name in logged]
        found = [Headline(name, _TITLES[name]) for name in names]
        title = "The champion's result against {}".format
        # Of the usual opponents, the hardest is the last.
        return found + [
            Headline(strength.PREFIX + x, title(x)) for x in [*met][:_MOST_OPPONENTS][::-1]
        ]
    names = ["mean_return"]
    if all("demonstrations" in record.flags for record in records):
        names = ["held_out_loss", "loss"]
    elif all(record.flags.get("agent") for record in records):
        names = ["teacher_kl"]
    return [Headline(name, _TITLES[name]) for name in names if name in logged][:1]


def verdict(record: Record) -> tuple[str, str]:
    """A short answer, and its grounds. A change within the curve's own noise is not clear."""
    first = next(iter(headlines([record])), None)
    if not first or len(values := record.curve(first.metric)[1]) < 2:
        return "It is too early to tell.", "The run has fewer than two measurements."
    low, high = (record.curve(f"{first.metric}/{edge}")[1] for edge in ("low", "high"))
    count, sign = max(len(values) // 10, 1), 1 if first.opponent or first.title == _SCORE else -1
    now, halfway = values[-count:].mean(), values[: (len(values) + 1) // 2][-count:].mean()
    noise = 2 * max(values[-count:].std(), np.diff(values[len(values) // 2 - 1 :]).std())
    noise = np.mean(high - low) / 2**0.5 if len(low) == len(high) > 0 else noise

    def trend(before: float) -> int:
        return int(np.sign(sign * (now - before)) * (abs(now - before) > noise))

    grounds = f"{first.title} went from {tables.number(float(values[0]))} to {tables.number(now)}."
    if len(values) > 3:
        since = ("has not clearly changed", "has improved", "has got worse")[trend(halfway)]
        grounds += f" Since halfway it {since}."
    return ("Not clearly.", "Yes.", "No.")[trend(values[0])], grounds


def leading(records: Sequence[Record]) -> list[Chart]:
    """The headlines. One run has all its opponents in one chart, with the games' intervals."""
    found, drawn = headlines(records), []
    if len(records) == 1 and (met := [each for each in found if each.opponent]):
        found, curves = (
            [each for each in found if not each.opponent],
            strength.curves(records[0].rows),
        )
        each = (
            Line(x.opponent, np.array(steps), np.array(values), band)
            for x in met
            for steps, values, *band in [curves[x.opponent].values()]
        )
        title = (
            "Strength against fixed opponents: the win rate or the mean return, with 95% intervals."
        )
        drawn.append(charts.lines(title, each))
    return [_chart(records, f"{title}.", [metric]) for metric, title in found] + drawn


def details(records: Sequence[Record]) -> list[Chart]:
    """A chart for each other metric that varies, with a line for each learner that logs it."""
    shown = {*_NOT_CURVES, *(each.metric for each in headlines(records))}
    shown |= {"win_rate"} if f"{strength.PREFIX}scripted" in shown else set()
    groups = dict[str, list[str]]()
    for name in _logged(records):
        if name not in shown and not name.startswith(strength.PREFIX):
            groups.setdefault(re.sub(r"^learner_\d+/", "", name), []).append(name)
    drawn = (
        _chart(records, stem.replace("_", " "), [x for x in names if x != stem] or names)
        for stem, names in [*groups.items()][:_MOST_METRICS]
        if stem != "steps" or len(names) > 1
    )
    return [chart for chart in drawn if len({y for line in chart.data for y in line["y"]}) > 1]


def shares(records: Sequence[Record]) -> list[Chart]:
    bars = [
        {"type": "bar", "name": charts.text(label), "x": [*map(charts.text, runs[0].shares)]}
        | {"y": [np.mean([run.shares.get(item, 0) for run in runs]) for item in runs[0].shares]}
        for label, runs in by_settings([record for record in records if record.shares]).items()
    ]
    return [Chart("The share of episodes that reach each item.", bars, {})] * bool(bars)


def _logged(records: Sequence[Record]) -> dict[str, None]:
    return {name: None for record in records for row in record.rows for name in row}


def _chart(records: Sequence[Record], title: str, metrics: Sequence[str]) -> Chart:
    groups = by_settings(records)

    def name(label: str, metric: str) -> str:
        learner = metric.partition("/")[0].replace("_", " ") * (len(metrics) > 1)
        return f"{label * (len(groups) > 1 or not learner)} {learner}".strip()

    each = (
        Line(name(label, metric), *run.curve(metric))
        for label, runs in groups.items()
        for metric in metrics
        for run in runs
    )
    scale = {"type": "log", "exponentformat": "e"} if "nash_conv" in metrics[0] else {}
    return charts.lines(title, each, "iterations" if records[0].league else "steps", **scale)
