"""Reads checkpoints of format 2, whose arrays are in an .npz file."""

import re
from pathlib import Path

import jax.numpy as jnp
import numpy as np

from experiments.runs.array_store import Arrays


def read(path: Path) -> Arrays:
    """The file holds bfloat16 as pairs of plain bytes."""
    with np.load(path / "arrays.npz", allow_pickle=False) as archive:
        return {name: x.view(jnp.bfloat16) if x.dtype == "V2" else x for name, x in archive.items()}


def upgraded(old: Arrays, fresh: Arrays, path: Path) -> Arrays:
    """The arrays of the checkpoint at `path`, under the names of those of a `fresh` state.

    Replay buffers were not stored, and start empty. Where games have players of their own, they
    start new episodes. A turn-based game goes on without the moves that awaited their rewards.
    """
    anew = ["replay.", "league.shares"]
    anew += ["actor.memory."] * ("actor.memory.shift" in fresh)
    anew += ["actor.", "running.", "trained"] * ("actor.players" in fresh or "drawn" in fresh)
    new = old | {name: x for name, x in fresh.items() if name.startswith((*anew,))}
    if "league.opponents" in old:
        settings = {name: x for name, x in fresh.items() if name.startswith("league.settings.")}
        # A scheme's first settings, of which a frozen player takes its learner's.
        new |= {name: x[old["league.players.learner"]] for name, x in settings.items()}
    if "drawn" in fresh:
        new["drawn"] = np.zeros_like(old["league.opponents"])
        for name, each in _learners(fresh).items():
            if all(own in old for own in each):
                new[name] = np.stack([old[own] for own in each])
    return new | _from_muon(new, fresh)


def _from_muon(old: Arrays, fresh: Arrays) -> Arrays:
    """Adam's moments for the output layers and embeddings that Muon trained then.

    A mean with a decay of 0.9 has a nineteenth of its terms' variance, which gives the second.
    """
    found = {}
    for name in fresh.keys() - old.keys():
        before = re.sub(r"\.adam\.inner_state\.0\.[mn]u\.", ".muon.inner_state.0.mu.", name)
        if before in old:
            second = np.mean(old[before] ** 2, axis=(-2, -1), keepdims=True) + old[before] ** 2
            found[name] = old[before] if ".0.mu." in name else 19 / 2 * second
    return found


def named_then(fresh: Arrays) -> Arrays:
    """A fresh state in which each of a league's learners has its own arrays, as it had then."""
    stacked = _learners(fresh)
    apart = {own: fresh[name][i] for name, each in stacked.items() for i, own in enumerate(each)}
    return {name: x for name, x in fresh.items() if name not in stacked} | apart


def _learners(fresh: Arrays) -> dict[str, list[str]]:
    return {
        name: [name.replace(".", f".{index}.", 1) for index in range(len(x))]
        for name, x in fresh.items()
        if name.startswith("learners.")
    }
