"""Self-contained HTML pages."""

import base64
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from experiments.reports import comparison, league_plots, milestones, neural_plots, plots, tables
from experiments.reports.records import Record, by_settings, last_values, measured, over_seeds, read
from experiments.reports.standings import Standings, standings
from experiments.runs import files, ownership
from experiments.runs.folder import result_names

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


def about(records: Sequence[Record]) -> str:
    """The page about one or several runs, with its pictures and clips inside it."""
    agents = [record for record in records if not record.league]
    matrices = [record for record in records if record.league]
    leagues = [record for record in records if record.league or record.population]
    columns = dict.fromkeys(_COLUMNS * bool(agents) + _LEAGUE_COLUMNS * bool(leagues))
    flags = {name: None for record in records for name in record.flags}
    return render(
        "page.html",
        title=records[0].name if len(records) == 1 else f"{len(records)} runs",
        records=records,
        notes=dict.fromkeys(note for record in records for note in record.summary.get("notes", ())),
        columns=[name for name in columns if any(name in record.summary for record in records)],
        flags={name: [record.flags.get(name, "") for record in records] for name in flags},
        results=over_seeds(records),
        overview=agents and plots.overview(agents),
        strength=_measurements(agents),
        shares=_shares([record for record in records if record.shares]),
        details=agents and plots.details(agents),
        exploitability=matrices and overview(matrices),
        leagues=[_league(record) for record in leagues[:MAX_LEAGUES]],
    )


def _measurements(records: Sequence[Record]) -> bytes:
    """One run's strength has its games' intervals. Several get the band of their seeds."""
    if len(records) == 1:
        return plots.strength(records[0])
    metrics = dict([*measured(groups := by_settings(records)).items()][:_MOST_MEASURED])
    results = {label: last_values(group, metrics) for label, group in groups.items()}
    return comparison.picture(results, groups, metrics) if any(results.values()) else b""


def _league(record: Record) -> tuple[str, dict[str, bytes], Standings]:
    if record.league:
        picture = league_plots.population(record.league)
        pictures = {"Payoff heat map, and the mixture over time": picture}
        return record.name, pictures, standings(record.league)
    assert record.population
    steps = record.rows[-1]["steps"] if record.rows else 0
    pictures = {
        "Payoff heat map, and ratings over time": neural_plots.population(record.population),
        "Family tree": neural_plots.family_tree(record.population, steps),
    }
    return record.name, pictures, standings(record.population, record.summary.get("fixed_players"))


def _shares(records: Sequence[Record]) -> bytes:
    groups = {label: [r.shares for r in group] for label, group in by_settings(records).items()}
    return milestones.shares(groups) if groups else b""


def overview(records: Sequence[Record]) -> bytes:
    """The main plot: milestones or exploitability if all the runs have them, and else the score."""
    if all(record.shares for record in records):
        return _shares(records)
    if not all(record.league for record in records):
        return plots.overview(records)
    names = ("iterations", "updates", "nash_conv")
    curves = {
        label: [{name: record.curve(name)[1].tolist() for name in names} for record in group]
        for label, group in by_settings(records).items()
    }
    return league_plots.exploitability({"Exploitability of the population's equilibrium": curves})


def render(template: str, **content: Any) -> str:
    """Fills in a template of this folder. Text is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": _base64, "png": _picture, "cell": tables.number}
    environment.filters |= {"figures": tables.figures, "heading": tables.title}
    environment.filters |= {"over_seeds": tables.cell, "caption": tables.caption}
    return environment.get_template(template).render(content)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _picture(png: bytes) -> str:
    svg = getattr(png, "svg", b"")
    return f"data:image/{'svg+xml' if svg else 'png'};base64,{_base64(svg or png)}"
