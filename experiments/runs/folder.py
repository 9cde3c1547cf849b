"""A run folder: one process at a time, and one set of flags for life."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from experiments.cluster import hosts
from experiments.errors import RunError, UserError
from experiments.flags import flagfile, parsing
from experiments.runs import checkpoints, files

FORMAT = 1
_OWN_FILES = ("metrics.jsonl", "summary.json", "checkpoints", "agent", "report.html", "clip.mp4")
_A_SET = ("episodes", "demonstrations.json")
_OWN_FILES_OF = {"self_play": ("players",), "demonstrate": _A_SET, "play": _A_SET}


@contextlib.contextmanager
def open_run(folder: Path, config: Any, script: str, game: str | None = None) -> Iterator[None]:
    """Locks the folder, and starts a run in it or checks that `config` continues the one there.

    `game` is a fingerprint of the content of a game that a file holds, or of demonstrations.
    A failed write inside the block, such as on a full disk, becomes a `RunError`.
    """
    if folder.exists() and not folder.is_dir():
        raise UserError(f"--workdir must be a folder, but {folder} is a file.")
    if not hosts.agree([flagfile.dumps(config), str(game)]):
        raise UserError(
            "The hosts were given different flags or data. Only --process_id may differ."
        )
    try:
        with contextlib.ExitStack() as stack:
            with hosts.leader_first():
                if hosts.leads():
                    folder.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(filelock.FileLock(folder / ".lock", blocking=False))
                    _begin(folder, config, script, game)
            if not hosts.agree(is_run(folder)):
                raise UserError(f"Not all hosts can see {folder}. --workdir must be shared.")
            yield
    except filelock.Timeout:
        raise UserError(
            f"Another process is already running in {folder}. Wait for it, or change --workdir."
        ) from None
    except OSError as error:
        raise RunError(
            f"Cannot write to {folder}: {error}. If the disk is full, free some space; the same "
            "command goes on from the last whole checkpoint."
        ) from error


def default_workdir(game: str, method: str, seed: int) -> str:
    """Where a run goes without `--workdir`."""
    return "runs/" + re.sub(r"[^\w.-]", "_", f"{game}-{method}-{seed}")


def is_run(folder: Path) -> bool:
    """Whether a training script made this folder."""
    return (folder / "run.json").exists()


def describe(folder: Path) -> dict[str, Any]:
    """`run.json`, if this release can read the folder."""
    if not is_run(folder):
        raise UserError(f"{folder} is not a run folder: it has no run.json.")
    description = files.read_json(folder / "run.json")
    files.check_format(folder / "run.json", description, FORMAT)
    return description


def write_summary(folder: Path, summary: dict[str, Any], script: str) -> None:
    """Stores the result of a script that does not train, sparing a run's own summary."""
    files.write_json(folder / (f"{script}.json" if is_run(folder) else "summary.json"), summary)


def _begin(folder: Path, config: Any, script: str, game: str | None) -> None:
    _check_owner(folder, script)
    if checkpoints.steps(folder / "checkpoints") or _has_episodes(folder, script):
        _check_flags(folder, config)
        if describe(folder).get("game") != game:
            what = "other demonstrations" if script == "imitate" else "another game"
            raise UserError(f"{folder} holds a run on {what}. Change --workdir.")
    files.write_json(folder / "run.json", {"format": FORMAT, "script": script, "game": game})
    files.write(folder / "flags.cfg", flagfile.dumps(config))


def _has_episodes(folder: Path, script: str) -> bool:
    return script == "demonstrate" and any(folder.glob("episodes/*.npz"))


def _check_owner(folder: Path, script: str) -> None:
    own = _OWN_FILES + _OWN_FILES_OF.get(script, ())
    if is_run(folder):
        if (owner := describe(folder).get("script")) != script:
            raise UserError(f"{folder} holds a run of {owner}, not {script}. Change --workdir.")
    elif taken := [name for name in own if (folder / name).exists()]:
        raise UserError(
            f"{folder} is not a run folder, and a run would overwrite its {taken[0]}. "
            "Change --workdir."
        )


def _check_flags(folder: Path, config: Any) -> None:
    stored = parsing.parse(type(config), [f"--flagfile={folder.resolve() / 'flags.cfg'}"])
    clashes = []
    for field in dataclasses.fields(config):
        old, new = getattr(stored, field.name), getattr(config, field.name)
        extends = field.metadata["grows"] and new > old
        if new != old and not extends and not field.metadata["free"]:
            clashes.append(f"--{field.name} is {flagfile.show(new)} but was {flagfile.show(old)}")
    if clashes:
        raise UserError(
            f"These flags contradict the run in {folder}: {'; '.join(clashes)}. To resume it, "
            f"use --flagfile={folder / 'flags.cfg'}; to start another, change --workdir."
        )
