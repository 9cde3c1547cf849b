"""The flags that name a matrix game, and the game that they name."""

import dataclasses
import inspect
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from experiments.data.tables import game
from experiments.data.tables.table import MAX_STRATEGIES, Table
from experiments.errors import UserError
from experiments.flags.options import Options, option
from games import matrix

GENERATORS: dict[str, Callable[..., np.ndarray]] = {
    name: getattr(matrix, name) for name in matrix.__all__
}
_PARAMETERS = {"size": "size", "noise": "noise", "coins": "coins", "fields": "fields"}
_PARAMETERS |= {"game_seed": "seed"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Source(Options):
    """A file or a generator. A run checks its game by content, so a file may move."""

    TOPIC = "The game"

    payoff: str = option("", "A .npy, .npz, .csv, .tsv or .pkl file.", free=True)
    key: str = option("", "Which matrix of an .npz file or a pickled dict.", free=True)
    scale: str = option("auto", "Of the file's numbers.", choices=("auto", *game.SCALES), free=True)
    populations: int = option(
        0, "1, or 2 for a seat each; 0 asks the table.", low=0, high=2, free=True
    )

    game: str = option("", "A generated game, in place of a file.", choices=("", *GENERATORS))
    size: int | None = option(None, "Its strategies; 888 or 100.", low=1, high=MAX_STRATEGIES)
    noise: float | None = option(None, "elo, random_skill: of each pair; 0.5.", low=0, high=1e6)
    coins: int | None = option(None, "blotto: 10.", low=1, high=1000)
    fields: int | None = option(None, "blotto: 4.", low=1, high=100)
    game_seed: int | None = option(None, "Seeds the generated game; 0.", low=0)


def load(source: Source) -> game.MatrixGame:
    """Reads or generates the game."""
    if bool(source.payoff) == bool(source.game):
        raise UserError(f"Give either --payoff=FILE or --game, one of {', '.join(GENERATORS)}.")
    given = [flag for flag in _PARAMETERS if getattr(source, flag) is not None]
    takes = inspect.signature(GENERATORS[source.game]).parameters if source.game else {}
    for flag in given:
        if _PARAMETERS[flag] not in takes:
            raise UserError(f"--{flag} has no effect on {source.payoff or source.game}.")
    if source.payoff:
        path = Path(source.payoff).expanduser()
        return game.load(path, key=source.key, scale=source.scale, populations=source.populations)

    arguments = {name: parameter.default for name, parameter in takes.items()}
    arguments |= {_PARAMETERS[flag]: getattr(source, flag) for flag in given}
    if source.game == "blotto":
        size = math.comb(arguments["coins"] + arguments["fields"] - 1, arguments["coins"])
        if size > MAX_STRATEGIES:
            raise UserError(f"This Blotto has over the limit of {MAX_STRATEGIES:,} strategies.")
    notes = []
    if source.game == "spinning_top":
        notes = ["spinning_top is a synthetic stand-in for AlphaStar888, and has none of its data."]
    table = Table(GENERATORS[source.game](**arguments), notes=tuple(notes))
    return game.from_table(source.game, table, scale="payoff", populations=source.populations)
