"""A workaround for XLA's compiler for CPUs, which programs for other devices are spared."""

import jax


@jax.jit
def barrier[Tree](tree: Tree) -> Tree:
    """Returns `tree`, and on a CPU keeps XLA from fusing what computes it with what uses it.

    The choice is made when a program is lowered, so it follows the device that the program is
    for, and not the process that traces it.
    """
    return jax.lax.platform_dependent(tree, cpu=jax.lax.optimization_barrier, default=lambda x: x)
