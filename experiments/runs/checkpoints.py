"""Checkpoints that are whole or absent.

One is written under a hidden name and renamed when complete. It holds host arrays under their
paths in the pytree, so it loads on any number of devices. They are in an .npz file, which has
checksums; orbax takes brackets and backslashes in a folder's name for syntax of its own.
"""

import shutil
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import jax
import numpy as np

from experiments.errors import UserError
from experiments.runs import files, format_1
from experiments.runs.specs import named

FORMAT = 2
KEEP = 2


def steps(folder: Path) -> list[int]:
    """The steps that have a checkpoint, oldest first."""
    names = [manifest.parent.name for manifest in folder.glob("*/checkpoint.json")]
    return sorted(int(name) for name in names if name.isdecimal())


def save(folder: Path, step: int, tree: Any, notes: dict[str, Any]) -> None:
    """Stores a pytree and some JSON, then drops old checkpoints."""
    if step <= max(steps(folder), default=-1):
        raise ValueError(f"Cannot save step {step}: {folder} has step {steps(folder)[-1]}.")
    partial, final = folder / ".partial", folder / str(step)
    for leftover in (partial, final):
        shutil.rmtree(leftover, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        np.savez(partial / "arrays.npz", allow_pickle=False, **_arrays(tree))
        files.write_json(partial / "checkpoint.json", {"format": FORMAT, "notes": notes})
        files.sync(partial / "arrays.npz")
        files.sync(partial)
        partial.rename(final)
        files.sync(folder)
        for old in steps(folder)[:-KEEP]:
            (folder / str(old)).rename(partial)  # so that it is never seen half deleted
            shutil.rmtree(partial)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def restore(
    folder: Path, like: Any, growing: Collection[str] = ()
) -> tuple[Any, dict[str, Any]] | None:
    """The pytree and notes of the newest checkpoint that loads, or None if there is none.

    Its arrays must have the shapes of those in `like`, except in the fields that are `growing`.
    Newer ones that do not load are renamed, not deleted. If none loads, nothing is touched.
    """
    failures: dict[Path, str] = {}
    for path in (folder / str(step) for step in reversed(steps(folder))):
        manifest = None
        try:
            manifest = files.read_json(path / "checkpoint.json")
            notes, is_old = manifest["notes"], manifest["format"] == 1
            arrays = format_1.read(path) if is_old else _read(path)
        except Exception as error:  # zipfile, NumPy and orbax each have their own
            failures[path] = str(error).split(" [")[0]
        if manifest and "format" in manifest:
            files.check_format(path, manifest, FORMAT)
        if path in failures:
            continue
        wanted = _arrays(like)
        arrays = format_1.upgraded(arrays, wanted, path) if is_old else arrays
        for name, array in wanted.items():
            form: Any = np.ndim if name.partition(".")[0] in growing else np.shape
            if name not in arrays or form(arrays[name]) != form(array):
                raise UserError(f"{path} does not fit this run at {name}. Has a part changed?")
        for damaged in failures:
            print(
                f"Checkpoint {damaged} is damaged; going back to step {path.name}.", file=sys.stderr
            )
            shutil.rmtree(aside := damaged.with_suffix(".damaged"), ignore_errors=True)
            damaged.rename(aside)
        leaves = (_leaf(arrays[name], leaf) for name, leaf in named(like, ".").items())
        return jax.tree.unflatten(jax.tree.structure(like), leaves), notes
    if failures:
        path, reason = next(iter(failures.items()))
        raise UserError(f"Every checkpoint is damaged. The newest is {path}: {reason}")
    return None


def _read(path: Path) -> dict[str, np.ndarray]:
    with np.load(path / "arrays.npz", allow_pickle=False) as archive:
        return dict(archive)


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _arrays(tree: Any) -> dict[str, np.ndarray]:
    raw = jax.tree.map(lambda x: jax.random.key_data(x) if _is_key(x) else x, tree)
    return {name: np.asarray(leaf) for name, leaf in named(raw, ".").items()}


def _leaf(array: Any, like: Any) -> Any:
    if _is_key(like):
        return jax.random.wrap_key_data(array, impl=jax.random.key_impl(like))
    if isinstance(like, jax.Array):  # an .npz file has bfloat16 as plain bytes
        cast = array.view if array.dtype.kind == "V" else array.astype
        return jax.device_put(cast(like.dtype))
    return array if isinstance(like, np.ndarray) else array.item()
