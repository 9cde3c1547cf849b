"""Counts how often the host waits for values from the device."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp


@contextlib.contextmanager
def counted() -> Iterator[list[str]]:
    """Gives a list that gains an entry for each read. One `device_get` of a pytree is one read.

    `jax.transfer_guard` sees no reads on a CPU, so this watches the arrays' own methods.
    """
    reads, within, array = list[str](), list[str](), type(jnp.zeros(()))

    def watched(name: str, read: Callable[..., Any]) -> Callable[..., Any]:
        def noted(source: Any, *rest: Any, **named: Any) -> Any:
            if not within and any(isinstance(x, jax.Array) for x in jax.tree.leaves(source)):
                reads.append(name)
            within.append(name)
            try:
                return read(source, *rest, **named)
            finally:
                within.pop()

        return noted

    methods = ("__array__", "__buffer__", "__bool__", "__float__", "__index__", "__int__")
    with contextlib.ExitStack() as stack:
        for owner, name in [
            (jax, "device_get"),
            *((array, n) for n in (*methods, "item", "tolist")),
        ]:
            stack.enter_context(mock.patch.object(owner, name, watched(name, getattr(owner, name))))
        yield reads
