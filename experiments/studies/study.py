"""What sweeps and the study scripts stand on: runs over seeds, and one report about them."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from experiments.flags import flagfile
from experiments.flags.options import Options
from experiments.flags.script import Summary
from experiments.reports import canvas, comparison, page, records, tables
from experiments.runs import ownership
from experiments.runs.folder import result_names
from experiments.studies import jobs

type Runs = Mapping[str, Sequence[Any]]
"""For each variant, the config of each seed's run."""


class Study:
    """For a script's `config`, which has a `workdir`, a `seed`, `seeds` and any `workers`.

    Make it before any array, or JAX takes most of the GPU's memory, which the workers need.
    """

    def __init__(self, config: Any) -> None:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        self._config, self._sections = config, list[dict[str, Any]]()
        self.workdir = Path(config.workdir).expanduser()
        self.store = self.workdir / "results"
        self._script = flagfile.script_of(type(config))
        ownership.check(self.workdir, self._script, *result_names(self.workdir, self._script))
        self.seeds = [(config.seed + index) % 2**32 for index in range(config.seeds or 1)]

    def seeded(self, run: Any, place: str) -> list[Any]:
        """The same run for each seed, in the folder PLACE-SEED."""
        return [
            dataclasses.replace(run, seed=seed, workdir=str(self.workdir / f"{place}-{seed}"))
            for seed in self.seeds
        ]

    def run[K](
        self, runs: Mapping[K, Sequence[Any]], then: Callable[[Any], Options] | None = None
    ) -> dict[K, list[Summary]]:
        """The summary of each run or, with `then`, of the script that follows it."""
        chains = [[run, then(run)] if then else [run] for each in runs.values() for run in each]
        summaries = iter(jobs.run(chains, self.store, self._config.workers))
        return {key: [next(summaries) for _ in each] for key, each in runs.items()}

    def show(self, heading: str = "", text: Sequence[str] = (), **parts: Any) -> None:
        """Adds a section to the report: paragraphs of `text`, then any `tables` and `pictures`.

        Those come by name, and are also saved under it. `judged` says whose the figures are.
        """
        empty = {"tables": {}, "pictures": {}, "judged": "champion"}
        self._sections.append(empty | {"heading": heading, "text": text} | parts)

    def compare(
        self,
        results: tables.Results,
        runs: Mapping[str, Sequence[records.Record]],
        metrics: Mapping[str, str],
        prefix: str = "",
        judged: str = "champion",
    ) -> None:
        """Adds a table, and a picture of it with the curves of the `metrics` of its figures."""
        pictures = {f"{prefix}curves": comparison.picture(results, runs, metrics, judged)}
        self.show(tables={f"{prefix}results": results}, pictures=pictures, judged=judged)

    def conclude(self, title: str, summary: Summary) -> Summary:
        """Writes the report and the summary."""
        more = dict[str, bytes]()
        for section in self._sections:
            for name, picture in section["pictures"].items():
                more |= canvas.as_files(name, picture)
            for name, results in section["tables"].items():
                more |= tables.as_files(name, results, section["judged"])
        content = {"title": title, "sections": self._sections, "template": "study.html"}
        content["flags"] = flagfile.dumps(self._config)
        page.conclude_results(self.workdir, self._script, summary, more, **content)
        return summary


def read(runs: Runs) -> dict[str, list[records.Record]]:
    """What those runs have stored."""
    return {name: records.read([Path(run.workdir) for run in each]) for name, each in runs.items()}
