"""Atari's games in the registry."""

import dataclasses
import re

from games.atari.game import Atari
from games.atari.observers import Pixels, Ram
from games.atari.protocol import MAX_STEPS, names
from games.entry import Entry
from games.options import option


@dataclasses.dataclass(frozen=True, kw_only=True)
class Console:
    sticky_actions: float = option(
        0.0, "The chance that a frame repeats the last action.", low=0, high=1, stored=False
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options(Console):
    observation: str = option(
        "", "What the player sees; empty means the first choice.", choices=("pixels", "ram")
    )
    time_limit: int = option(
        0,
        "The number of steps after which an episode is cut short; 0 plays whole games.",
        low=0,
        high=MAX_STEPS,
        stored=False,
    )


def game_named(name: str) -> str | None:
    """One of `names()` for any spelling, such as `Pong` for `pong` or `ALE/Pong-v5`."""
    plain = re.sub(r"^ale/|-v5$|[-_ ]", "", name.lower())
    return next((game for game in names() if game.lower() == plain), None)


def _make(name: str, options: Options) -> Atari:
    observer = Ram if options.observation == "ram" else Pixels
    limit = options.time_limit or MAX_STEPS
    return Atari(game_named(name) or name, observer, options.sticky_actions, limit)


ATARI = Entry(
    make=_make,
    options=Options,
    title="Atari games for one",
    names=(*names().values(), *(f"{game}-v5" for game in names())),
    claims=lambda name: bool(game_named(name)),
)
