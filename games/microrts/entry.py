"""MicroRTS in the registry. `microrts/BOT` is the game for one, against that bot."""

import dataclasses

from games.contract import Game
from games.entry import Entry
from games.options import option

DEFAULT_MAP = "basesWorkers8x8"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    map: str = option("", f"The name of one of the engine's maps; empty means {DEFAULT_MAP}.")
    fog: bool = option(False, "Whether a player sees only what its units see.")
    microrts_path: str = option(
        "", "The folder with the MicroRTS engine; if it is empty, one is fetched.", local=True
    )


def _make(name: str, options: Options) -> Game:
    from games.microrts import engine, game

    started, opponent = engine.start(options.microrts_path), name.partition("/")[2]
    return game.MicroRTS(started, options.map or DEFAULT_MAP, options.fog, opponent)


MICRORTS = Entry(
    make=_make,
    options=Options,
    title="MicroRTS",
    names=("microrts",),
    claims=lambda name: name.startswith("microrts/"),
    players="games.microrts.players",
    for_two=lambda _: "microrts",
)
