"""Reads an adapted environment's observations as the agents of release 14b2056 saw them.

Their networks need these very inputs, so nothing here may change. Their spec alone tells that they
are such agents.
"""

import contextlib
import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from games import GameError, Spec, registry, wrappers
from games.contract import Game
from games.pools import open_with

if TYPE_CHECKING:  # few runs need Gymnasium
    from games.adapters.observations import Reading

_NOTE = "The observation is read as it was when the stored agent was trained."


def upgraded(game: Game, spec: Spec) -> Game:
    """The game with the seats, actions and reading of observations that a stored spec describes."""
    adapted: Any = (game := _with_its_actions(game, spec))
    if not hasattr(adapted, "read_by"):
        return game
    earlier = adapted.read_by(read)
    if wrappers.for_agent(earlier, spec).spec.observation != spec.observation:
        return game
    # Equal shapes mean equal values, but the earlier reading also takes what is now refused.
    alike = game.spec.observation == earlier.spec.observation
    return game if alike and _starts(game) else earlier


def _with_its_actions(game: Game, spec: Spec) -> Game:
    """A Box was once cut into eleven values, and each of PettingZoo's agents was a seat."""
    options, changes = registry.settings_of(game), dict[str, Any]()
    if "bins" in options and game.spec.bounds and not spec.bounds:
        changes["bins"] = 11
    has_teams = bool(game.spec.agents) or bool(getattr(game, "objection", ""))
    if options.get("teams") == "" and has_teams and not spec.agents and hasattr(game, "read_by"):
        changes["teams"] = "each"
    return registry.make(options.pop("game"), **options | changes) if changes else game


def read(space: Any) -> "Reading":
    """Bytes keep their axes and a Dict stays a dict. All else becomes one float32 vector."""
    from games.adapters import observations

    reading = observations.by_example(space, functools.partial(_observe, space))
    return reading._replace(notes=(_NOTE,))


def _observe(space: Any, value: Any) -> Any:
    from gymnasium import spaces

    if isinstance(space, spaces.Dict):
        return {str(name): _observe(part, value[name]) for name, part in space.items()}
    if isinstance(space, spaces.Box) and space.dtype == np.uint8:
        array = np.array(value, np.uint8)
        if array.ndim == 2:
            return array[..., None]
        channels_first = array.ndim == 3 and array.shape[0] <= 4 < array.shape[2]
        return np.moveaxis(array, 0, -1) if channels_first else array
    return np.array(spaces.flatten(space, value), np.float32)


def _starts(game: Game) -> bool:
    try:
        with contextlib.closing(open_with(game, [0])) as pool:
            pool.reset()
    except GameError:
        return False
    return True
