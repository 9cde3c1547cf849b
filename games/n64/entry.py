"""The Nintendo 64 in the registry. A game is a .toml file, or the name of a shipped one."""

import dataclasses

from games.contract import Game
from games.entry import Entry
from games.options import option

_FOR_TWO = dict.fromkeys(("n64_fighter", "n64_fighter_fixed"), "n64_fighter_2p")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    observation: str = option(
        "", "What a player sees; empty means the first choice.", choices=("features", "pixels")
    )


def _make(name: str, options: Options) -> Game:
    from games.n64 import game

    return game.N64(name, options.observation)


def _contents(name: str) -> object:
    from games.n64 import files

    return files.contents(name) if name.lower().endswith(".toml") else None


N64 = Entry(
    make=_make,
    options=Options,
    title="Nintendo 64 games",
    names=("smash64", *_FOR_TWO, "n64_fighter_2p", "n64_fighter_flat"),
    claims=lambda name: name.lower().endswith(".toml"),
    for_two=lambda name: _FOR_TWO.get(name, name),
    contents=_contents,
)
