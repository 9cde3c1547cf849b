"""Runs scripts side by side, in a process for each core, and remembers what they returned.

Small networks gain little from a second core, so this is nearly twice as fast on two.
"""

import concurrent.futures
import contextlib
import functools
import hashlib
import itertools
import os
import queue
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import jax
from tqdm import tqdm

from experiments.data.demonstrations import store as sets
from experiments.flags import flagfile, script
from experiments.flags.network import NetworkFlags
from experiments.flags.options import Options
from experiments.flags.script import Summary
from experiments.runs import agent_files, files
from experiments.runs.stopping import Stop
from experiments.studies.worker import Worker
from games.outside import factories
from games.pools import cores

FORMAT = 1


def spare_the_gpu() -> None:
    """Call it before any array is made. JAX would take most of the memory that the workers need."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def cached(
    store: Path, config: Options, compute: Callable[[Path], Summary], more: str = ""
) -> Summary:
    """A result, stored under its flags, the content of what they name, and anything `more`."""
    flags = flagfile.dumps(config)
    path = store / f"{_digest(flags, _inputs(config), more)}.json"
    if not path.exists():
        files.write(path.with_suffix(".cfg"), flags)
        files.write_json(path, {"format": FORMAT, "summary": compute(path.with_suffix(".cfg"))})
    files.check_format(path, stored := files.read_json(path), FORMAT)
    return stored["summary"]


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
                _set_outdated_run_aside(config, store)
                summary = cached(store, config, functools.partial(worker.run, config))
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


def _set_outdated_run_aside(config: Options, store: Path) -> None:
    """A run whose demonstrations, first agent or own parts have changed must train again."""
    if not isinstance(config, NetworkFlags):
        return
    run, inputs = Path(config.workdir), _inputs(config)
    record = store / f"{run.name}.inputs"
    if run.exists() and record.exists() and record.read_text() != inputs:
        names = (run.with_name(f"{run.name}.outdated_{n}") for n in itertools.count(1))
        aside = run.rename(next(name for name in names if not name.exists()))
        script.note(
            f"The inputs of {run} have changed, so it trains again. The old run is {aside}."
        )
    files.write(record, inputs)


def _inputs(config: Options) -> str:
    """A digest of the demonstrations, the agents and the user's modules that some flags name."""

    def contents(flag: str, name: str) -> Iterator[object]:
        if flag in ("demonstrations", "z_from"):
            yield [(path.name, path.stat().st_size) for path in sets.paths(Path(name).expanduser())]
        elif factories.is_factory(name):
            yield factories.source(name)
        elif flag in ("init_from", "teacher_from", "agent", "agents", "opponent"):
            with contextlib.suppress(agent_files.NoAgent):
                folder = agent_files.find(Path(name).expanduser())
                yield from (path.read_bytes() for path in sorted(folder.glob("*.safetensors")))

    parts: list[object] = []
    for flag, value in vars(config).items():
        for name in value if isinstance(value, tuple) else [value]:
            parts += contents(flag, name) if name and isinstance(name, str) else []
    return _digest(*parts)


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]
