"""Runs a training script with each combination of some flags and each seed, and compares them."""

import dataclasses
from typing import Any

from experiments.errors import UserError
from experiments.evaluation.estimates import estimates
from experiments.flags import script
from experiments.flags.sweep import grid
from experiments.reports import records
from experiments.runs import folder
from experiments.studies.study import Study, read
from experiments.studies.variants import places


def run(config: Any) -> script.Summary:
    """For the config of `reinforce.py` or `self_play.py`. A result is the end of a run's curve."""
    default = folder.default_workdir(config.game, "sweep", config.seed)
    study = Study(config := dataclasses.replace(config, workdir=config.workdir or default))
    if config.coordinator or getattr(config, "measurements", 1) == 0:
        raise UserError("A sweep needs --measurements, and runs on one host.")
    if folder.is_run(study.workdir):
        raise UserError(f"{study.workdir} holds one run, and a sweep needs a --workdir of its own.")
    variants = {label or "run": flags for label, flags in grid(type(config), config.sweep).items()}
    alone = {"sweep": (), "seeds": None, "clip_seconds": 0}
    runs = {
        label: study.seeded(
            dataclasses.replace(config, **variants[label] | alone).resolved(), place
        )
        for label, place in places(variants).items()
    }
    study.run(runs)

    groups = read(runs)
    is_league = "measurements" in vars(config)
    metrics = records.measured(groups) if is_league else {"mean_return": "mean_return"}
    results = {label: records.last_values(group, metrics) for label, group in groups.items()}
    summary = {"seeds": study.seeds, "variants": results}
    summary["estimates"] = {label: estimates(figures) for label, figures in results.items()}
    study.show(text=["Each figure is the last point of a run's curve."])
    study.compare(results, groups, metrics)
    return study.conclude(f"A sweep on {config.game}", summary)
