"""Reads a matrix from .npy and .npz files."""

import zipfile
from typing import IO

import numpy as np
from numpy.lib import format as npy

from experiments.data.tables.table import check_shape, choose
from experiments.errors import UserError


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
