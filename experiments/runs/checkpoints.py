"""Checkpoints that are whole or absent.

One is written under a hidden name and renamed when complete. It holds host arrays under their
paths in the pytree, so it loads on any number of devices. orbax writes the arrays and does not
notice a changed byte in them, so `checkpoint.json` has a checksum.
"""

import json
import shutil
import sys
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import jax
import numpy as np

from agents.keys import is_key
from experiments.errors import UserError
from experiments.runs import array_store, files, migrations
from experiments.runs.array_store import Arrays, Damaged
from experiments.runs.specs import named

FORMAT = 3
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
        array_store.write(partial / "arrays", arrays := _arrays(tree))
        manifest = {"format": FORMAT, "notes": notes, "crc32": _checksum(arrays, notes)}
        files.write_json(partial / "checkpoint.json", manifest)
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
    A dict of arrays in such a field also gets the stored keys that it lacks in `like`.
    Newer ones that do not load are renamed, not deleted. If none loads, nothing is touched.
    """
    failures: dict[Path, Damaged] = {}
    for path in (folder / str(step) for step in reversed(steps(folder))):
        try:
            arrays, notes = _read(path, like)
        except Damaged as error:
            failures[path] = error
            continue
        for name, leaf in _raw(like).items():
            form: Any = np.ndim if name.partition(".")[0] in growing else np.shape
            if name not in arrays or form(arrays[name]) != form(leaf):
                raise UserError(f"{path} does not fit this run at {name}. Has a part changed?")
        for damaged in failures:
            print(
                f"Checkpoint {damaged} is damaged; going back to step {path.name}.", file=sys.stderr
            )
            shutil.rmtree(aside := damaged.with_suffix(".damaged"), ignore_errors=True)
            damaged.rename(aside)
        known = named(like, ".")
        added = {
            n: x for n, x in arrays.items() if n.partition(".")[0] in growing and n not in known
        }
        like = _with_keys(like, added)
        leaves = (_leaf(arrays[name], leaf) for name, leaf in named(like, ".").items())
        return jax.tree.unflatten(jax.tree.structure(like), leaves), notes
    if failures:
        path, reason = next(iter(failures.items()))
        raise UserError(f"Every checkpoint is damaged. The newest is {path}: {reason}")
    return None


def _read(path: Path, like: Any) -> tuple[Arrays, dict[str, Any]]:
    with array_store.reading():
        manifest = files.read_json(path / "checkpoint.json")
        version = manifest["format"]
    files.check_format(path, manifest, FORMAT)
    if not isinstance(notes := manifest.get("notes"), dict):
        raise Damaged("It has no notes.")
    if version < FORMAT:
        return migrations.load(path, int(version), _arrays(like)), notes
    with array_store.reading():
        arrays = array_store.read(path / "arrays")
        if _checksum(arrays, notes) != manifest["crc32"]:
            raise Damaged("Its content does not match its CRC.")
    return migrations.units.upgraded(arrays, named(like, ".")), notes


def _checksum(arrays: Arrays, notes: dict[str, Any]) -> int:
    crc = zlib.crc32(json.dumps(notes).encode())
    for name, x in sorted(arrays.items()):
        crc = zlib.crc32(f"{name} {x.dtype.name} {x.shape}".encode(), crc)
        crc = zlib.crc32(x.ravel().view(np.uint8).data, crc)
    return crc


def _with_keys(tree: Any, added: Arrays) -> Any:
    """Puts each array into the innermost dict on its path, under the rest of its name."""

    def grown(path: Any, node: Any) -> Any:
        if type(node) is not dict:
            return node
        prefix = jax.tree_util.keystr(path, simple=True, separator=".") + "."
        node = {key: within((*path, jax.tree_util.DictKey(key)), x) for key, x in node.items()}
        own = [name for name in added if name.startswith(prefix)]
        return node | {name.removeprefix(prefix): added.pop(name) for name in own}

    def within(path: Any, part: Any) -> Any:
        return jax.tree.map_with_path(
            lambda rest, node: grown((*path, *rest), node), part, is_leaf=lambda x: type(x) is dict
        )

    return within((), tree)


def _raw(tree: Any) -> dict[str, Any]:
    """The named leaves, with keys as their numbers. They stay on their devices."""
    return {n: jax.random.key_data(x) if is_key(x) else x for n, x in named(tree, ".").items()}


def _arrays(tree: Any) -> Arrays:
    return {name: np.asarray(leaf) for name, leaf in _raw(tree).items()}


def _leaf(array: Any, like: Any) -> Any:
    if is_key(like):
        return jax.random.wrap_key_data(array, impl=jax.random.key_impl(like))
    if isinstance(like, jax.Array):
        return jax.device_put(array.astype(like.dtype, copy=False))
    return array if isinstance(like, np.ndarray) else array.item()
