"""Reads checkpoints of format 2, whose arrays are in an .npz file."""

from pathlib import Path

import jax.numpy as jnp
import numpy as np

from experiments.runs.array_store import Arrays


def read(path: Path) -> Arrays:
    """The file holds bfloat16 as pairs of plain bytes."""
    with np.load(path / "arrays.npz", allow_pickle=False) as archive:
        return {name: x.view(jnp.bfloat16) if x.dtype == "V2" else x for name, x in archive.items()}


def upgraded(old: Arrays, fresh: Arrays, path: Path) -> Arrays:
    """The arrays of the checkpoint at `path`, under the names of those of a `fresh` state."""
    return old
