"""Reads a game's file, its ROM and its starting state."""

import array
import gzip
import hashlib
import tomllib
import zlib
from pathlib import Path
from typing import Any

import msgspec

from games.errors import GameError
from games.n64.description import FORMAT, Description
from games.outside.decoding import read_text

SHIPPED = Path(__file__).parent / "titles"
MAX_FILE_BYTES, MAX_ROM_BYTES, MAX_STATE_BYTES, MAX_DEPTH = 100_000, 64 * 2**20, 32 * 2**20, 8
# By a ROM's first word: the units whose bytes are reversed, of .z64, .v64 and .n64.
_ORDERS = {b"\x80\x37\x12\x40": "B", b"\x37\x80\x40\x12": "H", b"\x40\x12\x37\x80": "I"}


def describe(name: str) -> Description:
    """Parses a .toml file, or a shipped one by its name."""
    path = _find(name, Path())
    try:
        return msgspec.convert(_content(path, MAX_DEPTH), Description)
    except msgspec.ValidationError as error:
        raise GameError(f"{path}: {str(error).replace('`$.', '`')}.") from None


def contents(name: str) -> object:
    """Its settings and its starting state, without the paths. The settings have the ROM's hash."""
    content = _content(_find(name, Path()), MAX_DEPTH)
    state = Path(content.get("state", ""))
    settings = {key: x for key, x in content.items() if key not in ("rom", "state", "solo")}
    return settings, state.is_file() and read_state(state)


def read_rom(game: Description) -> bytes:
    """In .z64 order, if it is the ROM that the description is for."""
    if not game.rom:
        raise GameError(
            "This game's ROM is yours to supply. Write a .toml file with the lines extends = "
            '"smash64", rom = "FILE.z64" and state = "FILE.state", and give it as --game.'
        )
    if not (path := Path(game.rom)).is_file():
        raise GameError(f"There is no ROM at {path}.")
    if path.stat().st_size > MAX_ROM_BYTES:
        raise GameError(f"{path} is over {MAX_ROM_BYTES:,} bytes, the limit for a ROM.")
    data = path.read_bytes()
    if data[:4] not in _ORDERS or len(data) % 4:
        advice = " Unpack the archive first." * data.startswith((b"PK", b"7z", b"Rar", b"\x1f\x8b"))
        raise GameError(f"{path} is not a whole .z64, .v64 or .n64 ROM.{advice}")
    units = array.array(_ORDERS[data[:4]], data)
    units.byteswap()
    if (found := hashlib.sha1(units).hexdigest()) != game.sha1.lower():
        raise GameError(
            f"{path} is the wrong ROM: in .z64 order its SHA-1 is {found}, and the game's file "
            f"wants {game.sha1.lower()}."
        )
    return units.tobytes()


def read_state(path: Path) -> bytes:
    """The core's own state, from a gzip file."""
    if not path.is_file():
        raise GameError(f"There is no starting state at {path}. n64_setup.py makes one.")
    try:
        with gzip.open(path) as file:
            state = file.read(MAX_STATE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise GameError(f"{path} is damaged, or is no state of n64_setup.py: {error}.") from None
    if len(state) > MAX_STATE_BYTES:
        raise GameError(f"{path} unpacks to over {MAX_STATE_BYTES:,} bytes, the limit for a state.")
    return state


def _find(name: str, beside: Path) -> Path:
    is_file = name.lower().endswith(".toml")
    path = beside / Path(name).expanduser() if is_file else SHIPPED / f"{name}.toml"
    if not path.is_file():
        shipped = ", ".join(sorted(each.stem for each in SHIPPED.glob("*.toml")))
        raise GameError(f"There is no game's file {path if is_file else name}. Shipped: {shipped}.")
    return path


def _content(path: Path, depth: int) -> dict[str, Any]:
    try:
        content = tomllib.loads(read_text(path, MAX_FILE_BYTES, "a game's file", GameError))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise GameError(f"{path} is not valid TOML: {error}.") from None
    if content.get("format", FORMAT) != FORMAT:
        raise GameError(f"{path} has format {content['format']!r}; this release reads {FORMAT}.")
    for key in ("rom", "state", "solo", "extends"):
        if not isinstance(value := content.get(key, ""), str) or not value.isprintable():
            raise GameError(f"{path}: {key} must be a name in quotes; use / in paths.")
        if value:
            is_game = key in ("solo", "extends")
            found = _find(value, path.parent) if is_game else path.parent / Path(value).expanduser()
            content[key] = str(found.absolute())
    if not (base := content.pop("extends", "")):
        return content
    if not depth:
        raise GameError(f"{path} extends itself, or more than {MAX_DEPTH} files.")
    return _merged(_content(Path(base), depth - 1), content)


def _merged(base: Any, change: Any) -> Any:
    if not isinstance(base, dict) or not isinstance(change, dict):
        return change
    return base | {key: _merged(base.get(key), value) for key, value in change.items()}
