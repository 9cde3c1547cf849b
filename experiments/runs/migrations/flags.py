"""Reads the `flags.cfg` that an earlier release stored with a run or an agent."""

import dataclasses
from typing import Any

from experiments.runs.specs import GameSettings

_RENAMED = {"tables": "pairings"}


def name_today(flag: str) -> str:
    return _RENAMED.get(flag, flag)


def as_begun(given: Any, stored: Any) -> Any:
    """The `given` config, with the `stored` run's values where an unset flag once had others.

    `upgo_weight` was 0 for every algorithm, and 0 stood for an unset option of a game.
    An unset `payoff_decay` was stored as 0.99, and the checkpoint has the one that was used.
    """
    old = vars(stored)
    kept = [name for name in GameSettings._fields if old.get(name) == 0]
    kept += ["upgo_weight"] * ("algorithm" in old and stored.algorithm == given.algorithm)
    kept += ["payoff_decay"] * (old.get("payoff_decay") == 0.99)
    return dataclasses.replace(given, **{n: old[n] for n in kept if getattr(given, n) is None})
