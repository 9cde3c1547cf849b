"""Reads pickled NumPy arrays. Their calls get inert records, so that nothing real is run.

NumPy's own constructors are not safe to hand over: they would build objects from raw memory.
"""

import io
import pickle
import pickletools
import re
from pathlib import Path
from typing import Any

import numpy as np

from experiments.data.tables.table import choose
from experiments.errors import UserError

MAX_BYTES, _MAX_OPERATIONS = 1_000_000_000, 200_000
_ARRAYS = r"numpy\._?core\.(multiarray\._reconstruct|numeric\._frombuffer)"


class Record:
    """A call that the pickle asked for, and the state that it gave the result."""

    def __init__(self, arguments: tuple) -> None:
        self.arguments, self.state = arguments, None

    def __setstate__(self, state: Any) -> None:
        self.state = state


def read(path: Path, key: str) -> np.ndarray:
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
        data = data.arguments[0] if isinstance(data, Record) else data  # as protocol 2 has bytes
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
        return lambda *arguments: Record(arguments)
