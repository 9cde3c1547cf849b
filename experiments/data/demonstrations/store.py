"""A set of demonstrations on disk: `demonstrations.json`, and an .npz file for each episode."""

import contextlib
import io
import sys
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from experiments.errors import UserError
from experiments.runs import files, fingerprint
from experiments.runs.migrations import units
from experiments.runs.specs import GameSettings, difference, named, spec_from_json, spec_to_json
from games import Spec
from games.episodes import MAX_BYTES, Damaged, Episode, integers, numbers, read_arrays

FORMAT = 1
DESCRIPTION, EPISODES = "demonstrations.json", "episodes"
_FACTS = ("score", "outcome", "rating", "frames")


class Description(NamedTuple):
    """What all the episodes of a set share.

    Attributes:
        settings: Those of the game.
        spec: The game's, with any step multiplier.
        source: Who played, such as `scripted` or `MineRL-v0`.
    """

    settings: GameSettings
    spec: Spec
    source: str


class Facts(NamedTuple):
    """What is known of an episode without its observations; see `Episode`."""

    steps: int
    score: float
    outcome: float
    rating: float
    frames: int


class Skipped(dict[Path, str]):
    """The damaged episodes, each of which is named once."""

    def add(self, path: Path, error: Damaged) -> None:
        self[path] = str(error)
        print(f"Skipped {path}: {error}.", file=sys.stderr)


def describe(folder: Path) -> Description:
    """Reads `demonstrations.json`."""
    if not (path := folder / DESCRIPTION).is_file():
        raise UserError(
            f"There are no demonstrations in {folder}: found no {DESCRIPTION}. demonstrate.py "
            "records them, or with --source imports those of MineRL and Crafter."
        )
    content = files.read_json(path)
    files.check_format(path, content, FORMAT)
    try:
        settings = GameSettings.of(content | {"game": content["game"]})
        spec = units.upgraded_spec(spec_from_json(content["spec"]))
        if not all(type(size) is int and 0 < size <= 10**6 for size in spec.actions.values()):
            raise ValueError("a head has from 1 to a million choices")
        return Description(settings, spec, str(content["source"]))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} is damaged: {error!r}") from None


def digest(episodes: Iterable[Path]) -> str:
    """Of what some episodes hold. A zip file lists a checksum for each of its arrays."""

    def checksums(path: Path) -> list[int]:
        with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return [member.CRC for member in archive.infolist()]
        return []

    return fingerprint.digest(*map(checksums, episodes))


def check_same(first: Spec, second: Spec, whose: str) -> None:
    """Refuses two specs whose observations or actions differ."""
    if found := difference(first, second):
        raise UserError(
            "{} cannot be mixed: one has {} {}, and the other {}.".format(whose, *found)
        )


def write_description(folder: Path, description: Description) -> None:
    content = description.settings._asdict()
    content |= {"source": description.source, "spec": spec_to_json(description.spec)}
    files.write_json(folder / DESCRIPTION, {"format": FORMAT} | content)


def paths(folder: Path) -> list[Path]:
    """The episodes' files. Hidden ones are what macOS leaves beside a copy."""
    return sorted((folder / EPISODES).glob("[!.]*.npz"))


def write(path: Path, episode: Episode) -> None:
    """What a reader would assume is left out: labels that were played, and legal actions."""
    arrays = named(episode._asdict(), "/")
    for head, action in episode.action.items():
        if np.array_equal(episode.label[head], action):
            del arrays[f"label/{head}"]
    for head in (head for head, legal in episode.legal.items() if legal.all()):
        del arrays[f"legal/{head}"]
    if sum(np.asarray(array).nbytes for array in arrays.values()) > 0.99 * MAX_BYTES:
        raise UserError(f"An episode is over {MAX_BYTES:,} bytes, the limit. Set --max_length.")
    np.savez_compressed(buffer := io.BytesIO(), allow_pickle=False, **arrays)
    files.write(path, buffer.getvalue())


def read(path: Path, spec: Spec) -> Episode:
    """One episode. Raises `Damaged` unless it is whole and fits the spec."""
    arrays = units.upgraded_episode(read_arrays(path), spec)
    length, *facts = _facts(arrays)
    action, label, legal, anything = {}, {}, {}, spec.all_legal()
    for head, like in spec.blank_action(length).items():
        label[head] = action[head] = _choices(arrays, "action", head, spec, like.shape)
        if f"label/{head}" in arrays:
            label[head] = _choices(arrays, "label", head, spec, like.shape)
        if f"legal/{head}" in arrays:
            shape = anything[head].shape
            legal[head] = numbers(arrays, f"legal/{head}", length + 1, *shape).astype(bool)
            if head not in spec.bounds and not _allows(legal[head][:-1], label[head]):
                raise Damaged(f"it demonstrates an illegal {head}")
    parts = [
        numbers(arrays, name, length + 1, *like.shape).astype(like.dtype, copy=False)
        for name, like in named({"observation": spec.observation}, "/").items()
    ]
    return Episode(
        observation=jax.tree.unflatten(jax.tree.structure(spec.observation), parts),
        action=action,
        label=label,
        reward=arrays["reward"].astype(np.float32),
        legal=legal,
        terminated=bool(numbers(arrays, "terminated")) if "terminated" in arrays else True,
        **dict(zip(_FACTS, facts, strict=True)),  # type: ignore[arg-type]
    )


def _choices(arrays: dict[str, np.ndarray], kind: str, head: str, spec: Spec, shape: tuple) -> Any:
    if head in spec.bounds:
        return numbers(arrays, f"{kind}/{head}", *shape).astype(np.float32)
    return integers(arrays, f"{kind}/{head}", range(-(kind == "label"), spec.actions[head]), *shape)


def _allows(legal: np.ndarray, label: np.ndarray) -> bool:
    return bool((np.take_along_axis(legal, label[..., None], axis=-1)[..., 0] | (label < 0)).all())


def read_facts(path: Path) -> Facts:
    """Raises `Damaged`, but does not look at the observations."""
    return _facts(read_arrays(path, only=("reward", *_FACTS)))


def _facts(arrays: dict[str, np.ndarray]) -> Facts:
    reward = numbers(arrays, "reward", None)

    def fact(name: str, default: float) -> float:
        array = arrays.get(name, np.array(np.nan))
        unknown = array.dtype.kind == "f" and np.isnan(array).all()
        return default if unknown else float(numbers(arrays, name))

    score, frames = fact("score", float(reward.sum())), int(fact("frames", len(reward)))
    return Facts(len(reward), score, fact("outcome", np.nan), fact("rating", np.nan), frames)
