"""Converts an agent's policy and value to ONNX with jax2onnx, and checks them in onnxruntime."""

import dataclasses
from typing import Any
from unittest import mock

import jax
import numpy as np
from jax.interpreters import partial_eval

from agents import Agent
from experiments.runs.specs import named
from games.outside import extras

_TOLERANCE, _TRIALS = 1e-3, 4


class NotConverted(Exception):
    """The converter or the runtime cannot do what this network does."""


def convert(agent: Agent) -> bytes:
    """A model of one player's step, in float32, with a batch of one.

    Its inputs are `observation`, `legal`, `memory` and `seat`, and its outputs are `policy`,
    `value` and `next_memory`. The parts of each follow its name after a dot.
    """
    jax2onnx = extras.load("jax2onnx", "onnx", "ONNX")
    runtime = extras.load("onnxruntime", "onnx", "ONNX")
    if not agent.own_network:
        exact = dataclasses.replace(agent.architecture, dtype="float32")
        agent = dataclasses.replace(agent, architecture=exact)
    trials = [_inputs(agent, seed) for seed in range(_TRIALS)]
    leaves, structure = jax.tree.flatten(trials[0])

    def step(*leaves: Any) -> dict[str, Any]:
        given = jax.tree.unflatten(structure, leaves)
        inputs = given["observation"], given["memory"], given["legal"], given["seat"]
        (policy, memory), value = agent.policy(*inputs), agent.assess(*inputs)[0].value
        memory = jax.tree.map(lambda x: x + 0, memory)  # an output may not be an input
        return named({"policy": policy, "value": value, "next_memory": memory}, ".")

    program, outputs = _plain(step, leaves)
    try:
        model = jax2onnx.to_onnx(
            program,
            [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in leaves],
            input_names=[*named(trials[0], ".")],
            output_names=outputs,
        ).SerializeToString()
        (options := runtime.SessionOptions()).log_severity_level = 4
        session = runtime.InferenceSession(model, options)
        found = [session.run(outputs, named(trial, ".")) for trial in trials]
    except Exception as error:  # the two libraries have many
        raise NotConverted(f"{type(error).__name__}: {error}"[:300]) from error
    for trial, theirs in zip(trials, found, strict=True):
        ours = jax.jit(step)(*jax.tree.leaves(trial))
        for name, array in zip(outputs, theirs, strict=True):
            if not np.allclose(array, ours[name], _TOLERANCE, _TOLERANCE):
                raise NotConverted(f"its {name} differs from the agent's")
    return model


def _inputs(agent: Agent, seed: int) -> dict[str, Any]:
    rng, key = np.random.default_rng(seed), jax.random.key(seed)

    def drawn(like: Any) -> np.ndarray:
        values = rng.random((1, *like.shape)) * (256 if like.dtype == np.uint8 else 1)
        return (values if like.dtype.kind == "f" else values.round()).astype(like.dtype)

    return {
        "observation": jax.tree.map(drawn, agent.spec.observation),
        "legal": {
            head: (rng.random(x.shape) < 0.8) | (np.arange(x.shape[-1]) == 0)
            for head, x in agent.spec.all_legal(1).items()
        },
        "memory": jax.tree.map(np.asarray, agent.initial_memory(1, key)),
        "seat": np.array(seed % 2, np.int32),
    }


def _plain(function: Any, leaves: list[np.ndarray]) -> tuple[Any, list[str]]:
    """The function as a list of primitives, and its outputs' names.

    The converter knows neither choices of platform nor random keys, which only dead code uses.
    """
    anywhere = mock.patch.object(
        jax.lax, "platform_dependent", lambda *x, default, **_: default(*x)
    )
    with jax.disable_jit(), anywhere:
        traced, shapes = jax.make_jaxpr(function, return_shape=True)(*leaves)
    live, _ = partial_eval.dce_jaxpr(traced.jaxpr, [True] * len(shapes), instantiate=True)
    return lambda *x: jax.core.eval_jaxpr(live, traced.consts, *x), sorted(shapes)
