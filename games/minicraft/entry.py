"""minicraft in the registry."""

import dataclasses

from games.contract import Game
from games.entry import Entry
from games.minicraft import rules
from games.options import option

WINDOW = 10
_RACES: dict[str, tuple[str, ...]] = {"minicraft": ("terran",), "minicraft_mixed": (*rules.RACES,)}
_RACES |= {f"minicraft_{race}": (race,) for race in rules.RACES}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    reaction: int = option(0, "The number of steps before a command takes effect.", low=0, high=10)
    max_actions: int = option(
        0, f"The most commands in any {WINDOW} steps; 0 means no limit.", low=0, high=WINDOW
    )
    camera: int = option(
        0,
        "The number of cells around its camera in which a player sees enemies; 0 means all.",
        low=0,
        high=rules.SIDE - 1,
    )


def _make(name: str, options: Options) -> Game:
    from games.minicraft import game, interface

    return game.Minicraft(_RACES[name], interface.Limits(**vars(options)))


MINICRAFT = Entry(make=_make, options=Options, title="minicraft", names=_RACES)
