"""From the names that a user gives to the players and the game that they stand for."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from agents import Agent, Player
from experiments.errors import UserError
from experiments.evaluation.outside_bots import OutsideBot, is_bot
from experiments.evaluation.players import (
    SCRIPTED,
    Contestant,
    has_bot,
    is_outside,
    is_scripted,
    resolved,
)
from experiments.evaluation.searching import Searching
from experiments.flags.game import StoredGameFlags, check_named, trusted_torsos
from experiments.runs import agent_files
from games import registry
from games.capabilities import HasBots, HasSolo
from games.contract import Game
from games.outside import factories


def gather[C: StoredGameFlags](names: Sequence[str], config: C) -> tuple[C, Game, list[Contestant]]:
    """The flags, the game and the players. Unset settings are the first stored agent's."""
    torsos = trusted_torsos(config.torso, config.game)
    stored = {name: load(name, torsos) for name in dict.fromkeys(names) if is_stored(name)}
    if first := next(iter(stored.values()), None):
        check_named(first.settings.game, config.game, "This agent")
        settings = first.settings._asdict().items()
        unset = {name: value for name, value in settings if getattr(config, name) in ("", None)}
        config = dataclasses.replace(config, **unset)
    if not config.game:
        raise UserError(f"--agent={names[0]} needs a --game.")
    game = config.make_game()
    if isinstance(game, HasSolo) and SCRIPTED in names[:-1]:
        raise UserError("A cartridge's built-in player can only be the opponent; name it last.")
    players = [stored[name].agent if name in stored else _unstored(name, game) for name in names]
    agents = {n: agent for n, agent in zip(names, players, strict=True) if isinstance(agent, Agent)}
    if agents and (game.spec.players > 1 or names[0] in agents):
        game = agent_files.game_for(game, next(iter(agents.values())).spec)
    for name, agent in agents.items():
        agent_files.check_fits(agent, game.spec, name)
    return config, game, players


def is_stored(name: str) -> bool:
    """Whether a name is not that of random play, of a bot or of a factory."""
    is_own = factories.is_factory(name) and not Path(name).is_dir()
    return name != "random" and not is_scripted(name) and not is_outside(name) and not is_own


def load(name: str, torsos: Sequence[str]) -> agent_files.Stored:
    try:
        return agent_files.load(name, torsos)
    except agent_files.NoAgent as error:
        raise UserError(
            f"{error} A player may also be random, scripted, open_spiel/mcts:1000, gtp:COMMAND, "
            f"uci:COMMAND, {'BOT, '.join(registry.PLAYERS)}BOT or module:factory."
        ) from None


def one(name: str, game: Game, torsos: Sequence[str] = ()) -> Contestant:
    """The player of a name, for a game that is already made."""
    if not is_stored(name):
        return _unstored(name, game)
    agent_files.check_fits(agent := load(name, torsos).agent, game.spec, name)
    return agent


def expanded(names: Sequence[str]) -> list[str]:
    """With the name of a group, such as `roshambo/all`, replaced by those of its members."""
    modules = filter(None, {*map(registry.players, names)})
    groups = {name: bots for module in modules for name, bots in module.groups().items()}
    return [*dict.fromkeys(member for name in names for member in groups.get(name, [name]))]


def several(names: Sequence[str], game: Game, torso: str = "") -> dict[str, Contestant]:
    """The players of some names, for a run with this --torso."""
    torsos = trusted_torsos([torso], registry.settings_of(game).get("game", ""))
    return {name: one(name, game, torsos) for name in expanded(names)}


def searching(game: Game, player: Contestant, simulations: int) -> Contestant:
    """The player with search before each move, unless `simulations` is 0."""
    if not simulations:
        return player
    if not isinstance(player, Agent):
        raise UserError("Simulations need a stored agent, whose value guides the search.")
    return Searching(game, player, simulations)


def _unstored(name: str, game: Game) -> Contestant:
    if is_scripted(name):
        _check_bot(name, game)
        return name
    if name == "random" or is_outside(name):
        return None if name == "random" else resolved(name, game)
    factory = factories.load(name, UserError)
    if wanted := factories.lacks(name, UserError, ("game", "player", "seed")):
        return OutsideBot.of(name, functools.partial(_bot, factory, wanted))
    if is_bot(made := factory()):
        return OutsideBot.of(name, functools.partial(_bot, factory, ()))
    if isinstance(made, type) or not (isinstance(made, Player) or callable(made)):
        raise UserError(
            f"{name} must return an agents.Player, a function (observation, legal, key) or a "
            f"pyspiel.Bot, and it returned {made!r:.80}."
        )
    return made


def _bot(factory: Callable, wanted: Sequence[str], game: object, player: int, seed: int) -> object:
    offered = {"game": game, "player": player, "seed": seed}
    if not is_bot(made := factory(**{name: offered[name] for name in wanted})):
        raise UserError(f"A factory that asks for {wanted[0]} must return a pyspiel.Bot.")
    return made


def _check_bot(name: str, game: Game) -> None:
    if not has_bot(game):
        raise UserError(f"{registry.name_of(game)} has no scripted player; see docs/games.md.")
    if isinstance(game, HasBots):
        game.bot(name.partition(":")[2])
    elif name != SCRIPTED:
        raise UserError(f"There is no {name}: this game has one bot, named scripted.")
