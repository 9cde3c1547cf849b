"""Reads flagfiles as people write and save them, and writes ones that read back exactly.

absl's own reader drops the first flag after a byte-order mark, keeps quotes and trailing
comments inside values, and refuses UTF-16.
"""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from experiments.errors import UserError, suggest
from games.decoding import read_text

SHIPPED = Path(__file__).parents[1] / "configs"
MAX_BYTES = 100_000
MAX_FILES = 100

_DASHES = "[-–—]{1,2}"  # word processors turn two hyphens into one dash
_NAME = re.compile(rf"(?:{_DASHES})?([A-Za-z_][\w-]*)(\s*[=:])?")
_END = re.compile(r"\s(?:#|//\s|(?:--|[–—])[A-Za-z]|\\$)|$")
_QUOTED = re.compile(r""""(?:[^"]|"")*"|'(?:[^']|'')*'|“[^”]*”|‘[^’]*’""")


def find(name: str, beside: Path | None = None) -> Path:
    """Looks beside the including file, in the working folder, and among the shipped flagfiles."""
    path = Path(name).expanduser()
    candidates = [beside / path, path] if beside else [path]
    if path.parent in (Path(), Path("configs"), Path("experiments/configs")):
        candidates += [SHIPPED / path.name, SHIPPED / f"{path.name}.cfg"]
    for candidate in candidates:
        if candidate.exists() and not candidate.is_dir():
            return candidate
    known = [file.name for folder in (path.parent, SHIPPED) for file in folder.glob("*.cfg")]
    raise UserError(f"There is no flagfile {name}.{suggest(path.name, known)}")


def read(path: Path) -> list[tuple[str, str]]:
    """Each flag as `--name=value`, after the place where it stands. Includes are expanded."""
    opened: list[Path] = []

    def expand(path: Path, parents: tuple[Path, ...]) -> Iterator[tuple[str, str]]:
        opened.append(path)
        if path.resolve() in parents:
            raise UserError(f"The flagfile {path} includes itself.")
        if len(opened) > MAX_FILES:
            raise UserError(f"{opened[0]} includes more than {MAX_FILES} flagfiles.")
        lines = read_text(path, MAX_BYTES, "a flagfile", UserError).splitlines()
        for number, line in enumerate(lines, start=1):
            place = f"{path}, line {number}: "
            try:
                flags = list(_split(line))
                files = {v: find(v or "", path.parent) for name, v in flags if name == "flagfile"}
            except UserError as error:
                raise UserError(f"{place}{error}") from None
            for name, value in flags:
                if name == "flagfile":
                    yield from expand(files[value], (*parents, path.resolve()))
                else:
                    yield place, f"--{name}" if value is None else f"--{name}={value}"

    return list(expand(path, ()))


def dumps(config: Any) -> str:
    """A flagfile with every setting of a config."""
    names = (field.name for field in dataclasses.fields(config) if not field.metadata.get("local"))
    values = ((name, getattr(config, name)) for name in names)
    return "".join(f"--{name}={show(value)}\n" for name, value in values if value is not None)


def show(value: Any) -> str:
    """A value as it is written after `--name=`."""
    if isinstance(value, bool):
        return str(value).lower()
    text = ",".join(value) if isinstance(value, tuple) else str(value)
    return text if re.fullmatch(r"[\w.,/:+~-]*", text) else '"' + text.replace('"', '""') + '"'


def _split(line: str) -> Iterator[tuple[str, str | None]]:
    """The names and values on one line."""
    rest = line.strip()
    while rest and rest != "\\" and not rest.startswith(("#", "//")):
        match = _NAME.match(rest)
        if not match:
            raise UserError(f"expected --name=value, found {rest[:60]!r}.")
        value, rest = _value(rest[match.end() :])
        yield match[1].replace("-", "_"), value if value is not None or not match[2] else ""


def _value(text: str) -> tuple[str | None, str]:
    """The value that starts `text`, if there is one, and what follows it."""
    start = text.lstrip()
    quoted = _QUOTED.match(start)
    end = _END.search(start, quoted.end()) if quoted else _END.search(text)
    assert end, "the pattern also matches the end of the text"
    rest = end.string[end.start() :].strip()
    if quoted and not start[quoted.end() : end.start()].strip():
        return quoted[0][1:-1].replace(quoted[0][-1] * 2, quoted[0][-1]), rest
    if start.startswith(tuple("\"'“‘")):
        raise UserError(f"the quotes in {start[:60]} do not enclose the value.")
    return text[: end.start()].strip() or None, rest
