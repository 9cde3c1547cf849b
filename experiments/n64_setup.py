"""Plays a Nintendo 64 ROM in a browser and prints its fields. F5 saves the starting state.

python experiments/n64_setup.py --game=my_smash.toml
python experiments/n64_setup.py --game=n64_fighter --nowindow --seconds=5
"""

import contextlib
import dataclasses
import gzip
import itertools
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from experiments.browser.server import Server
from experiments.browser.visit import Press
from experiments.errors import UserError
from experiments.flags import script
from experiments.flags.options import Options, option
from experiments.runs.files import write
from games import GameError
from games.n64 import core, files
from games.n64.description import Description
from games.people.pads import Pad

_A_DAY = 86_400
_KEYS = "Tab takes the other pad, and F5 saves the state."


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Options):
    """The flags of this script; `--help` explains each."""

    game: str = option(
        "n64_fighter", "The game, as a .toml file or a shipped one's name.", common=True
    )
    from_boot: bool = option(
        False, "Whether play starts at power-on, and not from the saved state."
    )
    window: bool = option(True, "Whether a page shows the game. Without one, --seconds is needed.")
    seconds: int = option(
        0, "The number of the game's seconds to run for; 0 means no end.", low=0, high=_A_DAY
    )


def run(config: Config) -> script.Summary:
    """Returns each field's last value for each side, or None where it could not be read."""
    if not config.window and not config.seconds:
        raise UserError("--nowindow needs --seconds.")
    game = files.describe(config.game)
    rom, state, port = files.read_rom(game), Path(game.state), 0
    with contextlib.ExitStack() as stack:
        visit = None
        if config.window:
            server = stack.enter_context(Server(visitors=1))
            if not (visit := next(server.visits(), None)):
                raise KeyboardInterrupt
        console = stack.enter_context(core.Console(rom, game.ports[: game.players]))
        if state.is_file() and not config.from_boot:
            console.load(files.read_state(state))
        pad, last = Pad(), (config.seconds or _A_DAY) * core.FRAMES_PER_SECOND
        for frame in range(1, last + 1):
            console.run(core.inputs(game.ports[port], pad))
            if visit:
                shown: dict = {"title": config.game, "mode": "keys", "facts": _KEYS}
                visit.show(np.asarray(console.picture()), presses=["Tab", "F5"], **shown)
                for message in visit.messages(core.FRAMES_PER_SECOND):
                    port = (port + (message == Press("Tab"))) % game.players
                    if message == Press("F5"):
                        visit.tell(_save(console, game))
                pad = visit.pad()
                if visit.closed:
                    break
            if frame % core.FRAMES_PER_SECOND == 0 and frame < last:
                _fields(console, game)
        return {"frames": frame, "fields": _fields(console, game)}


def _fields(console: core.Console, game: Description) -> dict[str, list[float | None]]:
    """Prints them too. In a menu, pointers lead nowhere."""
    values: dict[str, list[float | None]] = {name: [] for name in game.fields}
    for port in game.ports:
        words = []
        for name, sides in values.items():
            try:
                sides.append(game.place(name, port).read(console.ram))
                words.append(f"{name}={sides[-1]:.6g}")
            except GameError:
                sides.append(None)
                words.append(f"{name}=?")
        print(f"port {port}:", *words, file=sys.stderr)
    return values


def _save(console: core.Console, game: Description) -> str:
    """Says what it has done. An earlier state is kept, under a numbered name."""
    if not game.state:
        return 'Nothing saved: add a line state = "FILE.state" to a file of yours.'
    if (path := Path(game.state)).exists():
        names = (path.with_name(f"{path.name}.{count}") for count in itertools.count(1))
        write(next(name for name in names if not name.exists()), path.read_bytes())
    write(path, gzip.compress(console.save(), compresslevel=6))
    return f"Saved {path}."


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
