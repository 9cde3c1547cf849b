"""Finds the episodes in a folder of MineRL's, of Crafter's or of our own, and how to read them."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from experiments.data.demonstrations import store
from experiments.errors import UserError
from experiments.runs.specs import GameSettings
from games.diamond import crafter
from games.episodes import Episode
from games.minerl import recordings, spaces
from games.subsampling import Subsampling

MINERL, CRAFTER = "MineRL-v0", "Crafter"
_DEPTHS = ("", "*/", "*/*/", "*/*/*/")


class Source(NamedTuple):
    """Episodes to import.

    Attributes:
        description: Before subsampling.
        subsampling: What is usual for them.
        places: Their files or folders, by the names that they get in the new set.
        read: The episodes of one of them, subsampled; it raises `Damaged`.
    """

    description: store.Description
    subsampling: Subsampling
    places: dict[str, Path]
    read: Callable[[Path, Subsampling], list[Episode]]


def find(root: Path, observation: str = "", treechop_logs: int = 0) -> Source:
    """Tells the kind of a folder by the files in it, or up to three folders below it."""
    if not root.is_dir():
        advice = " Unpack the archive first. For PGN or SGF, name the --game." * root.is_file()
        raise UserError(f"--source must be a folder, and {root} is not one.{advice}")
    if (root / store.DESCRIPTION).exists():
        description = store.describe(root)
        return Source(
            description,
            Subsampling(),
            {path.name: path for path in store.paths(root)},
            lambda path, subsample: [*map(subsample, store.read(path, description.spec))],
        )
    if folders := {path.parent for path in _below(root, recordings.ARRAYS, recordings.VIDEO)}:
        return Source(
            store.Description(GameSettings(game="minerl"), spaces.SPEC, MINERL),
            recordings.PAPER,
            _named(folders, root),
            lambda path, subsample: [recordings.read(path, subsample, treechop_logs)],
        )
    if paths := _below(root, "*-ach*-len*.npz"):
        settings = GameSettings(game="obtain_diamond", observation=observation)
        spec = settings.make().spec
        return Source(
            store.Description(settings, spec, CRAFTER),
            Subsampling(),
            _named(paths, root),
            lambda path, subsample: [subsample(crafter.read(path, list(spec.observation)))],
        )
    raise UserError(
        f"Found no episodes in {root}. Expected MineRL's folders, each with {recordings.ARRAYS} "
        f"and {recordings.VIDEO}; Crafter's TIME-achN-lenN.npz files; or a {store.DESCRIPTION}. "
        "For PGN or SGF, name the --game."
    )


def _below(root: Path, *patterns: str) -> set[Path]:
    found = {path for depth in _DEPTHS for each in patterns for path in root.glob(depth + each)}
    return {path for path in found if not path.name.startswith(".")}


def _named(places: set[Path], root: Path) -> dict[str, Path]:
    """Two of MineRL's tasks may have an episode of the same name, so a hash tells them apart."""

    def name(place: Path) -> str:
        code = hashlib.sha256(bytes(place.relative_to(root))).hexdigest()[:8]
        return f"{re.sub(r'[^A-Za-z0-9_-]', '_', place.stem)[:100]}-{code}.npz"

    return {name(place): place for place in sorted(places)}
