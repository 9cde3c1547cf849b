"""The bots that come with MicroRTS, among them the winners of its competitions."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from games import GameError, TimeStep, registry
from games.contract import Action, Game
from games.microrts.bots import BOTS, Bot
from games.microrts.game import MicroRTS
from games.situation import Choose, Insider, Situation, waiting

PREFIX = "microrts/"
_ALL = [PREFIX + bot for bot in BOTS]


def groups() -> dict[str, list[str]]:
    """The names that stand for several bots. All but the `scripted` ones search, and are slow."""
    found = {"all": _ALL, "scripted": _ALL[:6], "training": _ALL[:8], "held_out": _ALL[8:]}
    return {PREFIX + group: bots for group, bots in found.items()}


def player(name: str, game: Game) -> "MicroRTSBot":
    """The bot of a name such as `microrts/Coac`. A group, or `microrts/Coac+Mayari`, is a mix."""
    if not isinstance(game, MicroRTS):
        raise GameError(f"{name} plays --game=microrts, and not {registry.name_of(game)}.")
    parts = (PREFIX + part for part in name.removeprefix(PREFIX).split("+"))
    names = tuple(bot for part in parts for bot in groups().get(part, [part]))
    for bot in names:
        game.engine.new_bot(bot.removeprefix(PREFIX))
    return MicroRTSBot(names)


@dataclasses.dataclass(frozen=True)
class MicroRTSBot(Insider):
    """A new bot plays each episode, drawn from `names`.

    It sits inside the engine, which asks it on every tick, as in the competitions.

    Attributes:
        ratings: If they are given, it demonstrates: it is asked only when an agent would be, and
            its orders go through the game's actions.
    """

    names: tuple[str, ...]
    ratings: Mapping[str, float] | None = None

    def demonstrator(self, ratings: Mapping[str, float]) -> "MicroRTSBot":
        if ratings and (missing := sorted({*self.names} - {*ratings})):
            raise GameError(f"{missing[0]} did not play in the tournament of --ratings.")
        return dataclasses.replace(self, ratings=ratings)

    def sit(self, situation: Situation, seats: np.ndarray, seed: int) -> Choose:
        if not isinstance(game := situation.game, MicroRTS) or game.opponent:
            raise GameError(
                f"{self.names[0]} needs --game=microrts itself, for two and without wrappers."
            )
        return _Seated(self, game, situation, seats, seed)


class _Seated:
    def __init__(
        self, who: MicroRTSBot, game: MicroRTS, situation: Situation, seats: np.ndarray, seed: int
    ) -> None:
        self._who, self._game, self._situation = who, game, situation
        self._seats, self._rng = seats.tolist(), np.random.default_rng(seed)
        self._choices = {
            path: [{order: choice for choice, order in enumerate(own)} for own in both]
            for path, both in game.orders.items()
        }
        self._bots, self.ratings = dict[int, Bot](), np.full((len(seats), 2), np.nan)

    def __call__(self, step: TimeStep) -> Action:
        action, ratings = waiting(step), self._who.ratings
        for index in np.flatnonzero(self._situation.open).tolist():
            match, seat = self._situation.position(index), self._seats[index]
            if not step.valid[index]:
                name = self._who.names[self._rng.integers(len(self._who.names))]
                bot = Bot(name, self._game.engine.new_bot(name.removeprefix(PREFIX)))
                if ratings is None:
                    match.bots[seat] = bot
                else:
                    self._bots[index], self.ratings[index] = bot, ratings.get(name, np.nan)
            advice = match.advice(self._bots[index], seat) if ratings is not None else ()
            for head, order in zip(sorted(action), advice, strict=False):
                choice = self._choices[match.path][seat].get(order, 0)
                action[head][index, seat] = choice * step.legal[head][index, seat, choice]
        return action
