"""Copies a run's metrics to TensorBoard, or to Weights & Biases."""

import abc
import contextlib
import json
import secrets
import sys
import time
from collections.abc import Callable
from typing import Any

from experiments.runs import files
from experiments.runs.folder import RunFolder
from experiments.runs.metrics import Row
from games.outside import extras


class Board(contextlib.ExitStack, abc.ABC):
    """A missing library is refused at once. After any other failure, the run goes on without it."""

    FLAG: str
    MODULE: str

    def __init__(self, folder: RunFolder, steps: int) -> None:
        super().__init__()
        self._has_failed, library = False, extras.load(self.MODULE, self.FLAG, f"--{self.FLAG}")
        self._attempt(self._open, library, folder, steps)

    def append(self, row: Row) -> None:
        self._attempt(self._log, {name: x for name, x in row.items() if name != "by_seed"})

    @abc.abstractmethod
    def _open(self, library: Any, folder: RunFolder, steps: int) -> None: ...

    @abc.abstractmethod
    def _log(self, row: Row) -> None: ...

    def _attempt(self, work: Callable[..., Any], *arguments: Any) -> None:
        try:
            if not self._has_failed:
                work(*arguments)
        except Exception as error:  # each library has its own
            self._has_failed = True
            print(f"--{self.FLAG} failed, and the run goes on without it: {error}", file=sys.stderr)


class TensorBoard(Board):
    FLAG, MODULE = "tensorboard", "tensorboard.summary.writer.event_file_writer"

    def _open(self, library: Any, folder: RunFolder, steps: int) -> None:
        from tensorboard.compat.proto import event_pb2

        self._event = event_pb2.Event
        self._writer = library.EventFileWriter(str(folder.path / "tensorboard"))
        self.callback(self._attempt, self._writer.close)
        # Tells TensorBoard to forget what an earlier process logged past its last checkpoint.
        self._add(steps + 1, session_log={"status": event_pb2.SessionLog.START})

    def _log(self, row: Row) -> None:
        values = [{"tag": name, "simple_value": x} for name, x in row.items() if name != "steps"]
        self._add(row["steps"], summary={"value": values})

    def _add(self, step: int, **content: Any) -> None:
        self._writer.add_event(self._event(wall_time=time.time(), step=step, **content))
        self._writer.flush()


class WandB(Board):
    """The folder keeps the run's id. Charts go by `steps`, since its own step cannot go back."""

    FLAG = MODULE = "wandb"

    def _open(self, library: Any, folder: RunFolder, steps: int) -> None:
        if not (about := folder.path / "wandb" / "id.json").exists():
            files.write_json(about, {"format": 1, "id": secrets.token_hex(8)})
        lines = (line[2:].partition("=") for line in folder.flags.splitlines() if line[:2] == "--")
        self._run = library.init(
            id=files.read_json(about)["id"],
            resume="allow",
            reinit="create_new",
            name=folder.path.resolve().name,
            dir=folder.path,
            settings={"console": "off"},
        )
        self.callback(self._attempt, self._run.finish)
        flags = {name: _typed(value) for name, _, value in lines}
        self._run.config.update(flags or dict(folder.parts), allow_val_change=True)
        self._run.define_metric("*", step_metric="steps")

    def _log(self, row: Row) -> None:
        self._run.log(row)


def _typed(value: str) -> Any:
    """Numbers and switches can then be sorted and filtered there."""
    try:
        return json.loads(value)
    except ValueError:
        return value
