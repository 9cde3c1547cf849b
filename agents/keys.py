"""Tells random keys from other arrays, and splits them for a loop that runs in Python."""

import jax


def is_key(x: object) -> bool:
    return isinstance(x, jax.Array) and jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)


@jax.jit
def split_in_three(key: jax.Array) -> tuple[jax.Array, ...]:
    """One compiled call; unpacking `jax.random.split` in Python dispatches several."""
    return tuple(jax.random.split(key, 3))
