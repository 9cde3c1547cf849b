"""Frozen players, as agent folders on disk behind a cache of bounded size."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from agents.networks.network import Params
from experiments.runs import agent_files


class Frozen(Protocol):
    """Where an oracle keeps its frozen players."""

    def add(self, player: int, params: Params, steps: int, race: int) -> None: ...

    def get(self, player: int) -> Params: ...


class Roster:
    """`players/N` holds frozen player N. It is written before any checkpoint that names it.

    Args:
        folder: The run's.
        like: Parameters of the right shapes.
        save: Writes an agent folder, given its path, the parameters, the run's steps and the race.
        capacity: How many players stay in memory.
    """

    def __init__(
        self,
        folder: Path,
        like: Params,
        save: Callable[[Path, Params, int, int], None],
        capacity: int,
    ) -> None:
        self._folder, self._like, self._save = folder / "players", like, save
        self._cached = functools.lru_cache(capacity)(self._read)

    def add(self, player: int, params: Params, steps: int, race: int) -> None:
        self._save(self._folder / str(player), params, steps, race)

    def get(self, player: int) -> Params:
        return self._cached(player)

    def _read(self, player: int) -> Params:
        return agent_files.read_params(self._folder / str(player) / agent_files.PARAMS, self._like)
