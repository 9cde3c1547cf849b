"""An agent that Scrimmage's export.py wrote into this folder. It needs jax and flatbuffers.

    import exported_agent as agent

    memory = agent.initial_memory(len(observation), jax.random.key(0))
    action, memory = agent.act(observation, memory, jax.random.key(1))

`export.json` has the shapes of one observation, the size of each head, and the version of JAX that
wrote the programs. They run on that version, and JAX promises six months of later ones.
"""

import functools
import json
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp


def initial_memory(batch: int, key: jax.Array) -> Any:
    """The memory with which each of a batch of episodes starts."""
    return _call("initial_memory", _keys(key, batch))


def act(observation: Any, memory: Any, key: jax.Array, legal: Any = None, seat: int = 0) -> Any:
    """An action `{head: [B]}` for `[B, ...]` observations, and the next memory."""
    batch = len(jax.tree.leaves(observation)[0])
    return _call("act", observation, memory, _legal(legal, batch), seat, _keys(key, batch))


def policy(observation: Any, memory: Any, legal: Any = None, seat: int = 0) -> Any:
    """The chances `{head: [B, A]}` that `act` draws from, and the next memory."""
    batch = len(jax.tree.leaves(observation)[0])
    return _call("policy", observation, memory, _legal(legal, batch), seat)


@functools.cache
def _program(name: str) -> jax.export.Exported:
    return jax.export.deserialize(bytearray(Path(__file__).with_name(f"{name}.jax").read_bytes()))


@functools.cache
def _about() -> dict[str, Any]:
    return json.loads(Path(__file__).with_name("export.json").read_bytes())


def _call(name: str, *arguments: Any) -> Any:
    try:
        program = _program(name)
        types, _ = jax.tree.unflatten(program.in_tree, [x.dtype for x in program.in_avals])
        return program.call(*jax.tree.map(lambda dtype, x: jnp.asarray(x, dtype), types, arguments))
    except Exception as error:
        if (wrote := _about()["jax"]) != jax.__version__:
            error.add_note(
                f"JAX {wrote} exported this agent, and this is JAX {jax.__version__}. If the "
                f"arguments are right, install jax=={wrote}, or export the agent again here."
            )
        raise


def _keys(key: jax.Array, batch: int) -> jax.Array:
    return jax.random.key_data(jax.random.split(key, batch))


def _legal(legal: Any, batch: int) -> dict[str, Any]:
    heads, agents = _about()["spec"]["actions"], _about()["spec"].get("agents")
    rows = (batch, agents) if agents else (batch,)
    given = legal if isinstance(legal, dict | None) else {next(iter(heads)): legal}
    return {head: jnp.ones((*rows, size), bool) for head, size in heads.items()} | (given or {})
