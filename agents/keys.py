"""Random keys for a loop that runs in Python."""

import jax


@jax.jit
def split_in_three(key: jax.Array) -> tuple[jax.Array, ...]:
    """One compiled call; unpacking `jax.random.split` in Python dispatches several."""
    return tuple(jax.random.split(key, 3))
