"""Finds a game by its name. A game's library is imported only when it is asked for."""

import contextlib
import dataclasses
import difflib
import re
import weakref
from typing import Any

from games.adapters import pgx_games
from games.catch import Catch
from games.contract import Game, GameError
from games.ministar.units import RACES
from games.outside import factories
from games.roshambo.game import RoShamBo

_DRAFT = "ministar_draft"
_MINISTAR = {"ministar": "terran", _DRAFT: "terran"} | {f"ministar_{race}": race for race in RACES}
_MINICRAFT = {"minicraft": ("terran",), "minicraft_mixed": tuple(RACES)}
_MINICRAFT |= {f"minicraft_{race}": (race,) for race in RACES}
_TWO_PLAYER_HOCKEY, _OPEN_SPIEL = "ice_hockey_2p", "open_spiel/"
DIAMOND, MINERL, MICRORTS = "obtain_diamond", "minerl", "microrts"
_N64 = ("smash64", *(f"n64_fighter{variant}" for variant in ("", "_2p", "_fixed", "_flat")))
_SLIME_VOLLEY, _SLIME_ORIGINAL = "slime_volley", "slimevolleygym"
_OWN = ("catch", *_MINISTAR, *_MINICRAFT, *pgx_games.NAMES, _TWO_PLAYER_HOCKEY, DIAMOND, *_N64)
_OWN += (_SLIME_VOLLEY, _SLIME_ORIGINAL, "roshambo", MICRORTS)

_MADE: dict[int, dict[str, Any]] = {}


def make(
    name: str,
    *,
    observation: str = "",
    sticky_actions: float = 0.0,
    team_size: int = 0,
    sight: float = 0.0,
    reaction: int = 0,
    max_actions: int = 0,
    camera: int = 0,
    map: str = "",
    fog: bool = False,
    microrts_path: str = "",
    time_limit: int = 0,
) -> Game:
    """Makes a game.

    Args:
        name: `catch`; `ministar_terran` (or `ministar`), `ministar_zerg` or `ministar_protoss`;
            `minicraft`, with the same endings, or `minicraft_mixed` for all three races;
            `ministar_draft`, in which each side picks its units;
            `microrts`, or for one player against one of its bots, such as `microrts/Coac`;
            `slime_volley`, or `slimevolleygym` for its original against the baseline; `roshambo`;
            one of pgx's games for two, as `kuhn_poker`; an Atari game, as `ice_hockey` or
            `IceHockey-v5`; `ice_hockey_2p`; `obtain_diamond`; `n64_fighter`, or the .toml file of
            a Nintendo 64 game; a Gymnasium id; a PettingZoo environment, as
            `pettingzoo/classic/rps_v2`; an OpenSpiel game, as `open_spiel/leduc_poker(players=3)`;
            or `module:factory(arguments)`, a function that returns a game, or an environment of
            Gymnasium, PettingZoo, pgx or OpenSpiel.
        observation: For Atari, `pixels` (the default) or `ram`. Ice Hockey also has `detector`
            and `features` (its default). `obtain_diamond` has `symbolic` (the default) and
            `pixels`, and the Nintendo 64 `features` (the default) and `pixels`.
        sticky_actions: For Atari, the chance that a frame repeats the previous action.
        team_size: For MiniStar, the units on each side; 0 is 5.
        sight: For MiniStar, how far a unit sees; 0 is the whole map.
        reaction: For minicraft, the steps before a command takes effect.
        max_actions: For minicraft, the most commands in any 10 steps; 0 is no cap.
        camera: For minicraft, the cells that are shown around the camera; 0 is no camera.
        map: For MicroRTS, one of the engine's maps; by default `basesWorkers8x8`.
        fog: For MicroRTS, whether a player sees only what its units see.
        microrts_path: A folder with the engine, in place of the one that is fetched.
        time_limit: For Atari, the steps after which an episode is cut short; 0 plays whole games.

    Raises:
        GameError: There is no such game, or it lacks these options.
    """
    settings: dict[str, Any] = {"observation": observation, "sticky_actions": sticky_actions}
    settings |= {"team_size": team_size, "sight": sight}
    settings |= {"reaction": reaction, "max_actions": max_actions, "camera": camera}
    settings |= {"map": map, "fog": fog}
    game = _make(name, microrts_path, **settings)
    if time_limit:
        game = _cut_short(game, name, time_limit)
    with contextlib.suppress(TypeError):  # a user's game may allow no weak reference
        weakref.finalize(game, _MADE.pop, id(game), None)
        _MADE[id(game)] = {"game": name} | settings
    return game


def settings_of(game: Game) -> dict[str, Any]:
    """The `game` name and the options that `make` was given, or nothing for another object."""
    return dict(_MADE.get(id(game), {}))


def name_of(game: Game) -> str:
    """What a message calls a game."""
    return settings_of(game).get("game", type(game).__name__)


def _make(
    name: str,
    microrts_path: str,
    observation: str,
    sticky_actions: float,
    team_size: int,
    sight: float,
    reaction: int,
    max_actions: int,
    camera: int,
    map: str,
    fog: bool,
) -> Game:
    if (team_size or sight) and name not in _MINISTAR:
        raise GameError(f"Only MiniStar takes team_size and sight; {name} does not.")
    if (reaction or max_actions or camera) and name not in _MINICRAFT:
        raise GameError(f"Only minicraft takes reaction, max_actions and camera; {name} does not.")
    if (map or fog) and not _is_microrts(name):
        raise GameError(f"Only MicroRTS takes map and fog; {name} does not.")
    game: Game
    if is_factory(name):
        game = _from_factory(name)
    elif _is_microrts(name):
        game = _microrts(microrts_path, map, fog, name.partition("/")[2])
    elif name == "catch":
        game = Catch()
    elif name in _MINISTAR:
        game = _ministar(name, team_size or 5, sight)
    elif name in _MINICRAFT:
        game = _minicraft(name, reaction, max_actions, camera)
    elif name == "roshambo":
        game = RoShamBo()
    elif name == _SLIME_VOLLEY:
        from games.slime_volley.game import SlimeVolley

        game = SlimeVolley()
    elif name == _SLIME_ORIGINAL:
        from games.slime_volley import original

        game = original.make()
    elif name in pgx_games.NAMES:
        game = pgx_games.make(name)
    elif name.startswith(_OPEN_SPIEL):
        from games.adapters import open_spiel_games

        game = open_spiel_games.registered(name)
    elif name.startswith("pettingzoo/"):
        from games.adapters import pettingzoo_games

        game = pettingzoo_games.registered(name)
    elif name == DIAMOND:
        game, observation = _diamond(observation or "symbolic"), ""
    elif name in _N64 or _is_file(name):
        from games.n64.game import N64

        game, observation = N64(name, observation), ""
    elif name == MINERL:
        raise GameError(
            "Scrimmage has no Minecraft. Give --game a module:factory that returns "
            "`games.minerl.adapt(make_env)` for your own installation."
        )
    elif name == _TWO_PLAYER_HOCKEY or _plain(name) in _atari_names():
        return _atari(name, observation, sticky_actions)
    else:
        game = _gymnasium(name)
    if sticky_actions:
        raise GameError(f"Only Atari games take sticky_actions; {name} does not.")
    if observation:
        raise GameError(f"Only Atari, N64 and {DIAMOND} take observation; {name} does not.")
    return game


def is_factory(name: str) -> bool:
    """Whether making this game would import and run the user's code."""
    return ":" in name and not _is_file(name) and not name.startswith(_OPEN_SPIEL)


def is_foreign(name: str) -> bool:
    """Whether a name is not one of Scrimmage's games: a factory, or another library's."""
    if name in (*_OWN, MINERL) or _is_file(name) or _is_microrts(name):
        return False
    return (
        is_factory(name)
        or name.startswith(("pettingzoo/", _OPEN_SPIEL))
        or _plain(name) not in _atari_names()
    )


def for_two(name: str) -> str:
    """The version for two that an agent of this game can play, or else the same name."""
    if name in ("n64_fighter", "n64_fighter_fixed"):
        return "n64_fighter_2p"
    if name == _SLIME_ORIGINAL:
        return _SLIME_VOLLEY
    if _is_microrts(name):
        return MICRORTS
    return _TWO_PLAYER_HOCKEY if _plain(name) == "icehockey" else name


def _is_microrts(name: str) -> bool:
    return name.partition("/")[0] == MICRORTS


def _is_file(name: str) -> bool:
    return name.lower().endswith(".toml")


def _plain(name: str) -> str:
    return re.sub(r"^ale/|-v5$|[-_ ]", "", name.lower())


def _microrts(path: str, map: str, fog: bool, bots: str) -> Game:
    from games.microrts import engine, game

    return game.MicroRTS(engine.start(path), map or game.DEFAULT_MAP, fog, bots)


def _ministar(name: str, team_size: int, sight: float) -> Game:
    from games.ministar import draft, game

    return (draft.Draft if name == _DRAFT else game.MiniStar)(_MINISTAR[name], team_size, sight)


def _minicraft(name: str, *limits: int) -> Game:
    from games.minicraft import game, interface

    return game.Minicraft(_MINICRAFT[name], interface.Limits(*limits))


def _atari_names() -> dict[str, str]:
    from games import atari

    return {_plain(name): name for name in atari.names()}


def _atari(name: str, observation: str, sticky_actions: float) -> Game:
    from games import atari
    from games.ice_hockey import bot, detector, features, two_players

    if not 0 <= sticky_actions <= 1:
        raise GameError(f"sticky_actions is a chance from 0 to 1, not {sticky_actions}.")
    if name == _TWO_PLAYER_HOCKEY:
        if observation not in ("", "features"):
            raise GameError(f"{name} has no observation {observation!r}. It has features.")
        return two_players.TwoPlayerIceHockey(sticky_actions)
    name = _atari_names()[_plain(name)]
    observers: dict[str, Any] = {"pixels": atari.Pixels, "ram": atari.Ram}
    potential = None
    if name == "IceHockey":
        observers = {"features": features.Features, "detector": detector.Detector} | observers
        potential = features.potential
    observation = observation or next(iter(observers))
    if observation not in observers:
        raise GameError(
            f"{name} has no observation {observation!r}.{_hint(observation, list(observers))} "
            f"It has {', '.join(observers)}."
        )
    kind = bot.DetectedIceHockey if observation == "detector" else atari.Atari
    return kind(name, observers[observation], sticky_actions, potential=potential)


def _cut_short(game: Game, name: str, time_limit: int) -> Game:
    from games import atari

    if not isinstance(game, atari.Atari):
        raise GameError(f"Only Atari games for one take time_limit; {name} does not.")
    if not 0 < time_limit <= game.max_steps:
        raise GameError(f"time_limit is from 0 to {game.max_steps:,} steps, not {time_limit:,}.")
    return dataclasses.replace(game, max_steps=time_limit)


def _diamond(observation: str) -> Game:
    from games.diamond import game, symbols

    if observation not in symbols.OBSERVATIONS:
        raise GameError(f"{DIAMOND} has no observation {observation!r}. It has symbolic, pixels.")
    return game.ObtainDiamond(symbols.OBSERVATIONS[observation])


def _gymnasium(name: str) -> Game:
    from games import atari
    from games.adapters import gymnasium_games

    if name in gymnasium_games.names():
        return gymnasium_games.registered(name)
    roms = [atari.rom_name(game) for game in _atari_names().values()]
    atari_ids = [f"{game}-v5" for game in _atari_names().values()]
    known = [*_OWN, *roms, *atari_ids, *gymnasium_games.names()]
    raise GameError(f"There is no game {name!r}.{_hint(name, known)}")


def _from_factory(name: str) -> Game:
    from games.adapters import recognition

    return recognition.game_from(factories.load(name, GameError), name)


def _hint(name: str, known: list[str]) -> str:
    by_lower = {other.lower(): other for other in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0.5)
    return f" Did you mean {by_lower[nearest[0]]}?" if nearest else ""
