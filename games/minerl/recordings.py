"""Reads MineRL-v0's folders, each of which has one episode's `rendered.npz` and `recording.mp4`."""

import collections
from pathlib import Path

import numpy as np

from games.episodes import Damaged, Episode, integers, numbers, read_arrays
from games.minerl import spaces
from games.subsampling import Runs, Subsampling

ARRAYS, VIDEO = "rendered.npz", "recording.mp4"
PAPER = Subsampling(max_repeat=40, drop_idle=True, max_length=2000)
MAX_FRAMES = 500_000

_CORRUPT = "tempting_capers_shapeshifter-14"  # MineRL's own loader skips it too
_HAND = ("type", "damage", "maxDamage")

type _Arrays = dict[str, np.ndarray]


def read(folder: Path, subsampling: Subsampling = PAPER, treechop_logs: int = 0) -> Episode:
    """One episode, subsampled. If `treechop_logs` is set, Treechop ends with so many logs."""
    if _CORRUPT in folder.name:
        raise Damaged("MineRL lists this recording as corrupt")
    arrays = respelled(read_arrays(folder / ARRAYS))
    action, camera, reward = controls(arrays)
    counts, held, wear = _belongings(arrays, len(reward) + 1)
    observation = spaces.observation(_frames(folder / VIDEO, len(reward) + 1), counts, held, wear)

    frames = len(reward)
    if treechop_logs and _is_treechop(arrays):
        frames = int(np.searchsorted(reward.cumsum(), treechop_logs)) + 1
    early = {head: choice[:frames] for head, choice in action.items()}
    runs, turns = steps(early, camera[:frames], reward[:frames], subsampling)
    whole = Episode(observation, action, action, reward, {}, True, float(reward.sum()), len(reward))
    episode = subsampling.merged(whole, runs)
    return episode._replace(action=episode.action | turns, label=episode.label | turns)


def respelled(arrays: _Arrays) -> _Arrays:
    """The same arrays under the old keys, such as `action_forward` and `observation_type`."""
    names = (name.replace("$", "_").replace(".", "_") for name in arrays)
    names = (name.replace("equipped_items_mainhand_", "") for name in names)
    return dict(zip(names, arrays.values(), strict=True))


def controls(arrays: _Arrays) -> tuple[_Arrays, np.ndarray, np.ndarray]:
    """For T frames: the heads other than the camera's, its `[T, 2]` turns, and the rewards."""
    if "action_vector" in arrays:
        raise Damaged("it is an obfuscated (VectorObf) recording, with no named actions")
    reward = numbers(arrays, "reward", None).astype(np.float32)
    if not 0 < (length := len(reward)) <= MAX_FRAMES:
        raise Damaged(f"it has {length:,} frames, and the limits are 1 and {MAX_FRAMES:,}")
    action = {b: integers(arrays, f"action_{b}", range(2), length) for b in spaces.BUTTONS}
    for head, names in spaces.ENUMS.items():
        action[head] = _enum(arrays, f"action_{head}", names, length)
    return action, numbers(arrays, "action_camera", length, 2), reward


def steps(
    action: _Arrays, camera: np.ndarray, reward: np.ndarray, subsampling: Subsampling
) -> tuple[Runs, _Arrays]:
    """The runs of frames, and the nearest choice of pitch and yaw to each one's turn."""
    keys = np.column_stack([choice for head, choice in action.items() if head != "jump"])
    runs = subsampling.runs(keys, reward, camera)
    nearest = np.abs(runs.sums(camera)[..., None] - spaces.TURNS).argmin(axis=-1)
    return runs, dict(zip(spaces.AXES, nearest.T.astype(np.int32), strict=True))


def _is_treechop(arrays: _Arrays) -> bool:
    return not any(name.startswith("observation_inventory") for name in arrays)


def _enum(arrays: _Arrays, key: str, names: tuple[str, ...], length: int) -> np.ndarray:
    """Codes in the order of `names`. A task without this enum always has `none`."""
    if key not in arrays:
        return np.zeros(length, np.int32)
    if arrays[key].dtype.kind in "SU":
        values, places = np.unique(arrays[key], return_inverse=True)
        found = [v.decode("latin-1") if isinstance(v, bytes) else v for v in values.tolist()]
        if (unknown := {*found} - {*names}) and "other" not in names:
            raise Damaged(f"{key} has the unknown value {min(unknown)[:40]!r}")
        codes = [names.index(name if name in names else "other") for name in found]
        arrays = {key: np.array(codes, int)[places]}
    return integers(arrays, key, range(len(names)), length)


def _belongings(arrays: _Arrays, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The counts, the held item and its wear. What a task does not record is 0."""
    counts = np.zeros((rows, len(spaces.ITEMS)))
    if "observation_inventory" in arrays:
        counts[:] = numbers(arrays, "observation_inventory", *counts.shape)
    for column, item in enumerate(spaces.ITEMS):
        if (key := f"observation_inventory_{item}") in arrays:
            counts[:, column] = numbers(arrays, key, rows)
    if (counts < 0).any():
        raise Damaged("its inventory has a negative count")
    kind, *keys = (f"observation_{name}" for name in _HAND)
    wear = [numbers(arrays, key, rows) if key in arrays else np.zeros(rows) for key in keys]
    return counts, _enum(arrays, kind, spaces.HELD, rows), np.stack(wear, axis=1)


def _frames(path: Path, count: int) -> np.ndarray:
    """The last `count` frames: a video starts before its episode, and misstates its length."""
    import av

    kept = collections.deque[np.ndarray](maxlen=count)
    try:
        # With the format named, a playlist in disguise cannot make FFmpeg open other files.
        with path.open("rb") as file, av.open(file, "r", format="mp4") as video:
            for index, frame in enumerate(video.decode(video=0)):
                if (frame.height, frame.width) != spaces.POV[:2]:
                    raise Damaged(f"{VIDEO} is {frame.width}×{frame.height}, not 64×64")
                if index == 2 * MAX_FRAMES:
                    raise Damaged(f"{VIDEO} is over {index:,} frames long, the limit")
                kept.append(spaces.shrink(frame.to_ndarray(format="rgb24")))
    except (av.FFmpegError, OSError, IndexError) as error:
        raise Damaged(f"{VIDEO} cannot be read: {error}") from None
    if len(kept) < count:
        raise Damaged(f"{VIDEO} has {len(kept):,} frames, and the episode needs {count:,}")
    return np.stack(kept)
