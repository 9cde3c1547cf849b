"""Reads what earlier releases wrote. Each old format has a module that leads to the next."""

from pathlib import Path

from experiments.runs import array_store
from experiments.runs.array_store import Arrays
from experiments.runs.migrations import format_1, format_2

_FORMATS = (format_1, format_2)


def load(path: Path, version: int, fresh: Arrays) -> Arrays:
    """The arrays of a checkpoint in an old format, named as those of today's `fresh` state are."""
    chain = _FORMATS[version - 1 :]
    with array_store.reading():
        arrays = chain[0].read(path)
    for each in chain:
        arrays = each.upgraded(arrays, fresh, path)
    return arrays
