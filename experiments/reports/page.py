"""Self-contained HTML pages."""

import base64
import functools
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from experiments.reports import comparison, curves, league_charts, tables
from experiments.reports.records import Record, by_settings, last_values, measured, over_seeds, read
from experiments.reports.standings import standings
from experiments.runs import files, ownership
from experiments.runs.folder import result_names
from experiments.runs.league_files import StoredLeague

MAX_LEAGUES = 4
"""A page about more runs shows the heat maps and ratings of only the first ones."""

_MOST_MEASURED = 11  # the three kinds of exploitability, and eight opponents
_COLUMNS = (
    *("steps", "seconds", "steps_per_second", "held_out_loss"),
    *("episodes", "mean_return", "win_rate"),
)
_LEAGUE_COLUMNS = (
    "iterations",
    "updates",
    "seconds",
    "players",
    "nash_conv",
    "final_policy_nash_conv",
)


def conclude(folder: Path, summary: dict[str, Any]) -> None:
    """Leaves a finished run's summary and its report in its folder."""
    files.write_json(folder / "summary.json", summary)
    write(folder / "report.html", read([folder]))
    print(f"Report: {folder / 'report.html'}", file=sys.stderr)


def conclude_results(
    workdir: Path,
    script: str,
    summary: dict[str, Any],
    more: Mapping[str, bytes] | None = None,
    **content: Any,
) -> None:
    """The same for a script that trains no run of its own, with any `more` files by their names."""
    name, report = result_names(workdir, script)
    report, template = content.pop("page", report), content.pop("template", f"{script}.html")
    contents: Any = {**(more or {}), report: render(template, **summary | content)}
    ownership.write(workdir, script, contents | {name: files.as_json(summary)})
    print(f"Report: {workdir / report}", file=sys.stderr)


def write(path: Path, records: Sequence[Record]) -> None:
    files.write(path, about(records))


def about(records: Sequence[Record], total_steps: int = 0) -> str:
    """The page about one or several runs. One that is training now has its `total_steps`."""
    agents = [record for record in records if not record.league]
    leagues = [record for record in records if record.league or record.population]
    columns = dict.fromkeys(_COLUMNS * bool(agents) + _LEAGUE_COLUMNS * bool(leagues))
    known = [name for name in columns if any(name in record.summary for record in records)]
    flags, is_alone = {name: None for record in records for name in record.flags}, len(records) == 1
    compared = not is_alone and _compared(agents)
    return render(
        "page.html",
        title=records[0].name if is_alone else f"{len(records)} runs",
        records=records,
        total_steps=total_steps,
        verdict=is_alone and curves.verdict(records[0]),
        status=_status(records[0], total_steps),
        notes=dict.fromkeys(note for record in records for note in record.summary.get("notes", ())),
        results=over_seeds(records),
        compared=compared,
        leading=([] if compared else curves.leading(records)) + curves.shares(records),
        details=curves.details(records),
        leagues=[_league(record, is_alone) for record in leagues[:MAX_LEAGUES]],
        totals=[
            {"run": record.name + " (unfinished)" * (not record.summary.get("finished"))}
            | {name: record.summary.get(name) for name in known}
            for record in records
        ],
        flags={name: [record.flags.get(name, "") for record in records] for name in flags},
        plotly=_plotly,
    )


def _status(record: Record, total_steps: int) -> str:
    """The time left follows from the speed in the later half of the rows."""
    if not total_steps:
        end = "finished" if record.summary.get("finished") else "stopped"
        return f"The run {end} at step {record.summary.get('steps', record.steps):,}."
    steps, seconds = record.curve("seconds")
    status = (
        f"At {time.strftime('%H:%M:%S')} it had taken {record.steps:,} of {total_steps:,} steps"
    )
    if len(steps) < 2 or steps[-1] == steps[half := (len(steps) - 1) // 2]:
        return f"{status}. The time left is not yet known."
    left = (
        max(total_steps - steps[-1], 0) * (seconds[-1] - seconds[half]) / (steps[-1] - steps[half])
    )
    size, unit = (
        (3600, "hours") if left > 7200 else (60, "minutes") if left > 120 else (1, "seconds")
    )
    return f"{status}, with about {left / size:.0f} {unit} left."


def _compared(records: Sequence[Record]) -> bytes:
    """What several leagues have measured, with the band of their seeds."""
    metrics = dict([*measured(groups := by_settings(records)).items()][:_MOST_MEASURED])
    results = {label: last_values(group, metrics) for label, group in groups.items()}
    return comparison.picture(results, groups, metrics) if any(results.values()) else b""


def _league(record: Record, is_alone: bool) -> dict[str, Any]:
    stored = record.league or record.population
    assert stored
    parts: dict[str, Any] = {
        "of": "" if is_alone else f" in {record.name}",
        "payoffs": league_charts.payoffs(stored),
        "opponents": league_charts.opponents(stored),
        "standings": standings(stored, record.summary.get("fixed_players")),
    }
    if isinstance(stored, StoredLeague):
        return parts | {"over_time": league_charts.strategies(stored)}
    tree = league_charts.family_tree(stored, record.steps)
    return parts | {"over_time": league_charts.ratings(stored), "tree": tree}


@functools.cache
def _plotly() -> str:
    from plotly.offline import get_plotlyjs

    return get_plotlyjs()


def render(template: str, **content: Any) -> str:
    """Fills in a template of this folder. Text is escaped."""
    return _environment().get_template(template).render(content)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": _base64, "png": _picture, "cell": tables.number}
    environment.filters |= {"figures": tables.figures, "heading": tables.title}
    environment.filters |= {"over_seeds": tables.cell, "caption": tables.caption}
    return environment


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _picture(png: bytes) -> str:
    svg = getattr(png, "svg", b"")
    return f"data:image/{'svg+xml' if svg else 'png'};base64,{_base64(svg or png)}"
