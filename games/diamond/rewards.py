"""The items on the way to a diamond, each of which pays once and twice as much as the last."""

import numpy as np

from games.diamond.symbols import Act, Item

MILESTONES = (
    *("wood", "table", "wood_pickaxe", "stone", "stone_pickaxe"),
    *("coal", "furnace", "iron", "iron_pickaxe", "diamond"),
)
PRICES = 2 ** np.arange(len(MILESTONES), dtype=np.float32)


def obtained(before: np.ndarray, action: np.ndarray, after: np.ndarray) -> np.ndarray:
    """`[N, 10]`: what is in hand or was just built, from `[N, 12]` counts around an action."""
    spent = after < before
    found = {item.name.lower(): after[:, item] > 0 for item in Item}
    found["table"] = (action == Act.PLACE_TABLE) & spent[:, Item.WOOD]
    found["furnace"] = (action == Act.PLACE_FURNACE) & spent[:, Item.STONE]
    return np.stack([found[name] for name in MILESTONES], axis=1)
