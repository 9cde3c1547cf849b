"""Reads a matrix from .npy, .npz and pickle files."""

import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np

from experiments.data.tables import pickles
from experiments.data.tables.table import Table, cell_name, check_shape
from experiments.errors import UserError, suggest

MAX_PICKLE_BYTES = 1_000_000_000


def read_npy(path: Path) -> Table:
    """One array."""
    with path.open("rb") as file:
        return _table(_npy(file))


def read_npz(path: Path, key: str) -> Table:
    """The array under `key`, or the only one."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
            if not names:
                raise UserError(
                    "this is a zip file with no NumPy array. Unpack an archive first, and save "
                    "a workbook as CSV."
                )
            with archive.open(_choose(names, key) + ".npy") as file:
                return _table(_npy(file))
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, UnicodeError) as error:
        raise UserError(f"this is not a whole .npz file ({error}).") from None


def read_pickle(path: Path, key: str) -> Table:
    """A bare array, whatever the key; or from a dict, the array under `key` or the only one."""
    if path.stat().st_size > MAX_PICKLE_BYTES:
        raise UserError(f"the file is over {MAX_PICKLE_BYTES:,} bytes, the limit for a pickle.")
    content = pickles.load(path.read_bytes())
    if isinstance(content, dict):
        named = {str(name): content[name] for name in content if isinstance(name, str | int)}
        content = named[_choose(named, key)]
    return _table(pickles.to_array(content))


def _choose(names: Iterable[str], key: str) -> str:
    names = list(names)
    if key in names or (not key and len(names) == 1):
        return key or names[0]
    problem = f"there is no {key!r}.{suggest(key, names)}" if key else "it holds several things."
    raise UserError(f"{problem} Set --key to one of {names[:40]}.")


def _npy(file: IO[bytes]) -> np.ndarray:
    """The header is checked first, so an oversized array is never allocated."""
    formats = np.lib.format
    try:
        old = formats.read_magic(file) == (1, 0)
        read_header = formats.read_array_header_1_0 if old else formats.read_array_header_2_0
        shape, _, dtype = read_header(file)
        check_shape(shape)
        if dtype.kind not in "biuf":
            raise UserError(f"expected an array of real numbers, and found one of {dtype}.")
        file.seek(0)
        return formats.read_array(file, allow_pickle=False)
    except UserError:
        raise
    except Exception as error:  # a damaged header can fail in NumPy's parser or in Python's
        raise UserError(f"this is not a whole NumPy array ({error}).") from None


def _table(array: np.ndarray) -> Table:
    check_shape(array.shape)
    values = np.ascontiguousarray(array, np.float64)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise UserError(
            f"{cell_name(row, column, (), ())} (index [{row}, {column}]) is "
            f"{str(values[row, column]).replace('nan', 'NaN')}; every payoff must be finite."
        )
    return Table(values)
