"""The registry's entries for other libraries' games, and for a user's factory."""

from games.adapters import pgx_games
from games.contract import Game, GameError
from games.entry import Entry, NoOptions
from games.outside import factories


def gymnasium_names() -> list[str]:
    from games.adapters import gymnasium_games

    return gymnasium_games.names()


def _gymnasium(name: str, _: NoOptions) -> Game:
    from games.adapters import gymnasium_games

    return gymnasium_games.registered(name)


def _open_spiel(name: str, _: NoOptions) -> Game:
    from games.adapters import open_spiel_games

    return open_spiel_games.registered(name)


def _pettingzoo(name: str, _: NoOptions) -> Game:
    from games.adapters import pettingzoo_games

    return pettingzoo_games.registered(name)


def _factory(name: str, _: NoOptions) -> Game:
    from games.adapters import recognition

    return recognition.game_from(factories.load(name, GameError), name)


PGX = Entry(make=lambda name, _: pgx_games.make(name), names=pgx_games.NAMES)
OPEN_SPIEL = Entry(make=_open_spiel, claims=lambda name: name.startswith("open_spiel/"))
PETTINGZOO = Entry(make=_pettingzoo, claims=lambda name: name.startswith("pettingzoo/"))
GYMNASIUM = Entry(make=_gymnasium)
FACTORY = Entry(make=_factory)
