"""The 43 bots of the RoShamBo competitions, which OpenSpiel holds."""

import ctypes
import dataclasses
from typing import Any

import numpy as np

from games import TimeStep, registry
from games.adapters.open_spiel_reading import pyspiel
from games.contract import Action, Game
from games.errors import GameError, suggest
from games.roshambo.game import RoShamBo
from games.situation import Choose, Insider, Situation, waiting

PREFIX = "roshambo/"
_HELD_OUT = (
    *("addshiftbot3", "biopic", "driftbot", "granite", "halbot"),
    *("markov5", "phasenbott", "r226bot", "shofar", "switchalot"),
)


def groups() -> dict[str, list[str]]:
    """The names that stand for several bots."""
    bots = sorted(pyspiel().roshambo_bot_names())
    found = {
        "all": bots,
        "held_out": _HELD_OUT,
        "training": [b for b in bots if b not in _HELD_OUT],
    }
    return {PREFIX + group: [PREFIX + bot for bot in each] for group, each in found.items()}


def player(name: str, game: Game) -> "RoShamBoBot":
    """The bot of a name such as `roshambo/greenberg`."""
    if not isinstance(game, RoShamBo):
        raise GameError(f"{name} plays --game=roshambo, and not {registry.name_of(game)}.")
    if name in groups():
        raise GameError(f"{name} is a group of bots. It suits --opponents and --fixed_players.")
    if name not in (known := groups()[f"{PREFIX}all"]):
        raise GameError(f"There is no bot {name}.{suggest(name, known)}")
    return RoShamBoBot(name.removeprefix(PREFIX), game)


@dataclasses.dataclass(frozen=True)
class RoShamBoBot(Insider):
    """A new bot plays each match, and follows it in a state of OpenSpiel's own game."""

    name: str
    game: RoShamBo

    def sit(self, situation: Situation, seats: np.ndarray, seed: int) -> Choose:
        ctypes.CDLL(None).srandom(seed)  # all the bots draw from the C library's one generator
        make, spiel, players = pyspiel().make_roshambo_bot, self.game.twin.spiel, seats.tolist()
        games, matches = np.arange(len(seats)), dict[int, tuple[Any, Any]]()

        def choose(step: TimeStep) -> Action:
            last = step.observation["throws"][:, 0].argmax(axis=-1).tolist()
            action, going_on, throws = waiting(step), step.valid.tolist(), [0] * len(seats)
            for index in np.flatnonzero(situation.open).tolist():
                if going_on[index]:
                    matches[index][1].apply_actions(last[index])
                else:
                    bot = make(players[index], self.name, self.game.throws)
                    matches[index] = bot, spiel.new_initial_state()
                bot, state = matches[index]
                throws[index] = bot.step(state)
            action["action"][games, seats] = throws
            return action

        return choose
