"""Writes files whole or not at all, and reads versioned JSON."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any

from experiments.errors import UserError

MAX_JSON_BYTES = 10_000_000


def write(path: Path, content: str | bytes) -> None:
    """Replaces a file in one step, so that a kill or a full disk leaves the old one."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    if path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(data)
        sync(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Waits until a file or a folder's listing is on the disk."""
    is_folder = path.is_dir()
    # Windows syncs a file only if it is open for writing, and no folder. Nor do all network disks.
    with contextlib.suppress(*[OSError] * is_folder):
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_json(path: Path, content: dict[str, Any]) -> None:
    write(path, as_json(content))


def as_json(content: dict[str, Any]) -> str:
    return json.dumps(content, indent=2) + "\n"


def read_json(path: Path) -> dict[str, Any]:
    """A JSON object, in UTF-8 or UTF-16, with or without a byte-order mark."""
    if path.stat().st_size > MAX_JSON_BYTES:
        raise UserError(f"{path} is over {MAX_JSON_BYTES:,} bytes, the limit for this file.")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged: {error}") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} is damaged: expected a JSON object.")
    return content


def check_format(path: Path, content: dict[str, Any], newest: int) -> None:
    """Refuses a file that a later release wrote."""
    if content.get("format") not in range(1, newest + 1):
        raise UserError(
            f"{path} has format {content.get('format')!r}, and this release reads up to "
            f"{newest}. If a later release wrote it, upgrade Scrimmage."
        )
