"""A script's run folder, which keeps one set of flags for life."""

import dataclasses
from pathlib import Path
from typing import Any

from experiments.errors import UserError
from experiments.flags import flagfile, inputs, parsing
from experiments.runs import folder, process
from experiments.runs.folder import RunFolder
from experiments.runs.migrations import flags as migrations
from experiments.runs.specs import GameSettings


def prepare[C](config: C, script: str, game: str, method: str) -> tuple[C, RunFolder]:
    """The resolved settings and their folder, if they suit any run there. Nothing is written."""
    given: Any = config
    workdir = given.workdir or folder.default_workdir(game, method, given.seed)
    folder.check_owner(path := Path(workdir).expanduser(), script)
    if old := stored(type(config), path):
        given = migrations.as_begun(given, old)
    given = dataclasses.replace(given.resolved(), workdir=workdir)
    if old and not given.resume_anyway:
        _check_same(old, given, path)
    process.cache_compilations()
    more: Any = {"settings": GameSettings.of(vars(given)), "resume_anyway": given.resume_anyway}
    own = RunFolder(path, script, flagfile.dumps(given), **more)
    return given, own.with_parts(inputs.of_run(given))


def stored(config_type: type, path: Path) -> Any:
    """The settings of the run that has begun in a folder, or None. No part is imported."""
    if not folder.has_begun(path):
        return None
    return parsing.parse(config_type, [f"--flagfile={path.absolute() / 'flags.cfg'}"], trusts=True)


def _check_same(stored: Any, config: Any, path: Path) -> None:
    # Resolving imports a game that is code, so it must be the one that the user has named.
    resolved = dataclasses.replace(stored, game=config.game).resolved()
    stored = dataclasses.replace(resolved, game=stored.game)
    clashes = []
    for field in dataclasses.fields(config):
        old, new = getattr(stored, field.name), getattr(config, field.name)
        extends = field.metadata["grows"] and new > old
        if new != old and not extends and not field.metadata["free"]:
            clashes.append(f"--{field.name} is {flagfile.show(new)} but was {flagfile.show(old)}")
    if clashes:
        raise UserError(
            f"These flags contradict the run in {path}: {'; '.join(clashes)}. To resume it, "
            f"use --flagfile={path / 'flags.cfg'}; to start another, change --workdir. To go on "
            "with them regardless, add --resume_anyway."
        )
