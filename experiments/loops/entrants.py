"""From the names that a user gives to the players and the game that they stand for."""

import dataclasses
from collections.abc import Sequence

from experiments.errors import UserError
from experiments.evaluation.matches import Contestant, has_bot
from experiments.evaluation.personas import SCRIPTED, is_scripted
from experiments.loops.beginning import GAME_FLAGS, GameChoice
from experiments.runs import agent_files
from games import wrappers
from games.contract import Game
from games.registry import is_factory

_WITH_BOTS = "MiniStar, minicraft, ice_hockey_2p, n64_fighter_2p and obtain_diamond do."


def gather(names: Sequence[str], choice: GameChoice) -> tuple[GameChoice, Game, list[Contestant]]:
    """The game's flags, the game and the players. Unset flags are the first stored agent's."""
    stored = {name: agent_files.load(name) for name in names if not is_built_in(name)}
    choice = _completed(choice, next(iter(stored.values()), None), names[0])
    game = choice.make_game()
    for name in filter(is_scripted, names):
        if not has_bot(game):
            raise UserError(f"{choice.game} has no scripted player. {_WITH_BOTS}")
        if hasattr(game, "bot"):
            game.bot(name.partition(":")[2])
        elif name != SCRIPTED:
            raise UserError(f"There is no {name}: {choice.game} has one bot, named scripted.")
    if hasattr(game, "solo") and "scripted" in names[:-1]:
        raise UserError("A cartridge's built-in player can only be the opponent; name it last.")
    if names[0] in stored and game.spec.players == 1:
        game = wrappers.wrap(game, *wrappers.added(stored[names[0]].agent.spec, game.spec))
    for name, each in stored.items():
        agent_files.check_fits(each.agent, game.spec, name)
    players: dict[str, Contestant] = {name: each.agent for name, each in stored.items()}
    return choice, game, [(players | {"random": None}).get(name, name) for name in names]


def is_built_in(name: str) -> bool:
    """Whether a name is that of the random player or of a scripted one."""
    return name == "random" or is_scripted(name)


def check_named(stored: str, given: str, what: str) -> None:
    """Refuses a game that is code, unless the user has named one."""
    if not given and is_factory(stored):
        raise UserError(
            f"{what} plays {stored!r}, which is code, and a stored file cannot make code run. If "
            f"you trust it, add --game={stored}."
        )


def _completed(choice: GameChoice, stored: agent_files.Stored | None, first: str) -> GameChoice:
    if not stored:
        if not choice.game:
            raise UserError(f"--agent={first} needs a --game.")
        return choice
    check_named(stored.game, choice.game, "This agent")
    return dataclasses.replace(
        choice, **{name: getattr(choice, name) or getattr(stored, name) for name in GAME_FLAGS}
    )
