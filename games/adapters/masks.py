"""Finds action masks, and reads the forms that Gymnasium, PettingZoo and SB3 give them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from games.adapters import actions, observations
from games.adapters.observations import Path
from games.contract import GameError

KEYS = ("action_mask", "action_masks")
"""The names of a mask in an observation or an info."""

LOOKALIKES = (
    *("mask", "avail_actions", "available_actions", "legal_actions", "legal_action_mask"),
    *("legal_moves", "valid_actions"),
)
"""Names that may stand for a mask, for a list of indices, or for something else."""


def paths(space: spaces.Space, names: tuple[str, ...] = KEYS) -> list[Path]:
    """The parts of an observation with one of these names, at the least depth that has any."""

    def below(space: spaces.Space, path: Path) -> Iterator[Path]:
        for key, part in observations.parts(space).items():
            yield from [(*path, key)] if key in names else below(part, (*path, key))

    found = list(below(space, ()))
    return [path for path in found if len(path) == min(map(len, found))]


def flags(space: spaces.Space, mask: Any, bins: int = 0) -> np.ndarray:
    """Whether each choice is legal, for all the heads of an action space in a row.

    A mask has the structure that `space.sample(mask=...)` takes, or it is one flat row, as
    sb3-contrib's MaskablePPO takes it. None allows everything.

    Raises:
        GameError: The mask has another form, or could be read in two ways.
    """
    if mask is None:
        return np.ones(sum(_sizes(space, bins)), bool)
    if isinstance(space, spaces.Discrete):
        return _row(mask, int(space.n), space)
    if isinstance(space, spaces.Dict):
        if not isinstance(mask, Mapping) or not {*mask} <= {*space}:
            raise GameError(f"The action mask must be a dict with the keys {[*space]}.")
        return np.concatenate([flags(part, mask.get(key), bins) for key, part in space.items()])
    if isinstance(space, spaces.Box):
        raise GameError(f"An action mask cannot apply to {space}. Make that action Discrete.")
    if _is_nested(mask) and len(mask) == len(members := _members(space)):
        if isinstance(mask, np.ndarray) and isinstance(space, spaces.MultiDiscrete):
            _refuse_combinations(space, mask)
        return np.concatenate([flags(*pair, bins) for pair in zip(members, mask, strict=True)])
    if isinstance(space, spaces.MultiDiscrete):
        _refuse_combinations(space, _numbers(mask))
    return _row(mask, sum(_sizes(space, bins)), space)


def _sizes(space: spaces.Space, bins: int) -> list[int]:
    if isinstance(space, spaces.MultiDiscrete):
        return space.nvec.ravel().tolist()
    return list(actions.action_code(space, bins).heads.values())


def _members(space: Any) -> list[spaces.Space]:
    """The spaces along the first axis of a Tuple, a MultiDiscrete or a MultiBinary."""
    if isinstance(space, spaces.Tuple):
        return list(space)
    sizes = space.nvec if isinstance(space, spaces.MultiDiscrete) else np.full(space.shape, 2)
    return [spaces.MultiDiscrete(n) if n.ndim else spaces.Discrete(n) for n in sizes]


def _is_nested(mask: Any) -> bool:
    if isinstance(mask, np.ndarray):
        return mask.ndim > 1 or (mask.ndim == 1 and mask.dtype == object)
    return isinstance(mask, tuple | list) and not all(map(np.isscalar, mask))


def _refuse_combinations(space: spaces.MultiDiscrete, mask: np.ndarray) -> None:
    if mask.ndim > 1 and mask.shape == tuple(space.nvec.flat):
        raise GameError(
            f"An action mask of shape {list(mask.shape)} may list combinations of {space}, whose "
            "heads are chosen apart. Give a tuple with a mask for each head, or make the action "
            f"Discrete({mask.size})."
        )


def _numbers(mask: Any) -> np.ndarray:
    try:
        return np.asarray(mask, float)
    except (TypeError, ValueError):
        raise GameError(
            "The action mask must be one row of 0 and 1, or a tuple with a row for each head."
        ) from None


def _row(mask: Any, size: int, space: spaces.Space) -> np.ndarray:
    row = _numbers(mask)
    if row.size != size:
        raise GameError(
            f"The action mask has the shape {list(row.shape)}, but {space} needs {size} entries: "
            "a 0 or a 1 for each choice of each head, of this step alone."
        )
    if not ((row == 0) | (row == 1)).all():
        raise GameError(
            "The action mask must be 1 for a legal choice and 0 for an illegal one, but it holds "
            f"{np.setdiff1d(row, [0, 1])[0]:g}."
        )
    return row.ravel() == 1
