"""Keeps a script that does not train from overwriting a file that it did not write."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from experiments.errors import UserError
from experiments.runs import files
from experiments.runs.migrations import unlisted

LEDGER = ".written.json"
MARK = "Written by Scrimmage"
"""In the metadata of a picture or a video, which stands alone and has no ledger."""


def check(folder: Path, script: str, *names: str) -> dict[str, list[str]]:
    """Refuses files that exist and are not as this script left them. Returns the ledger."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"--workdir must be a folder, but {folder} is a file.")
    ledger = files.read_json(folder / LEDGER) if (folder / LEDGER).exists() else {}
    is_listed = any(entry[:1] == [script] for entry in ledger.values() if isinstance(entry, list))
    is_older = not is_listed and unlisted.wrote(script, folder)
    for path in filter(Path.exists, (folder / name for name in names if not is_older)):
        if ledger.get(path.name) not in ([script], [script, _digest(path)]):
            raise UserError(
                f"{script}.py would overwrite {path}, which is not as it left it. Move that file, "
                "or change --workdir."
            )
    return ledger


def write(folder: Path, script: str, contents: Mapping[str, str | bytes]) -> None:
    """Writes files by their names. If it is killed meanwhile, they are still the script's."""
    ledger = check(folder, script, *contents)
    files.write_json(folder / LEDGER, ledger | {name: [script] for name in contents})
    for name, content in contents.items():
        files.write(folder / name, content)
        ledger[name] = [script, _digest(folder / name)]
    files.write_json(folder / LEDGER, ledger)


def check_marked(path: Path, flag: str) -> None:
    if path.exists() and MARK.encode() not in path.read_bytes():
        raise UserError(f"--{flag} would overwrite {path}, which is not Scrimmage's. Change it.")


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""
