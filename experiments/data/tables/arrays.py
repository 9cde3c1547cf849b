"""Reads NumPy arrays from .npy, .npz and pickle files, without running anything in them."""

import io
import pickle
import pickletools
import re
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from experiments.data.tables.table import check_shape, choose
from experiments.errors import UserError

MAX_BYTES, _MAX_OPERATIONS = 1_000_000_000, 200_000
_ARRAYS = r"numpy\._?core\.(multiarray\._reconstruct|numeric\._frombuffer)"


def read_npz(archive: zipfile.ZipFile, key: str) -> np.ndarray:
    """The array under `key`, or the only one."""
    if not (names := [name[:-4] for name in archive.namelist() if name.endswith(".npy")]):
        raise UserError("this zip file is neither an .npz file nor an .xlsx workbook.")
    return read_npy(archive.open(choose(names, key) + ".npy"))


def read_npy(file: IO[bytes]) -> np.ndarray:
    """The header is checked first, so an oversized array is never allocated."""
    old = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    check_shape(shape)
    if dtype.kind not in "biuf":
        raise UserError(f"expected an array of real numbers, and found one of {dtype}.")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def read_pickle(path: Path, key: str) -> np.ndarray:
    """A bare array, whatever the key; or from a dict, the array under `key` or the only one."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"the file is over {MAX_BYTES:,} bytes, the limit for a pickle.")
    for count, (operation, argument, _) in enumerate(pickletools.genops(data := path.read_bytes())):
        # The unpickler would allocate a table as long as any index that it is told.
        index = argument if operation.name.endswith("PUT") else 0
        if max(count, index or 0) > _MAX_OPERATIONS or operation.name.startswith("EXT"):
            raise UserError("this pickle holds far more than some NumPy arrays.")
    content = _Unpickler(io.BytesIO(data), encoding="latin1").load()
    if isinstance(content, dict):
        named = {str(name): content[name] for name in content if isinstance(name, str | int)}
        content = named[choose(list(named), key)]
    return _to_array(content)


def _to_array(record: Any) -> np.ndarray:
    try:
        if record.state is None:
            data, dtype, shape, order = record.arguments[:4]
        else:
            _, shape, dtype, fortran, data = record.state
            order = "F" if fortran else "C"
        name = dtype.state[1] + dtype.arguments[0]
        if not re.fullmatch(r"[<>|=][biuf]\d+", name):
            raise TypeError(name)
        data = data.arguments[0] if isinstance(data, _Record) else data  # as protocol 2 has bytes
        data = data.encode("latin1") if isinstance(data, str) else data
        array = np.frombuffer(data, name).reshape(shape, order=order.replace("K", "C"))
        return array.transpose(record.arguments[4]) if order == "K" else array
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        raise UserError("expected a pickled NumPy array of numbers, or a dict of them.") from None


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        asked = f"{module}.{name}"
        if not re.fullmatch(rf"{_ARRAYS}|numpy\.(ndarray|dtype)|_codecs\.encode", asked):
            raise UserError(f"only arrays are read, and it asks for {asked[:99]}. Nothing was run.")
        return lambda *arguments: _Record(arguments)


class _Record:
    """A pickle's call, never made: even NumPy's constructors can build objects from raw memory."""

    def __init__(self, arguments: tuple) -> None:
        self.arguments, self.state = arguments, None

    def __setstate__(self, state: Any) -> None:
        self.state = state
