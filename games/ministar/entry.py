"""MiniStar in the registry."""

import dataclasses

from games.contract import Game
from games.entry import Entry
from games.ministar.units import RACES
from games.options import option

_DRAFT = "ministar_draft"
_RACES = {"ministar": "terran", _DRAFT: "terran"} | {f"ministar_{race}": race for race in RACES}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    team_size: int = option(0, "The number of units on each side; 0 means 5.", low=0)
    sight: float = option(0.0, "The distance that a unit sees; 0 means the whole map.", low=0)


def _make(name: str, options: Options) -> Game:
    from games.ministar import draft, game

    kind = draft.Draft if name == _DRAFT else game.MiniStar
    return kind(_RACES[name], options.team_size or kind.team_size, options.sight)


MINISTAR = Entry(
    make=_make,
    options=Options,
    league_defaults={"step_cost": 0.02},  # or a side that is behind would run for a draw
    title="MiniStar",
    names=_RACES,
)
