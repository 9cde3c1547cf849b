"""Runs a training script with each combination of some flags and each seed, and compares them."""

import dataclasses
import importlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from experiments.errors import UserError
from experiments.evaluation.estimates import estimates
from experiments.evaluation.strength import PREFIX
from experiments.flags import flagfile, script
from experiments.flags.sweep import grid
from experiments.reports import comparison, page, records
from experiments.runs import folder
from experiments.studies import jobs
from experiments.studies.variants import places

EXACT = {"population_nash_conv": "nash_conv", "final_policy_nash_conv": "final_policy_nash_conv"}
"""A league's exact figures, and the metrics that log them."""


def strengths(runs: Iterable[records.Record]) -> dict[str, str]:
    """The metrics that hold the last results against fixed opponents, each under its own name."""
    logged = {name: name for run in runs for name in run.rows[-1]}
    return {name: name for name in logged if name.startswith(PREFIX) and f"{name}/low" in logged}


def run(config: Any, module: str) -> script.Summary:
    """For the script in a `module`. A result is the last point of a run's curve."""
    # A script that was started from a command line is `__main__`, which no worker could import.
    kind = importlib.import_module(module).Config
    config = kind(**{field.name: getattr(config, field.name) for field in dataclasses.fields(kind)})
    jobs.spare_the_gpu()
    if config.coordinator or getattr(config, "measurements", 1) == 0:
        raise UserError("A sweep needs --measurements, and runs on one host.")
    default = folder.default_workdir(config.game, "sweep", config.seed)
    workdir = Path(config.workdir or default).expanduser()
    if folder.is_run(workdir):
        raise UserError(f"{workdir} holds one run, and a sweep needs a --workdir of its own.")
    seeds = [(config.seed + index) % 2**32 for index in range(config.seeds or 1)]
    variants = {label or "run": flags for label, flags in grid(kind, config.sweep).items()}
    alone = {"sweep": (), "seeds": None, "clip_seconds": 0}
    runs = {
        (label, seed): dataclasses.replace(
            config, **variants[label] | alone, seed=seed, workdir=str(workdir / f"{place}-{seed}")
        )
        for label, place in places(variants).items()
        for seed in seeds
    }
    jobs.run([[run.resolved()] for run in runs.values()], workdir / "results", config.workers)

    groups = {v: records.read([Path(runs[v, seed].workdir) for seed in seeds]) for v in variants}
    metrics = strengths(group[0] for group in groups.values())
    metrics = EXACT | (metrics or {"mean_return": "mean_return"})
    results = {label: records.last_values(group, metrics) for label, group in groups.items()}
    summary = {"seeds": seeds, "variants": results}
    summary["estimates"] = {label: estimates(figures) for label, figures in results.items()}
    page.conclude_study(
        workdir,
        "sweep",
        summary,
        pictures={"curves": comparison.picture(results, groups, metrics)},
        tables={"results": results},
        title=f"A sweep on {config.game}",
        flags=flagfile.dumps(config),
    )
    return summary
