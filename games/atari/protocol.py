"""envpool's Atari games, and the settings under which both emulators run them."""

from collections.abc import Sequence
from typing import Any

import envpool

from games.pools import cores

FRAME_SKIP = 4
MAX_NOOPS = 30
MAX_STEPS = 108_000 // FRAME_SKIP


def names() -> list[str]:
    """The games that envpool has a ROM for, such as `Pong`."""
    registry = envpool.registration.registry.specs
    return [task.removesuffix("-v5") for task in registry if registry[task][0] == "envpool.atari"]


def rom_name(name: str) -> str:
    """The name of a game's ROM, such as `ice_hockey` for `IceHockey`."""
    return envpool.registration.registry.specs[f"{name}-v5"][2]["task"]


def action_count(name: str) -> int:
    """The size of a game's minimal action set."""
    return int(envpool.make_spec(f"{name}-v5").action_space.n)


def emulators(
    name: str,
    seeds: Sequence[int],
    *,
    needs_frames: bool = False,
    sticky_actions: float = 0.0,
    max_steps: int = MAX_STEPS,
) -> Any:
    """A bare envpool under the protocol."""
    no_image = {"stack_num": 1, "img_height": 1, "img_width": 1, "use_inter_area_resize": False}
    return envpool.make(
        f"{name}-v5",
        env_type="gymnasium",
        num_envs=len(seeds),
        num_threads=min(len(seeds), cores()),
        seed=list(seeds),
        frame_skip=FRAME_SKIP,
        noop_max=MAX_NOOPS,
        max_episode_steps=max_steps,
        repeat_action_probability=sticky_actions,
        render_mode="rgb_array",
        **({} if needs_frames else no_image),
    )
