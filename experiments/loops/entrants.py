"""From the names that a user gives to the players and the game that they stand for."""

import dataclasses
from collections.abc import Sequence

from experiments.errors import UserError
from experiments.loops.beginning import GameChoice
from experiments.loops.matches import Contestant, has_bot
from experiments.runs import agent_files
from games.contract import Game
from games.registry import is_factory

_BUILT_IN: dict[str, Contestant] = {"random": None, "scripted": "scripted"}


def gather(names: Sequence[str], choice: GameChoice) -> tuple[str, Game, list[Contestant]]:
    """The game's name, the game and the players. Unset flags are the first stored agent's."""
    stored = {name: agent_files.load(name) for name in names if name not in _BUILT_IN}
    choice = _completed(choice, next(iter(stored.values()), None), names[0])
    game = choice.make_game()
    if "scripted" in names and not has_bot(game):
        raise UserError(f"{choice.game} has no scripted player. MiniStar and ice_hockey_2p do.")
    if hasattr(game, "solo") and "scripted" in names[:-1]:
        raise UserError("Ice Hockey's built-in player can only be the opponent; name it last.")
    for name, each in stored.items():
        agent_files.check_fits(each.agent, game.spec, name)
    return choice.game, game, [stored[n].agent if n in stored else _BUILT_IN[n] for n in names]


def _completed(choice: GameChoice, stored: agent_files.Stored | None, first: str) -> GameChoice:
    if not stored:
        if not choice.game:
            raise UserError(f"--agent={first} needs a --game.")
        return choice
    if not choice.game and is_factory(stored.game):
        raise UserError(
            f"This agent plays {stored.game!r}, which is code, and a stored agent cannot make "
            f"code run. If you trust it, add --game={stored.game}."
        )
    names = ("game", "observation", "team_size", "sight")
    return dataclasses.replace(
        choice, **{name: getattr(choice, name) or getattr(stored, name) for name in names}
    )
