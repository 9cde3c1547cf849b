"""Imports the games in files of PGN or SGF, which may be compressed, archived or in folders."""

import collections
import contextlib
import dataclasses
import hashlib
import itertools
import tarfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from experiments.errors import UserError
from experiments.runs import fingerprint
from experiments.runs.specs import observation_bytes
from games import registry
from games.contract import GameError
from games.episodes import Episode
from games.outside import decoding, extras
from games.records.record import Flaw, Record
from games.records.replay import replay

SOURCES = {each.name for each in registry.RECORDS.values()}
MAX_GAMES = 1_000_000

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_TARS = (".tar", ".tgz", ".tbz2", ".txz")
_BYTES_OF_A_PLY = 2**17  # of all the games in one file of the set


@dataclasses.dataclass
class Importer:
    """Reads at most `limit` games, and counts what becomes of them.

    Attributes:
        left_out: By their reasons. A damaged file counts once, and its games up to there are kept.
        has_more: Whether the source goes on after the limit.
    """

    source: Path
    game: Any
    limit: int = MAX_GAMES
    games: int = 0
    left_out: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    has_more: bool = False

    def __post_init__(self) -> None:
        if (name := registry.name_of(self.game)) not in registry.RECORDS:
            known = ", ".join(sorted(registry.RECORDS))
            raise UserError(f"PGN and SGF are read for {known}, and not for {name}.")
        self.format = registry.RECORDS[name]
        self._xopen = extras.load("xopen", "records", "Importing games").xopen
        self.paths = [self.source]
        if self.source.is_dir():
            found = (path for path in sorted(self.source.rglob("*")) if path.is_file())
            self.paths = [path for path in found if self._is_wanted(path.name, *_TARS, ".zip")]
        if not self.paths or not self.paths[0].exists():
            raise UserError(f"There is no file of {self.format.name} at {self.source}.")

    def batches(self) -> Iterator[list[Episode]]:
        """Enough episodes for one file at a time. The two seats of a game follow each other."""
        records = self._sound(itertools.islice(everything := self._read(), self.limit))
        for batch in itertools.batched(records, self._size):
            games = [*self._sound(self._replay(batch))]
            self.games += len(games)
            if games:
                yield [episode for both in games for episode in both]
        self.has_more = next(everything, None) is not None

    def openings(self, moves: int, count: int) -> np.ndarray:
        """`[count, moves]`: the first different ways in which the games begin, and do not end."""
        found = dict[tuple[int, ...], None]()
        records = self._sound(itertools.islice(self._read(), self.limit))
        whole = (x for x in records if len(x.moves) > moves and min(x.moves) >= 0 and not x.fen)
        for batch in itertools.batched(whole, self._size):
            starts = [record._replace(moves=record.moves[: moves + 1]) for record in batch]
            for seats in self._sound(self._replay(starts)):
                turns = itertools.zip_longest(*(seat.action["action"].tolist() for seat in seats))
                found[(*itertools.chain(*turns),)[:moves]] = None
            if len(found) >= count:
                return np.array([*found][:count], np.int32)
        raise UserError(
            f"{self.source} has {len(found)} different openings of {moves} moves, and the match "
            f"needs {count}. Lower --episodes, or raise --opening_moves."
        )

    @property
    def _size(self) -> int:
        row = observation_bytes(self.game.spec) + self.game.spec.actions["action"]
        return int(np.clip(_BYTES_OF_A_PLY // row, 8, 1024))

    def _replay(self, records: Sequence[Record]) -> list[list[Episode] | Flaw]:
        return replay(self.game, records, self._size, self.format.forced_pass)

    def _sound[T](self, games: Iterable[T | Flaw]) -> Iterator[T]:
        for game in games:
            if isinstance(game, Flaw):
                self.left_out[game.value] += 1
            else:
                yield game

    def _read(self) -> Iterator[Record | Flaw]:
        for path in self.paths:
            try:
                for file in self._members(path):
                    yield from self.format.read(decoding.stream(file))
            except GameError:
                raise
            except Exception:  # each kind of compression and archive has its own
                yield Flaw.DAMAGED_FILE

    def _members(self, path: Path) -> Iterator[IO[bytes]]:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                for name in filter(self._is_wanted, archive.namelist()):
                    yield self._xopen(archive.open(name), "rb", threads=0)
            return
        with self._xopen(path, "rb", threads=0) as file:
            if _kind(path.name) not in _TARS:
                yield file
                return
            with tarfile.open(fileobj=file, mode="r:") as tar:
                for member in tar:
                    if member.isfile() and self._is_wanted(member.name):
                        yield self._xopen(tar.extractfile(member), "rb", threads=0)

    def _is_wanted(self, name: str, *more: str) -> bool:
        """Hidden files are what macOS leaves beside a copy."""
        kinds = (f".{self.format.name.lower()}", *more)
        return _kind(name) in kinds and not Path(name).name.startswith(".")


def digest(paths: Iterable[Path]) -> str:
    """Of what some files hold. It tells no name."""

    def of(path: Path) -> str:
        with contextlib.suppress(OSError), path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
        return ""

    return fingerprint.digest(*map(of, paths))


def _kind(name: str) -> str:
    """The suffix of a file under any compression."""
    path = Path(name.lower())
    return (path.with_suffix("") if path.suffix in _COMPRESSED else path).suffix
