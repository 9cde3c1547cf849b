"""Turns a Gymnasium environment with ObtainDiamond's spaces into a game."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np

from games.contract import GameError, HostGame
from games.gym import Gym
from games.gym_spaces import ActionCode
from games.minerl import spaces
from games.wrappers import MULTIPLIER


def adapt(make_env: Callable[[], gymnasium.Env]) -> HostGame:
    """The game that agents from MineRL's demonstrations play.

    An enum's space may list its names in `values`, and then gets a name. Otherwise it gets the
    integer code of MineRL 0.2.
    """
    try:
        return _MineRL(make_env, _observe, _action_code)
    except (KeyError, IndexError, TypeError) as error:
        raise GameError(f"This environment lacks ObtainDiamond's spaces: {error!r}") from None


class _MineRL(Gym):
    spreads_actions = True


def _observe(space: Any, seen: Any) -> dict[str, np.ndarray]:
    if np.shape(seen["pov"]) != spaces.POV:
        raise GameError(f"MineRL's pov is {spaces.POV}, not {np.shape(seen['pov'])}.")
    hand = seen["equipped_items"]["mainhand"]
    held = np.asarray(hand["type"]).item()
    if not isinstance(held, str):
        held = getattr(space["equipped_items"]["mainhand"]["type"], "values", spaces.HELD)[held]
    return spaces.observation(
        spaces.shrink(np.asarray(seen["pov"])),
        np.ravel([seen["inventory"][item] for item in spaces.ITEMS]),
        spaces.held_code(held),
        np.ravel([hand["damage"], hand["maxDamage"]]),
    )


def _action_code(space: Any) -> ActionCode:
    by_name = {head: hasattr(space[head], "values") for head in spaces.ENUMS}

    def decode(choice: Mapping[str, int]) -> dict[str, Any]:
        action: dict[str, Any] = spaces.FIXED_BUTTONS | {b: choice[b] for b in spaces.BUTTONS}
        frames = choice.get(MULTIPLIER, 0) + 1
        action["camera"] = spaces.TURNS[[choice[axis] for axis in spaces.AXES]] / frames
        for head, names in spaces.ENUMS.items():
            action[head] = names[choice[head]] if by_name[head] else choice[head]
        return action

    return ActionCode(dict(spaces.SPEC.actions), decode)
