"""Runs scripts side by side, in a process for each core, and remembers what they returned.

Small networks gain little from a second core, so this is nearly twice as fast on two.
"""

import concurrent.futures
import contextlib
import functools
import hashlib
import itertools
import queue
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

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
_PLAYERS = (
    "init_from",
    "teacher_from",
    "agent",
    "agents",
    "opponent",
    "opponents",
    "fixed_players",
)

type Compute = Callable[[Path], Summary]
"""Runs a script, given a flagfile with its settings."""


def cached(
    store: Path, config: Options, compute: Compute, more: str = "", anew: bool = False
) -> Summary:
    """A result, stored under its flags, the content of what they name, and anything `more`."""
    flags = flagfile.dumps(config)
    path = store / f"{_digest(flags, _inputs(config), more)}.json"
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
        _set_aside_if_outdated(folder, _inputs(config), store)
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


def _set_aside_if_outdated(run: Path, inputs: str, store: Path) -> None:
    """A run whose demonstrations, stored agents or own parts have changed must train again."""
    record = store / f"{run.name}.inputs"
    if run.exists() and record.exists() and record.read_text() != inputs:
        names = (run.with_name(f"{run.name}.outdated_{n}") for n in itertools.count(1))
        aside = run.rename(next(name for name in names if not name.exists()))
        script.note(
            f"The inputs of {run} have changed, so it trains again. The old run is {aside}."
        )
    files.write(record, inputs)


def _inputs(config: Options) -> str:
    """A digest of the demonstrations, agents, flagfiles and user's modules that some flags name."""

    def contents(flag: str, name: str) -> Iterator[object]:
        if flag in ("demonstrations", "z_from"):
            yield [(path.name, path.stat().st_size) for path in sets.paths(Path(name).expanduser())]
        elif flag == "exploiter_flagfile":
            for _, setting in flagfile.read(flagfile.find(name)):
                yield setting, *contents("", setting.partition("=")[2])
        elif factories.is_factory(name):
            yield factories.source(name)
        elif flag in _PLAYERS:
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
