"""What an agent sees and does in MineRL, alike in demonstrations and in play.

The choices are those of Scheller et al., "Sample Efficient Reinforcement Learning through
Learning from Demonstrations in Minecraft", and of their code.
"""

from typing import Any

import jax
import numpy as np

from games.contract import Spec
from games.subsampling import MAX_TURN

_TOOLS = tuple(
    f"{kind}_{tool}" for kind in ("wooden", "stone", "iron") for tool in ("axe", "pickaxe")
)
# In the order of the old integer codes. Later releases sort the names, so `none` need not be 0.
ENUMS = {
    "place": ("none", "dirt", "stone", "cobblestone", "crafting_table", "furnace", "torch"),
    "equip": ("none", "air", *_TOOLS),
    "craft": ("none", "torch", "stick", "planks", "crafting_table"),
    "nearbyCraft": ("none", *_TOOLS, "furnace"),
    "nearbySmelt": ("none", "iron_ingot", "coal"),
}
HELD = (*ENUMS["equip"], "other")
ITEMS = (
    *("coal", "cobblestone", "crafting_table", "dirt", "furnace", "iron_axe", "iron_ingot"),
    *("iron_ore", "iron_pickaxe", "log", "planks", "stick", "stone", "stone_axe"),
    *("stone_pickaxe", "torch", "wooden_axe", "wooden_pickaxe"),
)
BUTTONS = ("forward", "jump")
FIXED_BUTTONS = {"attack": 1, "back": 0, "left": 0, "right": 0, "sneak": 0, "sprint": 0}
AXES = ("pitch", "yaw")
TURNS = np.array([-MAX_TURN, 0, MAX_TURN], np.float32)
POV = (64, 64, 3)
_MAX_DAMAGE = 1562

SPEC = Spec(
    observation={
        "pov": jax.ShapeDtypeStruct((32, 32, 3), np.uint8),
        "inventory": jax.ShapeDtypeStruct((len(ITEMS),), np.float32),
        "held": jax.ShapeDtypeStruct((len(HELD) + 2,), np.float32),
    },
    actions=dict.fromkeys(BUTTONS, 2)
    | dict.fromkeys(AXES, len(TURNS))
    | {head: len(names) for head, names in ENUMS.items()},
    steps_per_second=20,
)


def shrink(pov: np.ndarray) -> np.ndarray:
    """A 64×64 picture at half the size."""
    wide = pov.astype(np.uint16)
    total = wide[::2, ::2] + wide[1::2, ::2] + wide[::2, 1::2] + wide[1::2, 1::2]
    return ((total + 2) // 4).astype(np.uint8)


def held_code(name: str) -> int:
    return HELD.index(name if name in HELD else "other")


def observation(pov: np.ndarray, counts: Any, held: Any, wear: Any) -> dict[str, np.ndarray]:
    """From a shrunken view, `[..., 18]` counts, a code of `HELD`, and its two damages."""
    in_hand = [np.eye(len(HELD))[held], np.divide(wear, _MAX_DAMAGE)]
    return {
        "pov": pov,
        "inventory": np.log1p(np.asarray(counts, np.float32)),
        "held": np.concatenate(in_hand, axis=-1, dtype=np.float32),
    }
