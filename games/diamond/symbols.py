"""What Craftax-Classic's symbolic observation means, and the parts that an agent gets."""

import enum

import jax
import numpy as np

VIEW = (7, 9)
"""Rows and columns, with the player in the middle."""

Tile = enum.IntEnum(
    "Tile",
    "INVALID OUTSIDE GRASS WATER STONE TREE WOOD PATH COAL IRON DIAMOND TABLE FURNACE SAND LAVA "
    "PLANT RIPE_PLANT ZOMBIE COW SKELETON ARROW",
    start=0,
)
"""The view's channels: one of 17 blocks, and the creatures on it."""

Item = enum.IntEnum(
    "Item",
    "WOOD STONE COAL IRON DIAMOND SAPLING WOOD_PICKAXE STONE_PICKAXE IRON_PICKAXE WOOD_SWORD "
    "STONE_SWORD IRON_SWORD",
    start=0,
)

Act = enum.IntEnum(
    "Act",
    "NOOP LEFT RIGHT UP DOWN DO SLEEP PLACE_STONE PLACE_TABLE PLACE_FURNACE PLACE_PLANT "
    "WOOD_PICKAXE STONE_PICKAXE IRON_PICKAXE WOOD_SWORD STONE_SWORD IRON_SWORD",
    start=0,
)

MOVES = np.array([[0, -1], [0, 1], [-1, 0], [1, 0]])
"""The steps in rows and columns of `LEFT`, `RIGHT`, `UP` and `DOWN`."""

# In `status`. The vitals are health, food, drink and energy, in tenths. Light and sleep follow.
VITALS, FACING = slice(0, 4), slice(4, 8)

PARTS = {
    "view": jax.ShapeDtypeStruct((*VIEW, len(Tile)), bool),
    "pixels": jax.ShapeDtypeStruct((63, 63, 3), np.uint8),
    "inventory": jax.ShapeDtypeStruct((len(Item),), np.float32),
    "status": jax.ShapeDtypeStruct((10,), np.float32),
}
OBSERVATIONS = {"symbolic": ("view", "inventory", "status"), "pixels": ("pixels", "inventory")}

_TILES = PARTS["view"].size


def counts(flat: np.ndarray) -> np.ndarray:
    """`[N, 12]` items. They are stored in tenths as float16, so 9 reads 0.8999."""
    return np.rint(10 * flat[:, _TILES : _TILES + len(Item)])


def split(flat: np.ndarray) -> dict[str, np.ndarray]:
    """The parts of `[N, 1345]` observations. The inventory is log(1 + count), as for MineRL."""
    return {
        "view": flat[:, :_TILES].reshape(-1, *PARTS["view"].shape) > 0,
        "inventory": np.log1p(counts(flat)),
        "status": flat[:, _TILES + len(Item) :].copy(),
    }
