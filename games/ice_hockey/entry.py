"""Ice Hockey in the registry."""

import dataclasses
from typing import Any

from games import atari
from games.atari import entry
from games.contract import Game
from games.entry import Entry
from games.options import option


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options(entry.Options):
    observation: str = option(
        "",
        "What the player sees; empty means the first choice.",
        choices=("features", "detector", "pixels", "ram"),
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class OptionsForTwo(entry.Console):
    observation: str = option("", "What each player sees.", choices=("features",))


def _for_one(name: str, options: Options) -> Game:
    from games.ice_hockey import bot, detector, features

    observers: dict[str, Any] = {"features": features.Features, "detector": detector.Detector}
    observers |= {"pixels": atari.Pixels, "ram": atari.Ram}
    kind = bot.DetectedIceHockey if options.observation == "detector" else atari.Atari
    observer = observers[options.observation or "features"]
    limit = options.time_limit or atari.MAX_STEPS
    return kind("IceHockey", observer, options.sticky_actions, limit, features.potential)


def _for_two(name: str, options: OptionsForTwo) -> Game:
    from games.ice_hockey.two_players import TwoPlayerIceHockey

    return TwoPlayerIceHockey(options.sticky_actions)


ICE_HOCKEY = Entry(
    make=_for_one,
    options=Options,
    title="ice_hockey",
    claims=lambda name: entry.game_named(name) == "IceHockey",
    torsos={"rink": "games.ice_hockey.rink", "glimpses": "games.ice_hockey.glimpse"},
    for_two=lambda _: "ice_hockey_2p",
)
ICE_HOCKEY_2P = Entry(
    make=_for_two, options=OptionsForTwo, title="ice_hockey_2p", names=("ice_hockey_2p",)
)
