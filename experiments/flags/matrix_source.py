"""The flags that name a matrix game, and the game that they name."""

import dataclasses
import inspect
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from experiments.data.tables import game, scales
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
class Reading(Options):
    """How to read a table. A run checks its game by content, so these may change on resume."""

    TOPIC = "Reading the table"

    key: str = option(
        "",
        "The name of the array or sheet to read among several; empty means the only one.",
        free=True,
    )
    scale: str = option(
        "auto",
        "What the numbers are: payoffs, win rates from 0 to 1 or to 100, counts of wins, or a "
        "listed match's scores; auto tells from the table, and stops if it cannot.",
        choices=("auto", *scales.SCALES),
        free=True,
    )
    populations: int = option(
        0,
        "The number of populations: 1 if both seats have the same players, so that a pair's two "
        "cells are averaged, or 2 for a matrix with one in each seat; 0 tells from the table.",
        low=0,
        high=2,
        free=True,
    )
    columns: tuple[str, ...] = option(
        (),
        "The columns of a list that hold the two players and then their results, by heading or "
        "by number from 1, and then any spellings of the first player's result, as in "
        "win=H,draw=D,loss=A,skip=P; empty finds them from the headings and the cells.",
        free=True,
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Source(Reading):
    """A file or a generator."""

    TOPIC = "The game"

    payoff: str = option(
        "",
        "The file with the table of payoffs or results, as CSV, xlsx, Markdown, PGN, .npy, .npz "
        "or .pkl; empty means that --game is given.",
        common=True,
        free=True,
    )
    game: str = option(
        "",
        "The game to generate; empty means that --payoff is given.",
        choices=("", *GENERATORS),
        common=True,
    )
    size: int | None = option(
        None,
        "The number of strategies to generate; unset means 888 for spinning_top and random, and "
        "100 for the others.",
        low=1,
        high=MAX_STRATEGIES,
    )
    noise: float | None = option(
        None,
        "The size of each pair's noise in elo and random_skill, in standard deviations of skill; "
        "unset means 0.5.",
        low=0,
        high=1e6,
    )
    coins: int | None = option(
        None, "The number of coins that each side has in blotto; unset means 10.", low=1, high=1000
    )
    fields: int | None = option(
        None, "The number of fields in blotto; unset means 4.", low=1, high=100
    )
    game_seed: int | None = option(None, "The seed of the generated game; unset means 0.", low=0)


def read(name: str, flags: Reading) -> game.MatrixGame:
    """The game in a file."""
    path = Path(name).expanduser()
    return game.load(path, flags.key, flags.scale, flags.populations, flags.columns)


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
        return read(source.payoff, source)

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
