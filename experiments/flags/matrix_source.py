"""The flags that name a matrix game, and the game that they name."""

import dataclasses
from pathlib import Path
from typing import Any

from experiments.data.tables import game, scales
from experiments.data.tables.table import Table
from experiments.errors import UserError
from experiments.flags.options import Options, built, flags_from, option
from games.options import declared
from games.registry import MATRICES, MatrixOptions

_Generated: Any = flags_from("game", {"": declared(MatrixOptions)})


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
class Source(_Generated, Reading):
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
        choices=("", *MATRICES),
        common=True,
    )


def read(name: str, flags: Reading) -> game.MatrixGame:
    """The game in a file."""
    path = Path(name).expanduser()
    return game.load(path, flags.key, flags.scale, flags.populations, flags.columns)


def load(source: Source) -> game.MatrixGame:
    """Reads or generates the game."""
    if bool(source.payoff) == bool(source.game):
        raise UserError(f"Give either --payoff=FILE or --game, one of {', '.join(MATRICES)}.")
    if source.game:
        payoff, notes = built(MatrixOptions, source).generate(source.game)
        table = Table(payoff, notes=notes)
        return game.from_table(source.game, table, scale="payoff", populations=source.populations)
    for flag in declared(MatrixOptions):
        if getattr(source, flag) is not None:
            raise UserError(f"--{flag} has no effect on {source.payoff}.")
    return read(source.payoff, source)
