"""What a run needs of its process: a compilation cache, room for its programs, and memory."""

import contextlib
import ctypes
import gc
import os
import platform
import traceback
from collections.abc import Iterator
from pathlib import Path

import jax

from games.outside import extras

_EXPERIMENTS = Path(__file__).resolve().parents[1]
_MAPS, _MAX_MAPS = Path("/proc/self/maps"), Path("/proc/sys/vm/max_map_count")
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def cache_compilations() -> None:
    """Keeps compiled programs between runs: in memory while there is room, and on the disk.

    A cache that JAX has been given already is left as it is.
    """
    make_room()
    if jax.config.jax_compilation_cache_dir:
        return
    folder = extras.cache()
    with contextlib.suppress(OSError):  # a read-only home only costs compile time
        folder.mkdir(parents=True, exist_ok=True)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def keep_freed_memory() -> None:
    """Has glibc reuse large buffers, where it would return each to the kernel and fault it in anew.

    XLA allocates its scratch memory in every call. The settings cannot be undone, so they are made
    only in a process that was started to run one of our scripts. The user's own settings hold.
    """
    is_set = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if platform.libc_ver()[0] == "glibc" and not is_set and _is_ours():
        for setting in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, 2**30)):
            ctypes.CDLL(None).mallopt(*setting)


@contextlib.contextmanager
def sparing_collector() -> Iterator[None]:
    """In our own scripts, the garbage collector meanwhile passes over all that exists now.

    JAX's traces make a full collection slow, and beside Java there is one every few seconds.
    """
    with contextlib.ExitStack() as stack:
        if _is_ours():
            gc.freeze()
            stack.callback(gc.unfreeze)
        yield


def _is_ours() -> bool:
    """Whether the outermost code is in `experiments`. A notebook's `%run` also fakes `__main__`."""
    files = (Path(frame.filename) for frame in traceback.extract_stack())
    outermost = next(file for file in files if file.name not in ("<frozen runpy>", "runpy.py"))
    return outermost.is_file() and outermost.resolve().is_relative_to(_EXPERIMENTS)


def make_room() -> None:
    """Unloads all compiled programs once the process has half of the memory maps that it may.

    Each kernel on a CPU takes maps of its own, and JAX keeps thousands of programs. At Linux's
    limit the next compilation kills the process, which a loop over runs would reach.
    """
    try:
        crowded = 2 * _MAPS.read_bytes().count(b"\n") > int(_MAX_MAPS.read_bytes())
    except OSError:  # not Linux
        return
    if crowded:
        jax.clear_caches()
        gc.collect()
