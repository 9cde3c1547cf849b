"""Steps per second of AlphaStar's learner, on made-up play: no step's cost depends on the data."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
import optax

import games
from agents import Architecture, Learner, Network, Unroll, make_network
from agents.objectives.alphastar import AlphaStarLoss
from agents.unroll import forward
from experiments.benchmarks.timing import Timer, compiled
from games import Spec, TimeStep
from games.strategy import commands


def resized(types: int, delays: int, selections: int, entities: int, side: int) -> Spec:
    """The spec of minicraft, with other numbers of things."""
    spec, like = games.make("minicraft").spec, jax.ShapeDtypeStruct
    old = spec.observation
    shapes = {"select": (entities,), "target": (entities,), "point": (side**2,)}
    new = {
        "entities": like((entities, old["entities"].shape[1]), np.float16),
        "cells": like((entities,), np.int32),
        "map": like((side, side, old["map"].shape[2]), bool),
        "masks": {name: like((types, *shapes.get(name, ())), bool) for name in old["masks"]},
    }
    heads = commands.heads(types, delays, selections, entities, side**2)
    return dataclasses.replace(spec, observation=old | new, actions=heads)


def made_up(spec: Spec, length: int, batch: int, seed: int) -> TimeStep:
    """`[length, batch]` random steps of one episode. A third of the entities are padding."""
    rng, shape = np.random.default_rng(seed), (length, batch)

    def draw(like: Any) -> np.ndarray:
        return rng.integers(2, size=shape + like.shape, dtype=np.int8).astype(like.dtype)

    seen = jax.tree.map(draw, spec.observation)
    seen["entities"][..., 0] = present = rng.random(seen["cells"].shape) < 2 / 3
    seen["cells"] = rng.integers(seen["masks"]["point"].shape[-1], size=present.shape).astype(
        seen["cells"].dtype
    )
    for name in ("select", "target", "point"):  # about half of the types do without each
        seen["masks"][name] &= rng.random((*seen["masks"]["queued"].shape, 1)) < 0.5
        seen["masks"][name] &= name == "point" or present[:, :, None]
    legal = {head: np.ones((*shape, size), bool) for head, size in spec.actions.items()}
    zeros, no = np.zeros(shape, np.float32), np.zeros(shape, bool)
    return TimeStep(seen, zeros, no, no, legal, ~no, zeros)


def small(repeats: int, seed: int) -> tuple[Timer, Timer, int]:
    """On minicraft, with a league's minibatch."""
    return _timers(games.make("minicraft").spec, "alphastar_small", (16, 16), repeats, seed)


def paper(repeats: int, seed: int) -> tuple[Timer, Timer, int]:
    """At StarCraft II's sizes, on two unrolls of four steps."""
    spec = resized(types=573, delays=128, selections=64, entities=512, side=128)
    return _timers(spec, "alphastar_paper", (4, 2), repeats, seed)


def _timers(
    spec: Spec, torso: str, shape: tuple[int, int], repeats: int, seed: int
) -> tuple[Timer, Timer, int]:
    """For a gradient step and for the network alone; and the number of parameters."""
    network = make_network(spec, Architecture(torso=torso, critic="opponent"))
    learner = Learner(network=network, objective=AlphaStarLoss(), optimiser=optax.adam(1.0))
    state = learner.init(network.init(jax.random.key(seed)))
    unroll = jax.device_put(_unroll(spec, network, *shape, seed))

    apply, size = jax.jit(functools.partial(forward, network)), (unroll.mask.size, repeats)
    learn = compiled(lambda: learner.step(state, unroll, 1e-4), *size)
    return (
        learn,
        compiled(lambda: apply(state.params, unroll), *size),
        optax.tree.size(state.params),
    )


def _unroll(spec: Spec, network: Network, length: int, batch: int, seed: int) -> Unroll:
    steps = made_up(spec, length + 1, batch, seed)
    return Unroll(
        steps=steps._replace(observation=(steps.observation,) * 2),
        action=dict.fromkeys(spec.actions, np.zeros((length, batch), np.int32)),
        logits={head: np.float32(legal[1:]) for head, legal in steps.legal.items()},
        value=steps.reward,
        memory=jax.tree.map(lambda x: x[None], network.initial_memory(batch)),
        replayed=steps.terminated[:1],
    )
