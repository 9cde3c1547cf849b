"""Reads flagfiles as people write and save them, and writes ones that read back exactly.

absl's own reader drops the first flag after a byte-order mark, keeps quotes and trailing
comments inside values, and refuses UTF-16.
"""

import csv
import dataclasses
import io
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from experiments.errors import UserError, suggest
from experiments.runs.migrations import flags as migrations
from games.outside.decoding import read_text

SHIPPED = Path(__file__).resolve().parents[1] / "configs"
MAX_BYTES = 100_000
MAX_FILES = 100

_ABOVE = (".", "configs", "experiments/configs")
_DASHES = "[-–—]{1,2}"  # word processors turn two hyphens into one dash
_NAME = re.compile(rf"(?:{_DASHES})?([A-Za-z_][\w-]*)(\s*[=:])?")
_END = re.compile(r"\s(?:#|//\s|(?:--|[–—])[A-Za-z]|\\$)|$")
_ESCAPED = re.compile(
    r"\$'((?:[ -&(-\[\]-~]|\\[\\nrt]|\\x[\da-f]{2}|\\u[\da-f]{4}|\\U000[\da-f]{5})*)'"
)
"""As in bash, for a path that has a line break or is not Unicode."""
_QUOTED = re.compile(r""""(?:[^"]|"")*"|'(?:[^']|'')*'|“[^”]*”|‘[^’]*’""")


class Place(NamedTuple):
    """Where a flag was written. As text it is the start of a message."""

    path: Path
    line: int

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}: "

    @property
    def is_stored(self) -> bool:
        """Whether it lies in a run's or an agent's folder, which may be someone else's."""
        folders = (*self.path.absolute().parents, *self.path.resolve().parents)
        marks = (folder / name for folder in folders for name in ("run.json", "agent.json"))
        return any(map(os.path.isfile, marks))


def shipped() -> dict[str, Path]:
    """The shipped flagfiles by their bare names, folder after folder."""
    return {path.stem: path for path in sorted(SHIPPED.glob("*/*.cfg"))}


def find(name: str, beside: Path | None = None) -> Path:
    """Looks beside the including file, in the working folder, and among the shipped flagfiles."""
    path = Path(name).expanduser()
    candidates = [beside / path, path] if beside else [path]
    if own := shipped().get(path.name.removesuffix(".cfg")):
        # Its folder may be left out, and so may any of the folders above that.
        above = path.parent.parent if path.parent.name == own.parent.name else path.parent
        if above.as_posix() in _ABOVE or above.resolve() == SHIPPED:
            candidates.append(own)
    for candidate in candidates:
        if candidate.exists() and not candidate.is_dir():
            return candidate
    known = [file.name for file in (*path.parent.glob("*.cfg"), *shipped().values())]
    raise UserError(f"There is no flagfile {name}.{suggest(path.name, known)}")


def read(path: Path) -> list[tuple[Place, str]]:
    """Each flag as `--name=value`, after the place where it stands. Includes are expanded.

    In a run's own `flags.cfg`, `--workdir` is the folder that the file is in.
    """
    opened: list[Path] = []

    def expand(path: Path, parents: tuple[Path, ...]) -> Iterator[tuple[Place, str]]:
        opened.append(path)
        if path.resolve() in parents:
            raise UserError(f"The flagfile {path} includes itself.")
        if len(opened) > MAX_FILES:
            raise UserError(f"{opened[0]} includes more than {MAX_FILES} flagfiles.")
        lines = read_text(path, MAX_BYTES, "a flagfile", UserError).splitlines()
        is_of_a_run = path.name == "flags.cfg" and path.with_name("run.json").is_file()
        for number, line in enumerate(lines, start=1):
            place = Place(path, number)
            try:
                flags = list(_split(line))
                files = {v: find(v or "", path.parent) for name, v in flags if name == "flagfile"}
            except UserError as error:
                raise UserError(f"{place}{error}") from None
            for name, value in flags:
                if name == "flagfile":
                    yield from expand(files[value], (*parents, path.resolve()))
                elif name == "workdir" and is_of_a_run:  # which may have been copied or moved
                    yield place, f"--workdir={path.parent}"
                else:
                    name = migrations.name_today(name) if path.name == "flags.cfg" else name
                    yield place, f"--{name}" if value is None else f"--{name}={value}"

    return list(expand(path, ()))


def read_for(config_type: type, name: str) -> Iterator[tuple[Place, str]]:
    """The same without `--script`, which must name the script that has this `Config`."""
    script = script_of(config_type)
    for place, flag in read(find(name)):
        if not (named := _named_script(flag)):
            yield place, flag
        elif script and named != script:
            raise UserError(f"{place}This flagfile is for {named}.py, and not for {script}.py.")


def script_in(path: Path) -> str:
    """The script that a flagfile names, itself or through an include; empty if it names none."""
    return next(filter(None, (_named_script(flag) for _, flag in read(path))), "")


def script_of(config_type: type) -> str:
    """The script that has this `Config`, also when it runs as `__main__`; empty if none has."""
    modules = (sys.modules.get(kind.__module__) for kind in config_type.__mro__)
    paths = (Path(getattr(module, "__file__", None) or "").resolve() for module in modules)
    return next((p.stem for p in paths if p.parent == SHIPPED.parent and p.suffix == ".py"), "")


def dumps(config: Any) -> str:
    """A flagfile with every setting of a config."""
    fields = (field for field in dataclasses.fields(config) if not field.metadata["local"])
    values = ((field.name, getattr(config, field.name)) for field in fields)
    return "".join(f"--{name}={show(value)}\n" for name, value in values if value is not None)


def show(value: Any) -> str:
    """A value as it is written after `--name=`."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple):
        csv.writer(row := io.StringIO()).writerow(value)
        value = row.getvalue().removesuffix("\r\n")
    if not (text := str(value)).isprintable():
        return "$'" + text.encode("unicode_escape").decode().replace("'", r"\x27") + "'"
    return text if re.fullmatch(r"[\w.,/:+~-]*", text) else '"' + text.replace('"', '""') + '"'


def _named_script(flag: str) -> str:
    name, _, value = flag.partition("=")
    return value.removesuffix(".py") if name == "--script" else ""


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
    if escaped := _ESCAPED.fullmatch(start):
        return escaped[1].encode().decode("unicode_escape"), ""
    quoted = _QUOTED.match(start)
    end = _END.search(start, quoted.end()) if quoted else _END.search(text)
    assert end, "the pattern also matches the end of the text"
    rest = end.string[end.start() :].strip()
    if quoted and not start[quoted.end() : end.start()].strip():
        return quoted[0][1:-1].replace(quoted[0][-1] * 2, quoted[0][-1]), rest
    if start.startswith(tuple("\"'“‘")):
        raise UserError(f"the quotes in {start[:60]} do not enclose the value.")
    return text[: end.start()].strip() or None, rest
