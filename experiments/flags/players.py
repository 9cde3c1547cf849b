"""From the names that a user gives to the players and the game that they stand for."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

from agents import Agent, Player
from experiments.errors import UserError
from experiments.evaluation.players import SCRIPTED, Contestant, has_bot, is_scripted
from experiments.flags.game import StoredGameFlags, check_named
from experiments.runs import agent_files
from games import factories, wrappers
from games.capabilities import HasBots, HasSolo
from games.contract import Game

_WITH_BOTS = "MiniStar, minicraft, ice_hockey_2p, n64_fighter_2p and obtain_diamond do."


def gather[C: StoredGameFlags](names: Sequence[str], config: C) -> tuple[C, Game, list[Contestant]]:
    """The flags, the game and the players. Unset settings are the first stored agent's."""
    stored = {name: load(name, config) for name in dict.fromkeys(names) if is_stored(name)}
    if first := next(iter(stored.values()), None):
        check_named(first.settings.game, config.game, "This agent")
        settings = first.settings._asdict().items()
        unset = {name: value for name, value in settings if getattr(config, name) in ("", None)}
        config = dataclasses.replace(config, **unset)
    if not config.game:
        raise UserError(f"--agent={names[0]} needs a --game.")
    game = config.make_game()
    for name in filter(is_scripted, names):
        if not has_bot(game):
            raise UserError(f"{config.game} has no scripted player. {_WITH_BOTS}")
        if isinstance(game, HasBots):
            game.bot(name.partition(":")[2])
        elif name != SCRIPTED:
            raise UserError(f"There is no {name}: {config.game} has one bot, named scripted.")
    if isinstance(game, HasSolo) and SCRIPTED in names[:-1]:
        raise UserError("A cartridge's built-in player can only be the opponent; name it last.")
    players = [stored[name].agent if name in stored else _unstored(name) for name in names]
    agents = {n: agent for n, agent in zip(names, players, strict=True) if isinstance(agent, Agent)}
    if agents and (game.spec.players > 1 or names[0] in agents):
        game = wrappers.for_agent(game, next(iter(agents.values())).spec)
    for name, agent in agents.items():
        agent_files.check_fits(agent, game.spec, name)
    return config, game, players


def is_stored(name: str) -> bool:
    """Whether a name is not that of random play, of a bot or of a factory."""
    is_own = factories.is_factory(name) and not Path(name).is_dir()
    return name != "random" and not is_scripted(name) and not is_own


def load(name: str, config: StoredGameFlags) -> agent_files.Stored:
    try:
        return agent_files.load(name, config.torso)
    except agent_files.NoAgent as error:
        raise UserError(
            f"{error} A player may also be random, scripted or module:factory."
        ) from None


def _unstored(name: str) -> Contestant:
    if name == "random" or is_scripted(name):
        return None if name == "random" else name
    what = "an agents.Player, or a function (observation, legal, key)"
    return factories.make(name, (Player, Callable), what, UserError)
