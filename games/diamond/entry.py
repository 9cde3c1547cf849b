"""`obtain_diamond` in the registry, and MineRL's task, for which it stands in."""

import dataclasses

from games.contract import Game, GameError
from games.entry import Entry, NoOptions
from games.options import option


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    observation: str = option(
        "", "What the player sees; empty means the first choice.", choices=("symbolic", "pixels")
    )


def _make(name: str, options: Options) -> Game:
    from games.diamond import game, symbols

    return game.ObtainDiamond(symbols.OBSERVATIONS[options.observation or "symbolic"])


def _minecraft(name: str, _: NoOptions) -> Game:
    raise GameError(
        "Scrimmage has no Minecraft. Give --game a module:factory that returns "
        "`games.minerl.adapt(make_env)` for your own installation."
    )


DIAMOND = Entry(
    make=_make,
    options=Options,
    title="obtain_diamond",
    names=("obtain_diamond",),
    torsos={"compass": "games.diamond.compass"},
)
MINERL = Entry(make=_minecraft, names=("minerl",))
