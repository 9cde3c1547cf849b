"""The registry's entries for other libraries' games, and for a user's factory."""

import importlib
from typing import Any

from games.adapters import pgx_games
from games.contract import GameError
from games.entry import Entry
from games.outside import factories


def _adapter(module: str) -> Any:
    """Most adapters import a library, so each is loaded when a game first needs it."""
    return importlib.import_module(f"games.adapters.{module}")


def _registered(module: str, prefix: str) -> Entry:
    return Entry(
        make=lambda name, _: _adapter(module).registered(name),
        claims=lambda name: name.startswith(prefix),
    )


def gymnasium_names() -> list[str]:
    return _adapter("gymnasium_games").names()


PGX = Entry(make=lambda name, _: pgx_games.make(name), names=pgx_games.NAMES)
OPEN_SPIEL = _registered("open_spiel_games", "open_spiel/")
PETTINGZOO = _registered("pettingzoo_games", "pettingzoo/")
GYMNAX = _registered("gymnax_games", "gymnax/")
GYMNASIUM = _registered("gymnasium_games", "")
FACTORY = Entry(
    make=lambda name, _: _adapter("recognition").game_from(factories.load(name, GameError), name)
)
