"""Turns a Gymnasium environment with ObtainDiamond's spaces into a game."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from games.adapters import observations
from games.adapters.actions import ActionCode
from games.adapters.gymnasium_games import GymnasiumPool
from games.adapters.seats import Seat
from games.contract import GameError, HostGame, Spec
from games.minerl import spaces
from games.wrappers import MULTIPLIER


def adapt(make_env: Callable[[], gymnasium.Env]) -> HostGame:
    """The game that agents from MineRL's demonstrations play.

    An enum's space may list its names in `values`, and then gets a name. Otherwise it gets the
    integer code of MineRL 0.2.
    """
    try:
        return _MineRL(make_env)
    except (KeyError, IndexError, TypeError) as error:
        raise GameError(f"This environment lacks ObtainDiamond's spaces: {error!r}") from None


class _MineRL:
    spreads_actions = True

    def __init__(self, make_env: Callable[[], gymnasium.Env]) -> None:
        self._make_env = make_env
        with contextlib.closing(make_env()) as env:
            seen, done = env.observation_space, env.action_space
            speed = float(env.metadata.get("render_fps") or 15)
        reading = observations.by_example(seen, functools.partial(_observe, seen))
        self._seat = Seat(seen, done, reading, _action_code(done))
        self.spec = Spec(
            observation=reading.shapes, actions=self._seat.code.heads, steps_per_second=speed
        )

    def open(self, seeds: Sequence[int]) -> GymnasiumPool:
        return GymnasiumPool(self._make_env, "MineRL", self._seat, seeds)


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
