"""Reads runs of format 1, whose states had other names and whose leagues had no `population/`."""

import dataclasses
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from agents import Agent, Population
from experiments.errors import UserError
from experiments.runs import array_store, league_files
from experiments.runs.array_store import Arrays

_ADDED = r"^seed$|reference\.0$"
# Today's names, and those that the same arrays had.
_RENAMED = {
    r"^actor\.": "actors.0.",
    r"^stale_params\.": "learner.params.",
    r"^learners?\.(\d+\.)?reference\.(1\.)?0\.(next_)?(params|memory)": r"teacher.\4",
    r"^history$": "1",
    r"^": "0.",
}


def read(path: Path) -> Arrays:
    return array_store.read(path / "arrays")


def upgraded(old: Arrays, fresh: Arrays, path: Path) -> Arrays:
    """The arrays of the checkpoint at `path`, under the names of those of a `fresh` state."""
    new = {name: fresh[name] for name in fresh if re.search(_ADDED, name)}
    for name in fresh:
        names = (name, *(re.sub(today, then, name) for today, then in _RENAMED.items()))
        if found := [old[each] for each in names if each in old]:
            new[name] = found[0]
    if "steps" in fresh:
        new["steps"] = np.full_like(fresh["steps"], int(path.name))
    if "actor" in fresh:  # the key of a host game, which had none of its own
        new["actor"] = ~old["key"]
    if "bouts.lead" in old:
        new |= _teachers(old, path.parents[1])
    return new


def _teachers(old: Arrays, run: Path) -> Arrays:
    """A league had one teacher, the first seat's. The second seat's is its first frozen player."""
    side, learners = old["league.players.side"], len(old["league.opponents"])
    if not side.any() or not any(name.startswith("teacher.") for name in old):
        return {}
    first = run / "players" / str(learners + side[learners:].argmax()) / "params.safetensors"
    return {
        f"learners.{learner}.reference.0.params.{name.replace('/', '.')}": array
        for name, array in safetensors.numpy.load(first.read_bytes()).items()
        for learner in np.flatnonzero(side[:learners])
    }


def population(run: Path, champion: Agent, params_of: Callable[[int], Any]) -> Population:
    """Such a run has no folder for it, but has its players and their equilibrium."""
    if not (league := league_files.load_sampled(run)):
        raise UserError(f"{run} has no population.")
    champion = dataclasses.replace(champion, race=-1)
    return Population.of_league(champion, params_of, league.mixture, league.side)
