"""Reads Crafter's recordings, such as its human data set, as episodes of `obtain_diamond`.

Hafner, "Benchmarking the Spectrum of Agent Capabilities". Craftax-Classic is a rewrite of Crafter
with the same actions and pictures, but its furnace and its iron pickaxe have other recipes.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from games.diamond import rewards
from games.diamond.symbols import MOVES, VIEW, Act, Item, Tile
from games.episodes import Damaged, Episode, integers, numbers, read_arrays

_VITALS = ("health", "food", "drink", "energy")
# The channels of each semantic code. A code hides the ground under a creature, so that is a guess.
_TILES = (
    *("OUTSIDE", "WATER", "GRASS", "STONE", "PATH", "SAND", "TREE", "LAVA", "COAL", "IRON"),
    *("DIAMOND", "TABLE", "FURNACE", "GRASS", "GRASS COW", "GRASS ZOMBIE", "PATH SKELETON"),
    *("PATH ARROW", "PLANT"),
)
_CHANNELS = np.array([[tile.name in names.split() for tile in Tile] for names in _TILES])
_DAY = 300


def read(path: Path, parts: Sequence[str]) -> Episode:
    """One episode, up to its first diamond and with the rewards of `obtain_diamond`.

    Row t has an action and what followed it. Row 0 has only a picture, so it is left out.
    """
    arrays = {name.replace("ainv", "inv", 1): x for name, x in read_arrays(path).items()}
    action = integers(arrays, "action", range(len(Act)), None)
    if (rows := len(action)) < 3:
        raise Damaged("it has fewer than two steps")

    def amounts(names: Sequence[str]) -> np.ndarray:
        return np.stack([integers(arrays, f"inventory_{n}", range(100), rows) for n in names], 1)

    counts, vitals = amounts([item.name.lower() for item in Item]), amounts(_VITALS)
    reached = np.logical_or.accumulate(rewards.obtained(counts[1:-1], action[2:], counts[2:]))
    length = int(np.searchsorted(reached[:, -1], True)) + 1
    reward = np.diff(reached @ rewards.PRICES, prepend=np.float32(0))[:length]

    makers = {
        "pixels": lambda: numbers(arrays, "image", rows, 64, 64, 3)[:, :63, :63].astype(np.uint8),
        "inventory": lambda: np.log1p(counts, dtype=np.float32),
        "view": lambda: _view(arrays, rows),
        "status": lambda: _status(action, vitals),
    }
    played = {"action": action[2 : 2 + length]}
    return Episode(
        observation={part: makers[part]()[1 : 2 + length] for part in parts},
        action=played,
        label=played,
        reward=reward,
        legal={},
        terminated=bool(reached[-1, -1] or vitals[-1, 0] == 0),
        score=float(reward.sum()),
        frames=len(reward),
    )


def _view(arrays: dict[str, np.ndarray], rows: int) -> np.ndarray:
    """The map is indexed by x and then y, and the view by row and then column."""
    world = numbers(arrays, "semantic", rows, None, None)
    x, y = integers(arrays, "player_pos", range(min(world.shape[1:])), rows, 2).T[..., None, None]
    wide = np.pad(world, [(0, 0), (VIEW[1] // 2,) * 2, (VIEW[0] // 2,) * 2])
    down, across = np.indices(VIEW)
    near = {"semantic": wide[np.arange(rows)[:, None, None], x + across, y + down]}
    return _CHANNELS[integers(near, "semantic", range(len(_TILES)), rows, *VIEW)]


def _status(action: np.ndarray, vitals: np.ndarray) -> np.ndarray:
    """Facing, daylight and sleep are not recorded, so Crafter's rules work them out."""
    facing, asleep = np.full(len(action), Act.DOWN - Act.LEFT), np.zeros(len(action), bool)
    health, energy = vitals[:, 0], vitals[:, 3]
    for row in range(1, len(action)):
        tired = row > 1 and energy[row - 1] < 9
        asleep[row] = tired and (asleep[row - 1] or action[row] == Act.SLEEP)
        turns = Act.LEFT <= action[row] <= Act.DOWN and not asleep[row]
        facing[row] = action[row] - Act.LEFT if turns else facing[row - 1]
        asleep[row] &= health[row] >= health[row - 1]
    light = 1 - np.abs(np.cos(np.pi * (np.arange(len(action)) / _DAY % 1 + 0.3))) ** 3
    parts = [vitals / 10, np.eye(len(MOVES))[facing], light, asleep]
    return np.column_stack(parts).astype(np.float32)
