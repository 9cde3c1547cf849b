"""A network whose batch is split over devices. Its gradient is the sum of theirs."""

import dataclasses

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from agents.networks.network import Memory, Network, Output, Params
from games.contract import Action, TimeStep


def along(mesh: Mesh, axis: int | None) -> NamedSharding:
    """Splits one axis of an array over all the devices. With None, each holds a whole copy."""
    parts = () if axis is None else (*[None] * axis, mesh.axis_names)
    return NamedSharding(mesh, PartitionSpec(*parts))


def sharded(network: Network, mesh: Mesh | None) -> Network:
    """The same function, under `jit`: each device has all the parameters and some players.

    Left to itself, the compiler would gather the batch when a torso folds `[T, B]` into `[T·B]`.
    """
    if mesh is None:
        return network
    whole, rows, columns = (along(mesh, axis).spec for axis in (None, 0, 1))
    on_each = jax.shard_map(
        lambda params, steps, memory, lead: network.apply(params, steps, memory, *lead),
        mesh=mesh,
        in_specs=(whole, columns, rows, columns),
        out_specs=(columns, rows),
        check_vma=False,
    )

    def apply(
        params: Params, steps: TimeStep, memory: Memory, *lead: Action
    ) -> tuple[Output, Memory]:
        count = steps.valid.shape[1]
        even = count + -count % mesh.size
        output, memory = on_each(
            params, _fit(steps, 1, even), _fit(memory, 0, even), _fit(lead, 1, even)
        )
        return _fit(output, 1, count), _fit(memory, 0, count)

    return dataclasses.replace(network, apply=apply)


def _fit[T](tree: T, axis: int, size: int) -> T:
    """Cuts an axis to a size, or fills it up with copies."""

    def fit(x: jax.Array) -> jax.Array:
        have = x.shape[axis]
        return x if have == size else x.take(np.arange(size) % have, axis)

    return jax.tree.map(fit, tree)
