"""Reads what a report shows of a run folder. Its flags stay text: nothing is imported or run."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from experiments.evaluation import estimates, strength
from experiments.flags import flagfile
from experiments.runs import files, folder, league_files, metrics

_NOT_SETTINGS = ("seed", "seeds", "workdir")
_COMPARED = ("mean_return", "win_rate", "held_out_loss", "nash_conv", "exploitability")

type Curve = Mapping[str, Sequence[float]]
"""The `iterations`, `updates` and `nash_conv` of one run on a matrix game."""


class Replay(NamedTuple):
    """A game as a clip, or as positions."""

    title: str
    clip: bytes | None
    positions: list[dict[str, str]]


@dataclasses.dataclass(frozen=True)
class Record:
    """One run, finished or not. `shares` are of the episodes that reach each milestone."""

    name: str
    flags: dict[str, str]
    rows: list[metrics.Row]
    summary: dict[str, Any]
    shares: dict[str, float]
    replays: list[Replay]
    league: league_files.StoredLeague | None
    population: league_files.SampledLeague | None

    @property
    def steps(self) -> int:
        return int(self.rows[-1]["steps"]) if self.rows else 0

    def curve(self, metric: str) -> tuple[np.ndarray, np.ndarray]:
        """The steps at which a metric was logged, and its values."""
        rows = [row for row in self.rows if isinstance(row.get(metric), int | float)]
        return np.array([row["steps"] for row in rows]), np.array([row[metric] for row in rows])

    def seeds(self) -> list["Record"]:
        """The run itself, or each of the seeds that it trained together."""
        return [
            dataclasses.replace(
                self,
                rows=[row | own for row in self.rows for own in _by_seed(row)[index : index + 1]],
                summary=self.summary | summary,
            )
            for index, summary in enumerate(_by_seed(self.summary))
        ] or [self]


def read(paths: Sequence[Path]) -> list[Record]:
    """Reads run folders, and names each by as much of its path as tells them apart."""
    paths = list({path.resolve(): None for path in paths})
    root = Path(os.path.commonpath([path.parent for path in paths]))
    return [_read(path, str(path.relative_to(root))) for path in paths]


def by_settings(records: Sequence[Record]) -> dict[str, list[Record]]:
    """Groups runs that differ only in their seed, under the start that their names share."""
    groups: dict[frozenset, list[Record]] = {}
    for record in records:
        settings = {item for item in record.flags.items() if item[0] not in _NOT_SETTINGS}
        groups.setdefault(frozenset(settings), []).extend(record.seeds())
    named: dict[str, list[Record]] = {}
    for group in groups.values():
        label = group[0].name
        if len(group) > 1:
            stem = os.path.commonprefix([record.name for record in group])  # noqa: RUF071
            label = f"{stem.rstrip('-_/ ') or label} ({len(group)} runs)"
        named[f"{group[0].name} ({len(group)} runs)" if label in named else label] = group
    return named


def over_seeds(records: Sequence[Record]) -> dict[str, dict[str, list[float]]]:
    """For each group of `by_settings` with several seeds, their last results."""
    return {
        label: estimates.by_figure([{n: run.summary.get(n) for n in _COMPARED} for run in group])
        for label, group in by_settings(records).items()
        if len(group) > 1
    }


def compare(records: Sequence[Record]) -> dict[str, dict[str, dict[str, float]]]:
    """The estimates of those."""
    return {label: estimates.estimates(each) for label, each in over_seeds(records).items()}


def measured(runs: Mapping[str, Sequence[Record]]) -> dict[str, str]:
    """The figures that leagues measure as they train, each with the metric that logs it."""
    met = (name for each in runs.values() for run in each for name in strength.curves(run.rows))
    same = ["final_policy_nash_conv", "exploitability", *(strength.PREFIX + name for name in met)]
    return {"population_nash_conv": "nash_conv"} | {name: name for name in same}


def last_values(runs: Sequence[Record], metrics: Mapping[str, str]) -> dict[str, list[float]]:
    """For each figure whose metric all the runs have logged, the end of each one's curve."""
    curves = {name: [run.curve(metric)[1] for run in runs] for name, metric in metrics.items()}
    return {
        name: [float(x[-1]) for x in each] for name, each in curves.items() if all(map(len, each))
    }


def _by_seed(row: dict[str, Any]) -> list[dict[str, Any]]:
    each = row.get("by_seed")
    return each if isinstance(each, list) and all(isinstance(own, dict) for own in each) else []


def _read(path: Path, name: str) -> Record:
    about = folder.describe(path)
    is_of_python = str(about.get("script")).startswith("training.")
    parts = {k: x for k, x in about.get("parts", {}).items() if is_of_python and _is_setting(k)}
    lines = [] if is_of_python else flagfile.read(path / "flags.cfg")
    flags = (flag.removeprefix("--").partition("=") for _, flag in lines)
    summary, name = _json(path / "summary.json"), name.encode(errors="replace").decode()
    replays = [_replay(place, name) for place in (path, *_replay_folders(path))]
    return Record(
        name=name,
        flags=parts or {flag: value for flag, _, value in flags},
        rows=metrics.read(path / "metrics.jsonl"),
        summary=summary,
        shares=_shares(path, summary),
        replays=[replay for replay in replays if replay.clip or replay.positions],
        league=league_files.load(path),
        population=league_files.load_sampled(path),
    )


def _is_setting(part: str) -> bool:
    return "@" not in part and not part.startswith("the key")


def _shares(path: Path, summary: dict[str, Any]) -> dict[str, float]:
    """From an evaluation in the run's folder, if one is newer than the agent, or else the run's."""
    agent, evaluation = path / "agent" / "agent.json", path / "evaluate.json"
    if not isinstance(spec := _json(agent).get("spec"), dict) or not spec.get("milestones"):
        return {}
    if evaluation.exists() and evaluation.stat().st_mtime >= agent.stat().st_mtime:
        summary = _json(evaluation)
    rates = {str(name): summary.get(f"{name}_rate") for name in spec["milestones"]}
    return {name: rate for name, rate in rates.items() if isinstance(rate, int | float)}


def _replay_folders(run: Path) -> list[Path]:
    """Those that `report.py --replay` has made."""
    return sorted(file.parent for file in run.glob("replays/*/replay.json"))


def _replay(path: Path, run: str) -> Replay:
    found, clip = _json(path / "game.json").get("positions"), path / "clip.mp4"
    shown = (each for each in found if isinstance(each, dict)) if isinstance(found, list) else ()
    return Replay(
        str(_json(path / "replay.json").get("title", f"A game of {run}")),
        clip.read_bytes() if clip.exists() else None,
        [{name: str(value) for name, value in each.items()} for each in shown],
    )


def _json(path: Path) -> dict[str, Any]:
    return files.read_json(path) if path.exists() else {}
