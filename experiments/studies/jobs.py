"""Runs scripts side by side, in a process for each core, and remembers what they returned.

Small networks gain little from a second core, so this is nearly twice as fast on two.
"""

import concurrent.futures
import functools
import itertools
import queue
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
from tqdm import tqdm

from experiments.flags import flagfile, inputs, script
from experiments.flags.network import NetworkFlags
from experiments.flags.options import Options
from experiments.flags.script import Summary
from experiments.runs import files, fingerprint
from experiments.runs.migrations import studies
from experiments.runs.stopping import Stop
from experiments.studies.worker import Worker
from games.pools import cores

FORMAT = 1

type Compute = Callable[[Path], Summary]
"""Runs a script, given a flagfile with its settings."""


def cached(
    store: Path, config: Options, compute: Compute, more: str = "", anew: bool = False
) -> Summary:
    """A result, stored under its flags, the content of what they name, and anything `more`."""
    flags = flagfile.dumps(config)
    path = store / f"{fingerprint.digest(flags, *inputs.of_job(config), more)[1:]}.json"
    if anew or not path.exists():
        files.write(path.with_suffix(".cfg"), flags)
        files.write_json(path, {"format": FORMAT, "summary": compute(path.with_suffix(".cfg"))})
    files.check_format(path, stored := files.read_json(path), FORMAT)
    return stored["summary"]


def once(config: Any, store: Path, compute: Compute) -> Summary:
    """A script's summary. It runs unless it has finished on these inputs and left its folder."""
    if not config.workdir:
        return cached(store, config, compute)
    folder = Path(config.workdir).expanduser()
    if isinstance(config, NetworkFlags):
        _set_aside_if_outdated(folder, config, store)
    summary = folder / "summary.json"
    finished = summary.exists() and files.read_json(summary).get("finished", True)
    return cached(store, config, compute, anew=not finished)


def run(chains: Sequence[Sequence[Options]], store: Path, workers: int) -> list[Summary]:
    """Runs the configs of each chain in order, and returns the summary of each one's last.

    After a failure, scripts that have begun finish and no other starts. After Ctrl-C or SIGTERM,
    they save and end.
    """
    workers = workers or (cores() if jax.default_backend() == "cpu" else 1)
    free, failed = queue.SimpleQueue[Worker](), list[Sequence[Options]]()

    def work(chain: Sequence[Options]) -> Summary:
        worker, summary = free.get(), {}
        try:
            for config in itertools.takewhile(lambda _: not failed and not stop.requested, chain):
                summary = once(config, store, functools.partial(worker.run, config))
        except BaseException:
            failed.append(chain)
            if not stop.requested:
                raise
        finally:
            free.put(worker)
        return summary

    with Stop(patient=True) as stop:
        for index in range(workers):
            free.put(stop.enter_context(Worker(slice(index, None, workers), stop)))
        threads = stop.enter_context(concurrent.futures.ThreadPoolExecutor(workers))
        summaries = list(tqdm(threads.map(work, chains), total=len(chains), unit="run"))
    if stop.requested:
        raise KeyboardInterrupt("The same command resumes the study.")
    return summaries


def _set_aside_if_outdated(run: Path, config: Options, store: Path) -> None:
    """A run whose demonstrations, stored agents or own parts have changed must train again."""
    record, digest = store / f"{run.name}.digest", fingerprint.digest(*inputs.of_job(config))
    if run.exists() and (
        record.read_text() != digest
        if record.exists()
        else studies.is_outdated(store, run.name, config)
    ):
        names = (run.with_name(f"{run.name}.outdated_{n}") for n in itertools.count(1))
        aside = run.rename(next(name for name in names if not name.exists()))
        script.note(
            f"The inputs of {run} have changed, so it trains again. The old run is {aside}."
        )
    files.write(record, digest)
