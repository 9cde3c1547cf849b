"""Reads pickled NumPy arrays without letting the pickle call anything real.

The few names that such a pickle uses are answered with inert records, and the array is then
built from their bytes. NumPy's own constructors are not safe to hand over: they would build an
array of objects from raw memory.
"""

import io
import pickle
import pickletools
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from experiments.errors import UserError

_MAX_OPERATIONS = 200_000
_ARRAYS = {
    f"numpy.{core}.{name}"
    for core in ("core", "_core")
    for name in ("multiarray._reconstruct", "numeric._frombuffer")
}


class Record:
    """A call that the pickle asked for, and the state that it gave the result."""

    arguments: tuple = ()
    state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


def load(data: bytes) -> Any:
    """The pickle's content, with a `Record` for each array."""
    try:
        for count, (operation, argument, _) in enumerate(pickletools.genops(data)):
            # The unpickler would allocate a table as long as any index that it is told.
            index = argument if operation.name.endswith("PUT") else 0
            if max(count, index or 0) > _MAX_OPERATIONS:
                raise UserError("this pickle holds far more than some NumPy arrays.")
            if operation.name.startswith("EXT"):
                raise UserError("this pickle asks for an extension, and only arrays are read.")
        return _Unpickler(io.BytesIO(data), encoding="latin1").load()
    except UserError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise UserError(f"this is not a whole pickle ({error!r:.200}).") from None


def to_array(record: Any) -> np.ndarray:
    """The array of plain numbers that a record stands for."""
    try:
        if record.state is None:
            data, dtype, shape, order = record.arguments[:4]
        else:
            _, shape, dtype, fortran, data = record.state
            order = "F" if fortran else "C"
        name = dtype.state[1] + dtype.arguments[0]
        if not re.fullmatch(r"[<>|=][biuf]\d+", name):
            raise TypeError(name)
        if isinstance(data, Record):  # protocol 2 spells bytes as a call on text
            data = data.arguments[0]
        data = data.encode("latin1") if isinstance(data, str) else data
        array = np.frombuffer(data, name).reshape(shape, order=order.replace("K", "C"))
        return array.transpose(record.arguments[4]) if order == "K" else array
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        raise UserError("expected a pickled NumPy array of numbers, or a dict of them.") from None


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Callable[..., Record]:
        if f"{module}.{name}" not in {*_ARRAYS, "numpy.ndarray", "numpy.dtype", "_codecs.encode"}:
            raise UserError(
                f"this pickle asks for {f'{module}.{name}'!r:.100}, and only NumPy arrays are "
                "read. Nothing was run. Save the matrix with numpy.save, or as CSV."
            )

        def call(*arguments: Any) -> Record:
            record = Record()
            record.arguments = arguments
            return record

        return call
