"""Two sets of parameters in one agent: one plays an episode's opening, and the other the rest."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from games.contract import Array, TimeStep


def has_choice(step: TimeStep) -> Array:
    """Whether each player has more than one legal action. An opening counts only such steps."""
    several = sum(legal.sum(axis=-1) > 1 for legal in step.legal.values()) > 0
    return jnp.reshape(several, (*step.reward.shape, -1)).any(axis=-1)


@functools.lru_cache(16)  # `jit` knows a network by its functions
def relayed(network: Any, opening_steps: int) -> dict[str, Callable[..., Any]]:
    """The functions of a network whose parameters are two of this one's: `opening` and `rest`.

    To the second, the episode begins when it takes over.
    """

    def count(made: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        made = jnp.where(row[0], made, 0)
        return made + (row[1] | (made >= opening_steps)), made

    def apply(params: Any, steps: TimeStep, memory: Any, *lead: Any) -> tuple[Any, Any]:
        made, before = jax.lax.scan(count, memory[0], (steps.valid, has_choice(steps)))
        later = steps._replace(valid=before > opening_steps)
        early, early_memory = network.apply(params["opening"], steps, memory[1], *lead)
        late, late_memory = network.apply(params["rest"], later, memory[2], *lead)
        choose = jax.vmap(jax.vmap(jnp.where))
        output = jax.tree.map(lambda *both: choose(before < opening_steps, *both), early, late)
        return output, (made, early_memory, late_memory)

    return {
        "init": lambda key: dict.fromkeys(("opening", "rest"), network.init(key)),
        "apply": apply,
        "initial_memory": lambda n: (jnp.zeros(n, jnp.int32), *[network.initial_memory(n)] * 2),
    }
