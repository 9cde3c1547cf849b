"""A set of demonstrations on disk: `demonstrations.json`, and .npz files of whole episodes."""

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

FORMAT = 2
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


class Place(NamedTuple):
    """Where an episode is: its file, and its number among that file's."""

    path: Path
    number: int = 0

    @property
    def name(self) -> str:
        return f"{self.path.name}:{self.number}" if self.number else self.path.name


class Skipped(dict[Path, str]):
    """The damaged files, each of which is named once."""

    def add(self, path: Path, error: Damaged) -> None:
        self[path] = str(error)
        print(f"Skipped {path}: {error}.", file=sys.stderr)


def describe(folder: Path) -> Description:
    """Reads `demonstrations.json`."""
    if not (path := folder / DESCRIPTION).is_file():
        raise UserError(
            f"There are no demonstrations in {folder}: found no {DESCRIPTION}. demonstrate.py "
            "records them, or imports them with --source."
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
    """Of what some files of episodes hold. A zip file lists a checksum for each of its arrays."""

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


def write(path: Path, *episodes: Episode) -> None:
    """What a reader would assume is left out: labels that were played, and legal actions."""
    whole, lengths = episodes[0], {}
    if len(episodes) > 1:
        whole = Episode._make(map(_joined, Episode._fields, zip(*episodes, strict=True)))
        lengths = {"lengths": np.array([len(episode.reward) for episode in episodes])}
    arrays = named(whole._asdict() | lengths, "/")
    for head, action in whole.action.items():
        if np.array_equal(whole.label[head], action):
            del arrays[f"label/{head}"]
    for head in (head for head, legal in whole.legal.items() if legal.all()):
        del arrays[f"legal/{head}"]
    if sum(np.asarray(array).nbytes for array in arrays.values()) > 0.99 * MAX_BYTES:
        raise UserError(f"An episode is over {MAX_BYTES:,} bytes, the limit. Set --max_length.")
    np.savez_compressed(buffer := io.BytesIO(), allow_pickle=False, **arrays)
    files.write(path, buffer.getvalue())


def _joined(field: str, each: tuple) -> Any:
    if field in ("terminated", *_FACTS):
        return np.array(each)
    return jax.tree.map(lambda *parts: np.concatenate(parts), *each)


def read(path: Path, spec: Spec) -> list[Episode]:
    """A file's episodes. Raises `Damaged` unless they are whole and fit the spec."""
    arrays = units.upgraded_episode(read_arrays(path), spec)
    facts = _facts(arrays)
    ends = np.cumsum([each.steps for each in facts])
    length, rows = int(ends[-1]), int(ends[-1]) + len(facts)
    action, label, legal, anything = {}, {}, {}, spec.all_legal()
    for head, like in spec.blank_action(length).items():
        label[head] = action[head] = _choices(arrays, "action", head, spec, like.shape)
        if f"label/{head}" in arrays:
            label[head] = _choices(arrays, "label", head, spec, like.shape)
        if f"legal/{head}" in arrays:
            legal[head] = numbers(arrays, f"legal/{head}", rows, *anything[head].shape).astype(bool)
            offered = np.delete(legal[head], ends + np.arange(len(ends)), axis=0)
            if head not in spec.bounds and not _allows(offered, label[head]):
                raise Damaged(f"it demonstrates an illegal {head}")
    parts = [
        numbers(arrays, name, rows, *like.shape).astype(like.dtype, copy=False)
        for name, like in named({"observation": spec.observation}, "/").items()
    ]
    reward, form = arrays["reward"].astype(np.float32), jax.tree.structure(spec.observation)
    terminated = _of_each(arrays, "terminated", np.ones(len(facts))).tolist()

    def episode(number: int, end: int, own: Facts) -> Episode:
        steps, seen = slice(end - own.steps, end), slice(end - own.steps + number, end + number + 1)
        return Episode(
            observation=jax.tree.unflatten(form, [part[seen] for part in parts]),
            action={head: x[steps] for head, x in action.items()},
            label={head: x[steps] for head, x in label.items()},
            reward=reward[steps],
            legal={head: x[seen] for head, x in legal.items()},
            terminated=bool(terminated[number]),
            **dict(zip(_FACTS, own[1:], strict=True)),  # type: ignore[arg-type]
        )

    return [*map(episode, range(len(facts)), ends.tolist(), facts)]


def _choices(arrays: dict[str, np.ndarray], kind: str, head: str, spec: Spec, shape: tuple) -> Any:
    if head in spec.bounds:
        return numbers(arrays, f"{kind}/{head}", *shape).astype(np.float32)
    return integers(arrays, f"{kind}/{head}", range(-(kind == "label"), spec.actions[head]), *shape)


def _allows(legal: np.ndarray, label: np.ndarray) -> bool:
    return bool((np.take_along_axis(legal, label[..., None], axis=-1)[..., 0] | (label < 0)).all())


def read_facts(path: Path) -> list[Facts]:
    """Of a file's episodes. It raises `Damaged`, but does not look at the observations."""
    return _facts(read_arrays(path, only=("reward", "lengths", *_FACTS)))


def _facts(arrays: dict[str, np.ndarray]) -> list[Facts]:
    reward = numbers(arrays, "reward", None)
    lengths = np.array([len(reward)])
    if "lengths" in arrays:
        lengths = integers(arrays, "lengths", range(len(reward) + 1), None)
        if lengths.sum() != len(reward) or not len(lengths):
            raise Damaged(f"its lengths do not add up to its {len(reward)} rewards")
    totals = np.array([part.sum() for part in np.split(reward, lengths.cumsum()[:-1])], float)
    unknown = np.full(len(lengths), np.nan)
    usual = zip(_FACTS, (totals, unknown, unknown, lengths), strict=True)
    score, outcome, rating, frames = (_of_each(arrays, name, x).tolist() for name, x in usual)
    return [*map(Facts, lengths.tolist(), score, outcome, rating, map(int, frames))]


def _of_each(arrays: dict[str, np.ndarray], name: str, default: np.ndarray) -> np.ndarray:
    """A number for each episode. Where it is absent or NaN, it is the default's."""
    array = np.atleast_1d(arrays.get(name, default))
    if array.dtype.kind != "f":
        return numbers({name: array}, name, len(default)).astype(float)
    numbers({name: np.where(np.isnan(array), 0, array)}, name, len(default))
    return np.where(np.isnan(array), default, array)
