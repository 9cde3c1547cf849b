"""Reads what earlier releases wrote. Each old format has a module that leads to the next."""

from pathlib import Path

from experiments.runs import array_store
from experiments.runs.array_store import Arrays
from experiments.runs.migrations import format_1, format_2, units


def load(path: Path, version: int, fresh: Arrays) -> Arrays:
    """The arrays of a checkpoint in an old format, named as those of today's `fresh` state are."""
    with array_store.reading():
        arrays = (format_1 if version == 1 else format_2).read(path)
    arrays = units.upgraded(arrays, fresh.keys() | format_2.named_then(fresh).keys())
    if version == 1:
        arrays = format_1.upgraded(arrays, format_2.named_then(fresh), path)
    return format_2.upgraded(arrays, fresh, path)
