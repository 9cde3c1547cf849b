"""Othello in the registry. Plain `othello` is an Atari game."""

from games.adapters import pgx_games
from games.entry import Entry
from games.othello import notation
from games.records.record import Format

OTHELLO = Entry(
    make=lambda name, _: pgx_games.make(name),
    torso="mobility",
    names=("pgx_othello",),
    torsos={"mobility": "games.othello.mobility"},
    records={"pgx_othello": Format("PGN", notation.read, forced_pass=64)},
)
