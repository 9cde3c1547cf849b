"""The registry's entries for other libraries' games, and for a user's factory."""

import dataclasses
import functools
import importlib
from typing import Any

from games.adapters import pgx_games
from games.contract import Game, GameError
from games.entry import Entry
from games.options import option
from games.outside import factories
from games.records import pgn, sgf
from games.records.record import Format

_TITLE = "the environments of Gymnasium, gymnax, JaxMARL and PettingZoo"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    bins: int = option(
        0,
        "The number of values into which each number of a Box action is cut; 0 means no cuts.",
        low=0,
        high=1000,
    )
    teams: str = option(
        "",
        "The sides, by the beginnings of their agents' names, as in red,blue+green. With all, they "
        "are one team, and with each, every agent is a seat; empty works it out.",
    )


def _adapter(module: str) -> Any:
    """Most adapters import a library, so each is loaded when a game first needs it."""
    return importlib.import_module(f"games.adapters.{module}")


def _registered(module: str, prefix: str) -> Entry:
    return Entry(
        make=lambda name, options: _checked(
            _adapter(module).registered(name, options), name, options
        ),
        options=Options,
        title=_TITLE,
        claims=lambda name: name.startswith(prefix),
    )


def _from_factory(name: str, options: Options) -> Game:
    game = _adapter("recognition").game_from(factories.load(name, GameError), name, options)
    return _checked(game, name, options)


def _checked(game: Game, name: str, options: Options) -> Game:
    if options.teams and not hasattr(game, "teams"):
        raise GameError(f"Only JaxMARL's and PettingZoo's environments take teams; {name} cannot.")
    if options.bins == 1 or (options.bins and not hasattr(game, "is_unscaled")):
        raise GameError(f"The actions of {name} cannot be cut into {options.bins} values.")
    return game


def gymnasium_names() -> list[str]:
    return _adapter("gymnasium_games").names()


_GO = {f"go_{n}x{n}": Format("SGF", functools.partial(sgf.go, size=n)) for n in (9, 19)}

PGX = Entry(
    make=lambda name, _: pgx_games.make(name),
    names=pgx_games.NAMES,
    records={"chess": Format("PGN", pgn.chess)} | _GO,
)
OPEN_SPIEL = Entry(
    make=lambda name, _: _adapter("open_spiel_games").registered(name),
    claims=lambda name: name.startswith("open_spiel/"),
)
JAXMARL = _registered("jaxmarl_games", "jaxmarl/")
PETTINGZOO = _registered("pettingzoo_games", "pettingzoo/")
GYMNAX = _registered("gymnax_games", "gymnax/")
GYMNASIUM = _registered("gymnasium_games", "")
FACTORY = Entry(make=_from_factory, options=Options, title=_TITLE)
