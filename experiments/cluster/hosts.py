"""The processes of one run, joined by `jax.distributed`. Alone, a process skips all of this.

All hosts run the same program, and must reach each exchange in the same order. So only one thread
at a time may start work that spans devices, and nothing may be traced in the order of a set: hosts
whose compiled programs differ in the least wait for each other for ever.
"""

import contextlib
import functools
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from experiments.errors import RunError, UserError

_PATIENCE = 60
"""Seconds after which a silent host counts as lost."""


@contextlib.contextmanager
def together(address: str, count: int | None, index: int | None) -> Iterator[None]:
    """Joins any other hosts first, and ends when all have finished."""
    _join(address, count, index)
    if many() and jax.default_backend() == "cpu":
        # A program from the cache and the same one freshly compiled wait for each other.
        jax.config.update("jax_enable_compilation_cache", False)
    try:
        yield
        wait()
    except Exception as error:
        if not many() or not re.search("gloo|nccl", str(error), re.IGNORECASE):
            raise
        raise RunError(
            "Lost contact with another host, whose log may say why. The same command on all "
            "hosts goes on from the last checkpoint."
        ) from error


def many() -> bool:
    return jax.distributed.is_initialized() and jax.process_count() > 1


def leads() -> bool:
    """Whether this is the host that writes."""
    return not many() or jax.process_index() == 0


def total(*numbers: int) -> list[int]:
    """Each, summed over the hosts."""
    if not many():
        return [*numbers]
    return multihost_utils.process_allgather(np.array(numbers, np.int32)).sum(axis=0).tolist()


def wait() -> None:
    """Until all hosts are here."""
    total(0)


@contextlib.contextmanager
def leader_first() -> Iterator[None]:
    """The others enter the block when the leader has left it."""
    if not leads():
        wait()
    yield
    if leads():
        wait()


def leaders[T](tree: T) -> T:
    """The first host's arrays, on every host."""
    return multihost_utils.broadcast_one_to_all(tree) if many() else tree


def agree(tree: Any) -> bool:
    """Whether all hosts have the same numbers or text."""
    if not many():
        return True
    digest = zlib.crc32(b"".join(np.asarray(x).tobytes() for x in jax.tree.leaves(tree)))
    return len({*multihost_utils.process_allgather(np.uint32(digest)).tolist()}) == 1


def gather[T](tree: T) -> T:
    """Gives this host a whole copy of each array that spans hosts."""
    if not many():
        return tree
    leaves, structure = jax.tree.flatten(tree)
    spread = {i: x for i, x in enumerate(leaves) if not getattr(x, "is_fully_addressable", True)}
    if spread:
        everywhere = jax.NamedSharding(next(iter(spread.values())).sharding.mesh, jax.P())
        for index, whole in reshard(everywhere)(spread).items():
            leaves[index] = whole.addressable_data(0)
    return jax.tree.unflatten(structure, leaves)


def leave(status: int) -> None:
    """Ends a failed process at once. At a normal exit it would wait for hosts that wait for it."""
    if many():
        sys.stderr.flush()
        os._exit(status)


@functools.cache
def reshard(sharding: jax.NamedSharding) -> Callable:
    """Moves arrays that span hosts, some of which `device_put` refuses."""
    return jax.jit(lambda tree: tree, out_shardings=sharding)


def _join(address: str, count: int | None, index: int | None) -> None:
    if not address and (count, index) != (None, None):
        raise UserError("--num_processes and --process_id need a --coordinator.")
    if not address or jax.distributed.is_initialized():
        return
    if address != "auto":
        if not re.fullmatch(r".+:\d+", address) or int(address.rpartition(":")[2]) > 65535:
            raise UserError(f"--coordinator must be ADDRESS:PORT or auto, not {address}.")
        if count is None or index is None or index >= count:
            raise UserError("--coordinator needs --num_processes, and a --process_id below that.")
    jax.config.update("jax_enable_preemption_service", False)  # it would take SIGTERM for itself
    loopback = address.startswith(("localhost:", "127."))  # else it listens on every network
    try:
        jax.distributed.initialize(
            None if address == "auto" else address,
            count,
            index,
            cluster_detection_method=None if address == "auto" else "deactivate",
            coordinator_bind_address=address if loopback else None,
            heartbeat_timeout_seconds=_PATIENCE,
            shutdown_timeout_seconds=_PATIENCE,
        )
    except (ValueError, RuntimeError) as error:
        hint = " `auto` needs Slurm's srun, Open MPI or a TPU pod." * (address == "auto")
        raise UserError(f"Cannot join --coordinator={address}: {error}{hint}") from None
