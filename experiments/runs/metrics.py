"""`metrics.jsonl`, one JSON object a line."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from experiments.errors import UserError
from experiments.runs import files

MAX_BYTES = 200_000_000

type Row = dict[str, Any]


def load_metrics(path: str | Path) -> dict[str, np.ndarray]:
    """A run's metrics as columns of one length, which `pandas.DataFrame` accepts.

    A column is NaN in the rows that lack it. With `--seeds`, `mean_return/2` is the third seed's.
    """
    file = Path(path).expanduser()
    if not (file := file if file.is_file() else file / "metrics.jsonl").is_file():
        raise UserError(f"{path} is not a run folder with metrics: it has no metrics.jsonl.")
    rows = read(file)
    for row in rows:
        for seed, own in enumerate(row.pop("by_seed", ())):
            row |= {f"{name}/{seed}": value for name, value in own.items()}
    names = dict.fromkeys(["steps", *(name for row in rows for name in row)])
    return {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}


def read(path: Path) -> list[Row]:
    """The rows. A last line that a kill tore is left out."""
    if not path.exists():
        return []
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES:,} bytes, the limit for metrics.")
    data = path.read_bytes()
    lines = data.decode(json.detect_encoding(data), errors="replace").splitlines(keepends=True)
    rows = []
    for number, line in enumerate(lines, start=1):
        try:
            row = json.loads(line)
        except ValueError:
            if not line.strip() or not line.endswith(("\n", "\r")):
                continue
            row = None
        if not isinstance(row, dict) or not isinstance(row.get("steps"), int | float):
            raise UserError(f"{path}, line {number}: expected a JSON object with numeric steps.")
        rows.append(row)
    return rows


class MetricsLog:
    """Appends rows, after dropping those that are newer than the checkpoint at `steps`."""

    def __init__(self, folder: Path, steps: int) -> None:
        self._path = folder / "metrics.jsonl"
        kept = [row for row in read(self._path) if row["steps"] <= steps]
        files.write(self._path, "".join(json.dumps(row) + "\n" for row in kept))

    def append(self, row: Row) -> None:
        size = self._path.stat().st_size
        try:
            with self._path.open("a") as file:
                file.write(json.dumps(row) + "\n")
        except OSError:
            with self._path.open("a") as file:
                file.truncate(size)
            raise

    def sync(self) -> None:
        """Makes the rows as durable as the checkpoint that follows them."""
        files.sync(self._path)
