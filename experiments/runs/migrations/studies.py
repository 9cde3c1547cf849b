"""Reads the digest of a run's inputs that a study of format 2 kept beside its results."""

import contextlib
import hashlib
import itertools
from pathlib import Path
from typing import Any

from experiments.data.demonstrations import store
from experiments.runs import agent_files
from games.outside import factories


def is_outdated(results: Path, run: str, config: Any) -> bool:
    """Whether there is such a digest, and the inputs that it covered have changed since."""
    if not (record := results / f"{run}.inputs").exists():
        return False
    flags = ((flag, x if isinstance(x, tuple) else [x]) for flag, x in vars(config).items())
    each = ([part for name in names for part in _contents(flag, name)] for flag, names in flags)
    orders = itertools.permutations(filter(None, each))  # the flags had another order then
    digests = (hashlib.sha256(ascii((*itertools.chain(*x),)).encode()) for x in orders)
    return record.read_text() not in (digest.hexdigest()[:20] for digest in digests)


def _contents(flag: str, name: Any) -> list[object]:
    if not name or not isinstance(name, str):
        return []
    if flag in ("demonstrations", "z_from"):
        return [[(path.name, path.stat().st_size) for path in store.paths(Path(name).expanduser())]]
    if factories.is_factory(name):
        return [path.read_bytes() if (path := factories.file_of(name.partition(":")[0])) else b""]
    if flag in ("init_from", "teacher_from", "agent"):
        with contextlib.suppress(agent_files.NoAgent):
            folder = agent_files.find(Path(name).expanduser())
            return [path.read_bytes() for path in sorted(folder.glob("*.safetensors"))]
    return []
