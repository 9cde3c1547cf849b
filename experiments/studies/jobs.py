"""Runs scripts side by side, in a process for each core, and remembers what they returned.

Small networks gain little from a second core, so this is nearly twice as fast on two.
"""

import concurrent.futures
import contextlib
import hashlib
import json
import queue
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

import jax
import psutil
from tqdm import tqdm

from experiments.errors import RunError
from experiments.flags import flagfile
from experiments.flags.options import Options
from experiments.flags.script import Summary
from experiments.runs import files
from games.pools import cores

FORMAT = 1


def run(
    chains: Sequence[Sequence[Options]], store: Path, workers: int, after: Sequence[Options] = ()
) -> list[Summary]:
    """Runs the configs of each chain in order, and returns the summary of each one's last.

    A result is stored under its flags and those of all that it depends on: what precedes it in
    its chain, and `after`. After a failure, scripts that have begun finish and no other starts.
    """
    workers = workers or (cores() if jax.default_backend() == "cpu" else 1)
    free, stop = queue.SimpleQueue[int](), threading.Event()
    for worker in range(workers):
        free.put(worker)

    def work(chain: Sequence[Options]) -> Summary:
        worker, summary = free.get(), {}
        try:
            for index, config in enumerate(chain):
                recipe = "".join(map(flagfile.dumps, [*after, *chain[: index + 1]]))
                path = store / f"{hashlib.sha256(recipe.encode()).hexdigest()[:20]}.json"
                if not stop.is_set():
                    summary = _result(config, path, worker, workers)
        except BaseException:
            stop.set()
            raise
        finally:
            free.put(worker)
        return summary

    with concurrent.futures.ThreadPoolExecutor(workers) as threads:
        try:
            return list(tqdm(threads.map(work, chains), total=len(chains), unit="run"))
        finally:
            stop.set()


def _result(config: Options, path: Path, worker: int, workers: int) -> Summary:
    if not path.exists():
        flags, module = path.with_suffix(".cfg"), type(config).__module__
        files.write(flags, flagfile.dumps(config))
        command = [sys.executable, "-m", module, f"--flagfile={flags.resolve()}"]
        pipes: dict = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as child:
            with contextlib.suppress(AttributeError, psutil.Error):  # macOS has no affinity
                allowed = psutil.Process().cpu_affinity()
                psutil.Process(child.pid).cpu_affinity(allowed[worker::workers] or allowed)
            output, messages = child.communicate()
        if child.returncode:
            reason = "".join(messages.splitlines()[-1:])
            raise RunError(f"`{' '.join(command[2:])}` ended with {child.returncode}. {reason}")
        files.write_json(path, {"format": FORMAT, "summary": json.loads(output.splitlines()[-1])})
    stored = files.read_json(path)
    files.check_format(path, stored, FORMAT)
    return stored["summary"]
