"""Reads what was stored when each of MiniStar's units was a head, named `unit_00` and so on."""

import collections
import dataclasses
import re
from typing import Any

import numpy as np

from games import Spec
from games.episodes import Damaged

_UNIT = re.compile(r"(.*\b(policy_|legal[./]|logits[./]|action[./]|label[./]))unit_(\d\d)(.*)")


def upgraded_spec(spec: Spec) -> Spec:
    """With the units as the agents of one head. Any other spec is unchanged."""
    units = [f"unit_{index:02}" for index in range(len(spec.actions))]
    parts = {*spec.observation} if isinstance(spec.observation, dict) else None
    if sorted(spec.actions) != units or parts != {"own", "others"}:
        return spec
    return dataclasses.replace(spec, actions={"action": spec.actions[units[0]]}, agents=len(units))


def upgraded(arrays: dict[str, Any], wanted: Any) -> dict[str, Any]:
    """Named arrays, in which the units' are joined wherever the `wanted` names have them so."""
    groups = collections.defaultdict[tuple[str, str], list](list)
    for name in sorted(arrays):
        if (match := _UNIT.fullmatch(name)) and (new := f"{match[1]}action{match[4]}") in wanted:
            groups[new, match[2]].append(name)
    arrays = dict(arrays)
    for (new, kind), names in groups.items():
        join = np.concatenate if kind == "policy_" else np.stack
        axis = -2 if kind.startswith(("legal", "logits")) else -1
        arrays[new] = join([arrays.pop(name) for name in names], axis=axis)
    return arrays


def upgraded_episode(arrays: dict[str, Any], spec: Spec) -> dict[str, Any]:
    """The same for a demonstration, in which a unit's legal actions and labels may be left out."""
    if "action/unit_00" not in arrays or not spec.agents:
        return arrays
    try:
        for unit in (f"unit_{index:02}" for index in range(spec.agents)):
            action = arrays.setdefault(f"label/{unit}", arrays[f"action/{unit}"])
            arrays.setdefault(f"legal/{unit}", np.ones((len(action) + 1, *spec.actions.values())))
        return upgraded(arrays, ("action/action", "label/action", "legal/action"))
    except (KeyError, TypeError, ValueError) as error:
        raise Damaged(f"its units do not agree: {error!r}") from None
