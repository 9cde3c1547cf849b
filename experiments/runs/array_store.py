"""Named host arrays in a folder, which orbax writes and reads on this host alone."""

import contextlib
import logging
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from experiments.runs import files

type Arrays = dict[str, np.ndarray]


class Damaged(Exception):
    """A checkpoint cannot be read."""


@contextlib.contextmanager
def reading() -> Iterator[None]:
    """Raises `Damaged` in place of the many errors that zipfile, NumPy and orbax have for that."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        raise Damaged(_reason(error)) from error


def write(folder: Path, arrays: Arrays) -> None:
    """Makes the folder, and returns once it is on the disk. Raises `OSError` if it cannot."""
    import orbax.checkpoint as ocp

    # orbax refuses an array of size zero, so a scalar of its type stands in for it.
    empty = {name: x.shape for name, x in arrays.items() if not x.size}
    args = ocp.args.PyTreeSave(
        arrays | {name: np.zeros((), arrays[name].dtype) for name in empty},
        custom_metadata={"empty": empty},
    )
    errors: list[ValueError] = []

    class Patient(ocp.type_handlers.NumpyHandler):
        """Lets every write end. orbax stops at an error, and the others each print a traceback."""

        async def _open_and_write(self, *args: Any, **named: Any) -> None:
            try:
                await super()._open_and_write(*args, **named)
            except ValueError as error:
                errors.append(error)

    numpy = Patient()
    numpy._deepcopy_host_arrays = False  # nothing changes them meanwhile, so they need no copy
    handler = _handler(numpy)
    folder.mkdir()
    log = logging.getLogger("absl")
    with _plain(folder) as path:
        log.addFilter(_has_no_traceback)  # orbax logs an error as well as raising it
        try:
            handler.save(path, args=args)
            if errors:
                raise errors[0]
            handler.finalize(path)
        except ValueError as error:  # which is how TensorStore reports a full disk
            raise OSError(_reason(error).rpartition(": ")[2]) from error
        finally:
            log.removeFilter(_has_no_traceback)
    files.sync(folder / "_METADATA")  # TensorStore has synced the other files
    files.sync(folder)


def read(folder: Path) -> Arrays:
    """Opens no file outside the folder, whatever the folder holds."""
    import orbax.checkpoint as ocp

    if any(path.is_symlink() for path in (folder, *folder.rglob("*"))):
        raise Damaged(f"{folder} holds a link.")
    metadata = files.read_json(folder / "_METADATA")
    if metadata["use_ocdbt"] is not True:  # orbax would take each array's name for a path
        raise Damaged(f"{folder} is not an OCDBT store.")
    with _plain(folder) as path:
        arrays = _handler(ocp.type_handlers.NumpyHandler()).restore(path)
    empty = (metadata["custom_metadata"] or {}).get("empty", {})
    return arrays | {name: arrays[name].ravel()[:0].reshape(empty[name]) for name in empty}


def _handler(numpy: Any) -> Any:
    import orbax.checkpoint as ocp

    host = jax.process_index()  # by default, orbax would wait for all the other hosts
    alone = ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
    unused = ocp.type_handlers.ArrayHandler(array_metadata_store=None)  # orbax warns without it
    kinds = ocp.type_handlers.create_type_handler_registry((np.ndarray, numpy), (jax.Array, unused))
    return ocp.PyTreeCheckpointHandler(
        use_compression=False, multiprocessing_options=alone, type_handler_registry=kinds
    )


@contextlib.contextmanager
def _plain(folder: Path) -> Iterator[Any]:
    """An absolute path to the folder, of which orbax reads no character as a pattern or a URL."""
    from etils import epath

    if not re.search(r"[^\w /:.-]", (folder := folder.resolve()).as_posix()):
        yield epath.Path(folder)
        return
    with tempfile.TemporaryDirectory() as scratch:
        (link := Path(scratch) / "arrays").symlink_to(folder, target_is_directory=True)
        yield epath.Path(link)


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


def _reason(error: Exception) -> str:
    """The message, without the source lines and settings that TensorStore appends."""
    return re.split(r" \[[a-z_ ]+=", str(error))[0]
