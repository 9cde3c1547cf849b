"""Keeps the finished pairs of a tournament until all have been played, so that it resumes."""

import contextlib
import io
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from experiments.evaluation.matches import Match
from experiments.runs import files

type Meet = Callable[[int, int], Match]


@contextlib.contextmanager
def kept(folder: Path, name_of: Callable[[int, int], str], meet: Meet) -> Iterator[Meet]:
    """`meet`, for which a pair is played once. Its name must tell all that its games depend on."""
    paths = list[Path]()

    def once(first: int, second: int) -> Match:
        paths.append(path := folder / f"{name_of(first, second)}.npz")
        if path.exists():
            with np.load(path) as stored:
                return Match(stored["totals"], stored["groups"], int(stored["steps"]))
        np.savez(content := io.BytesIO(), **(match := meet(first, second))._asdict())
        with contextlib.suppress(OSError):  # a cache that cannot be written costs only the resume
            files.write(path, content.getvalue())
        return match

    yield once
    for path in paths:
        path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # it may hold another tournament's
        folder.rmdir()
