"""Puts a run's arrays on its devices. With one device, each method returns what it is given."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import psutil
from jax.sharding import Mesh, NamedSharding

from agents.learner import is_traced
from agents.networks.sharding import along
from agents.unroll import join
from experiments.cluster import hosts
from experiments.errors import UserError


class Devices:
    """On each host, as many devices as can share its part of a batch of `size` evenly.

    Attributes:
        mesh: Of all hosts, in their order; None for a lone device.
        warning: What to tell the user if some devices stay idle.
    """

    def __init__(self, size: int, flag: str) -> None:
        part, present = len(share(size, flag)), jax.local_device_count()
        self._local = max(count for count in range(1, present + 1) if part % count == 0)
        used = f"{self._local} of a host's {present} devices"
        self.warning = f"--{flag}={size} divides evenly over only {used}." * (self._local < present)
        each = (jax.local_devices(host)[: self._local] for host in range(jax.process_count()))
        devices = np.concatenate([*each])
        self.count = len(devices)
        self.mesh = Mesh(devices, ("batch",)) if self.count > 1 else None

    def split[T](self, tree: T, axis: int | None) -> T:
        """Of arrays that all hosts have. One that lacks the axis, or does not divide, is copied."""
        if not (mesh := self.mesh) or is_traced(tree):
            return tree

        def put(x: Any) -> jax.Array:
            divides = axis is not None and x.ndim > axis and x.shape[axis] % mesh.size == 0
            return _put(x, along(mesh, axis if divides else None))

        return jax.tree.map(put, tree)

    def replicate[T](self, tree: T) -> T:
        return self.split(tree, None)

    def local[T](self, tree: T, index: int = 0) -> T:
        """Of replicated arrays, the copy on one of this host's devices."""
        if not self.mesh or is_traced(tree):
            return tree
        return jax.tree.map(lambda x: x.addressable_data(index % self._local), self.replicate(tree))

    def join[T](self, unrolls: Sequence[T]) -> T:
        """What the emulators of all hosts have played, from this host's part of it."""
        if not self.mesh:
            return join(unrolls) if len(unrolls) > 1 else unrolls[0]
        own = jax.tree.map(lambda *leaves: np.concatenate(leaves, axis=1), *unrolls)
        return jax.make_array_from_process_local_data(along(self.mesh, 1), own)


def accelerator() -> tuple[int, str] | None:
    """The bytes that JAX may use on this host's first device, and its name. A CPU has none."""
    device = jax.local_devices()[0]
    limit = device.platform != "cpu" and (device.memory_stats() or {}).get("bytes_limit")
    return (limit, f"the {device.device_kind}") if limit else None


def check_fits(needed: float, what: str, flags: str) -> None:
    """Refuses more bytes than half of the device's memory, which on a CPU is the machine's."""
    memory, owner = accelerator() or (psutil.virtual_memory().total, "this machine")
    if needed > memory / 2:
        raise UserError(
            f"{what} {needed / 1e9:,.1f} GB, and the limit is half of {owner}'s "
            f"{memory / 1e9:.1f} GB. Lower {flags}."
        )


def share(size: int, flag: str) -> range:
    """This host's part of so many games or pairings."""
    part, rest = divmod(size, jax.process_count())
    if rest:
        raise UserError(f"--{flag}={size} must be a multiple of the {jax.process_count()} hosts.")
    return range(part * jax.process_index(), part * (jax.process_index() + 1))


def own_key(key: jax.Array) -> jax.Array:
    """For this host's emulators."""
    return jax.random.fold_in(key, jax.process_index()) if hosts.many() else key


def _put(x: Any, sharding: NamedSharding) -> jax.Array:
    if sharding.is_fully_addressable:
        return jax.device_put(x, sharding)
    if not getattr(x, "is_fully_addressable", True):
        return x if x.sharding == sharding else hosts.reshard(sharding)(x)
    # `device_put` would first send the whole array to every host, to compare.
    return jax.make_array_from_callback(x.shape, sharding, x.__getitem__)
