"""Finds a game's entry by its name. A game's library is imported only when the game is made."""

import contextlib
import importlib
import weakref
from typing import Any

from games.adapters import entries as adapters
from games.atari.entry import ATARI
from games.catch.entry import CATCH
from games.contract import Game
from games.diamond.entry import DIAMOND, MINERL
from games.entry import Entry, Torso
from games.errors import GameError, suggest
from games.ice_hockey.entry import ICE_HOCKEY, ICE_HOCKEY_2P
from games.matrix import entry as matrix
from games.microrts.entry import MICRORTS
from games.minicraft.entry import MINICRAFT
from games.ministar.entry import MINISTAR
from games.n64.entry import N64
from games.options import declared
from games.othello.entry import OTHELLO
from games.outside import factories
from games.phantom_ttt.entry import PHANTOM_TTT
from games.roshambo.entry import ROSHAMBO
from games.slime_volley.entry import SLIME_VOLLEY

_OWN = (
    ICE_HOCKEY,  # before the other Atari games, which would claim it
    ICE_HOCKEY_2P,
    ATARI,
    CATCH,
    DIAMOND,
    MINERL,
    MINISTAR,
    MINICRAFT,
    MICRORTS,
    N64,
    PHANTOM_TTT,
    ROSHAMBO,
    SLIME_VOLLEY,
    OTHELLO,  # before the other games of pgx
    adapters.PGX,
)
ENTRIES = (*_OWN, adapters.OPEN_SPIEL, adapters.PETTINGZOO, adapters.GYMNAX, adapters.JAXMARL)
MATRICES, MatrixOptions = matrix.NAMES, matrix.Options

OPTIONS = declared(*(entry.options for entry in ENTRIES))
"""Those of all games. Games that share an option's name give it the same default."""

TORSOS = {name: module for entry in ENTRIES for name, module in entry.torsos.items()}
RECORDS = {name: each for entry in ENTRIES for name, each in entry.records.items()}
PLAYERS = {f"{next(iter(e.names))}/": e.players for e in ENTRIES if e.players}

_MADE: dict[int, dict[str, Any]] = {}


def make(name: str, **options: Any) -> Game:
    """Makes a game.

    Args:
        name: One of the names in docs/games.md, such as `catch`, `ministar_zerg`, `kuhn_poker`,
            `pong`, `CartPole-v1` or `open_spiel/leduc_poker(players=3)`. It may also be
            `module:factory(arguments)`, for an `Entry` or for a function that returns a game or
            an environment of Gymnasium, gymnax, JaxMARL, PettingZoo, pgx or OpenSpiel.
        options: The game's own, such as `observation="ram"` or `team_size=3`. A script lists them
            with `--game=NAME --help`.

    Raises:
        GameError: There is no such game, or it lacks these options.
    """
    if (entry := find(name)) is adapters.GYMNASIUM and name not in adapters.gymnasium_names():
        known = [*(n for each in ENTRIES for n in each.names), *adapters.gymnasium_names()]
        atari = "" if ATARI.names else " Atari's games need envpool, which is not installed."
        raise GameError(f"There is no game {name!r}.{suggest(name, known)}{atari}")
    own = declared(entry.options)
    for key in sorted({*options} - {*own}):
        if key not in OPTIONS:
            raise GameError(f"{name} has no option {key}.{suggest(key, own)}")
        if options[key] != OPTIONS[key].default and not OPTIONS[key].metadata["local"]:
            users = " and ".join({e.title: 0 for e in ENTRIES if key in declared(e.options)})
            raise GameError(f"Only {users} can take {key}; {name} cannot.")
    options = {key: options.get(key, field.default) for key, field in own.items()}
    game = entry(name, **options)
    with contextlib.suppress(TypeError):  # a user's game may allow no weak reference
        weakref.finalize(game, _MADE.pop, id(game), None)
        _MADE[id(game)] = {"game": name} | options
    return game


def find(name: str) -> Entry:
    """The entry that makes a game. It imports nothing of the user's, so any name is safe."""
    for entry in ENTRIES:
        if name in entry.names or (entry.claims and entry.claims(name)):
            return entry
    return adapters.FACTORY if ":" in name else adapters.GYMNASIUM


def load(name: str) -> Entry:
    """The same for a name that the user has given. It imports an entry of the user's own."""
    own = is_factory(name) and factories.named(name, GameError)
    return own if isinstance(own, Entry) else find(name)


def is_factory(name: str) -> bool:
    """Whether making this game would import and run the user's code."""
    return find(name) is adapters.FACTORY


def is_foreign(name: str) -> bool:
    """Whether a name is not one of Scrimmage's games: a factory, or another library's."""
    return find(name) not in _OWN


def for_two(name: str) -> str:
    """The version for two that an agent of this game can play, or else the same name."""
    return other(name) if (other := find(name).for_two) else name


def twin_of(spiel: Any) -> Game | None:
    """The game of ours that is the twin of a `pyspiel.Game`, if an entry knows one."""
    return next(filter(None, (entry.twin(spiel) for entry in ENTRIES if entry.twin)), None)


def torso(name: str) -> Torso:
    """One of the `TORSOS`."""
    return importlib.import_module(TORSOS[name]).TORSO


def players(name: str) -> Any:
    """The module of bots that a name such as `GAME/BOT` belongs to, or None."""
    module = PLAYERS.get("".join(name.partition("/")[:2]))
    return importlib.import_module(module) if module else None


def settings_of(game: Game) -> dict[str, Any]:
    """The `game` name and the options with which `make` made it, or nothing for another object."""
    return dict(_MADE.get(id(game), {}))


def name_of(game: Game) -> str:
    """What a message calls a game."""
    return settings_of(game).get("game", type(game).__name__)
