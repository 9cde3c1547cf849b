"""Othello in the registry. Plain `othello` is an Atari game."""

from games.adapters import pgx_games
from games.entry import Entry

OTHELLO = Entry(
    make=lambda name, _: pgx_games.make(name),
    torso="mobility",
    names=("pgx_othello",),
    torsos={"mobility": "games.othello.mobility"},
)
