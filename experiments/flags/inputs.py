"""What a script's flags name outside themselves: agents, demonstrations, files and code."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from experiments.data.demonstrations import records, store
from experiments.errors import UserError
from experiments.evaluation.players import is_outside, is_scripted
from experiments.flags import flagfile
from experiments.runs import agent_files, files, fingerprint
from experiments.runs.fingerprint import Fingerprint
from games import registry
from games.outside import factories

_PLAYERS = (
    *("init_from", "teacher_from", "agent", "agents"),
    *("opponent", "opponents", "league", "fixed_players", "demonstrator"),
)
_PARTS = ("algorithm", "torso", "method", "meta_solver")
"""Their factories are cheap to call, and what they return may hold more than their code shows."""


def of_run(config: Any) -> Fingerprint:
    """For a run folder. It imports the user's code, and follows only what the run uses of it."""
    found: Fingerprint = {}
    for flag, name in _named(config):
        if _is_code(flag, name):
            parts = {f"--{flag}={name}": factories.named(name, UserError)}
            if flag in _PARTS:
                parts[f"--{flag}"] = factories.load(name, UserError)()
            found |= fingerprint.of(parts)
        elif flag != "demonstrations":  # of which a run records those that it has chosen
            found |= _stored(flag, name)
    return found


def of_job(config: Any) -> list[object]:
    """For a cache. It reads the user's files, since this process may hold an older import."""
    contents = list[object]()
    for flag, name in _named(config):
        if flag == "exploiter_flagfile":
            for _, setting in flagfile.read(flagfile.find(name)):
                contents += [setting, _source(setting.partition("=")[2])]
        contents += [*_stored(flag, name).values(), *_source(name)]
    return contents


def _named(config: Any) -> Iterator[tuple[str, str]]:
    for flag, value in vars(config).items():
        names = value if isinstance(value, tuple) else [value]
        yield from ((flag, x) for x in names if x and isinstance(x, str) and flag != "workdir")


def _is_code(flag: str, name: str) -> bool:
    is_other = is_scripted(name) or is_outside(name) or os.path.isdir(name)  # noqa: PTH112
    return flag in (*_PLAYERS, *_PARTS, "game") and factories.is_factory(name) and not is_other


def _source(name: str) -> list[str]:
    return fingerprint.sources(name.partition(":")[0], True) if factories.is_factory(name) else []


def _stored(flag: str, name: str) -> Fingerprint:
    """Nothing for what is gone: a run that has begun no longer needs its first agent."""
    path, key = Path(name).expanduser(), f"--{flag}={name}"
    if flag in ("demonstrations", "z_from") and (episodes := store.paths(path)):
        return {key: store.digest(episodes)}
    if flag == "openings":
        return {key: records.digest([path, *sorted(path.rglob("*"))])}
    if flag == "game" and (rules := registry.find(name).contents(name)):
        return {key: fingerprint.digest(rules)}
    if flag in _PLAYERS:
        with contextlib.suppress(agent_files.NoAgent):
            folder = agent_files.find(path)
            key += fingerprint.release() * folder.is_relative_to(agent_files.SHIPPED)
            contents = map(Path.read_bytes, sorted(folder.glob("*.safetensors")))
            about = files.read_json(folder / "agent.json")
            return {key: fingerprint.digest(*contents, about.get("weights"), about.get("epsilon"))}
    return {}
