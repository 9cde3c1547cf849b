"""envpool's Atari games, and the settings under which both emulators run them."""

import functools
import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from games.outside import extras
from games.pools import cores

FRAME_SKIP = 4
MAX_NOOPS = 30
MAX_STEPS = 108_000 // FRAME_SKIP


@functools.cache
def names() -> dict[str, str]:
    """The name of each game's ROM, such as `ice_hockey` for `IceHockey`. It loads no emulator."""
    assets = importlib.util.find_spec("envpool_assets")
    folders = (assets and assets.submodule_search_locations) or ()
    roms = sorted(rom.stem for each in folders for rom in Path(each, "atari/roms").glob("*.bin"))
    return {"".join(map(str.capitalize, rom.split("_"))): rom for rom in roms}


def action_count(name: str) -> int:
    """The size of a game's minimal action set."""
    return int(extras.envpool().make_spec(f"{name}-v5").action_space.n)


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
    return extras.envpool().make(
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
