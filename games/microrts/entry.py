"""MicroRTS in the registry. `microrts/BOT` is the game for one, against that bot."""

import dataclasses

from games.contract import Game
from games.entry import Entry
from games.options import option

DEFAULT_MAP = "basesWorkers8x8"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    map: str = option(
        "", f"The engine's map, or several with commas between; empty means {DEFAULT_MAP}."
    )
    map_side: int = option(
        0,
        "The side of the largest map that a new agent can play; 0 means that of --map.",
        low=0,
        high=128,
    )
    fog: bool = option(False, "Whether a player sees only what its units see.")
    microrts_path: str = option(
        "", "The folder with the MicroRTS engine; if it is empty, one is fetched.", local=True
    )


def _make(name: str, options: Options) -> Game:
    from games.microrts import engine, game

    started, opponent = engine.start(options.microrts_path), name.partition("/")[2]
    return game.MicroRTS(
        started, options.map or DEFAULT_MAP, options.fog, opponent, options.map_side
    )


MICRORTS = Entry(
    make=_make,
    options=Options,
    title="MicroRTS",
    names=("microrts",),
    claims=lambda name: name.startswith("microrts/"),
    players="games.microrts.players",
    for_two=lambda _: "microrts",
)
