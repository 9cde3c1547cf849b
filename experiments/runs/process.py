"""What a run needs of its process: a compilation cache, and room for its programs."""

import contextlib
import gc
from pathlib import Path

import jax

from games import extras

_MAPS, _MAX_MAPS = Path("/proc/self/maps"), Path("/proc/sys/vm/max_map_count")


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
