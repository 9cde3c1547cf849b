"""One console that plays episodes of one game."""

import random
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from games.n64 import core, files
from games.n64.description import Description
from games.n64.reading import Reader
from games.people.pads import Pad


class Row(NamedTuple):
    """A step of one game, in plain types that are quick to send.

    Attributes:
        seen: Float32 features for each seat, or the previous and the latest small picture.
        rewards, leads: For each seat.
    """

    seen: bytes
    rewards: list[float]
    leads: list[float]
    terminated: bool
    truncated: bool


def begin(console: core.Console, game: Description, seed: int) -> None:
    """What follows the starting state: the file's writes, and then its frames without input."""
    rng = random.Random(seed)
    for name, value in game.start.write.items():
        place = game.place(name, game.ports[0])
        drawn = rng.getrandbits(8 * place.layout.size - 1)
        place.write(console.ram, drawn if isinstance(value, str) else value)
    console.run({}, 1 + rng.randint(0, game.start.noops))


class Match:
    """Each method is a command that a pool may send."""

    def __init__(self, game: Description, pixels: bool) -> None:
        self._game, self._pixels, self._reader = game, pixels, Reader(game)
        self._console = core.Console(files.read_rom(game), game.ports[: game.players])
        self._start = files.read_state(Path(game.state)) if game.state else self._console.save()
        self._heads, self._seats = list(game.heads().values()), range(game.players)
        self._inputs: dict[tuple[int, ...], core.Inputs] = {}

    def reset(self, seed: int) -> Row:
        self._console.load(self._start)
        begin(self._console, self._game, seed)
        self._values, self._picture, self._age = self._reader.values(self._console.ram), b"", 0
        return self._row()._replace(terminated=False)

    def step(self, choices: Sequence[Sequence[int]]) -> Row:
        """For each seat, its choice of each head."""
        held: core.Inputs = {}
        for seat, own in enumerate(choices):
            held |= self._inputs.get((seat, *own)) or self._translate(seat, own)
        self._console.run(held, self._game.frame_skip)
        self._age += 1
        return self._row()

    def render(self) -> Image.Image:
        return self._console.picture()

    def save(self) -> Any:
        return self._console.save(), self._values, self._picture, self._age

    def restore(self, saved: Any) -> None:
        state, self._values, self._picture, self._age = saved
        self._console.load(state)

    def _translate(self, seat: int, choices: Sequence[int]) -> core.Inputs:
        pad = Pad()
        for head, choice in zip(self._heads, choices, strict=True):
            pad = pad.with_(head[choice])
        self._inputs[seat, *choices] = core.inputs(self._game.ports[seat], pad)
        return self._inputs[seat, *choices]

    def _row(self) -> Row:
        reader, before = self._reader, self._values
        self._values = values = reader.values(self._console.ram)
        if self._pixels:
            small = self._console.picture().resize(self._game.picture[::-1], Image.Resampling.BOX)
            previous, self._picture = self._picture, small.tobytes()
            seen = (previous or self._picture) + self._picture
        else:
            seen = b"".join(array("f", reader.features(values, seat)) for seat in self._seats)
        rewards = [reader.reward(before, values, seat) for seat in self._seats]
        leads, over = [reader.lead(values, seat) for seat in self._seats], reader.is_over(values)
        return Row(seen, rewards, leads, over, not over and self._age >= self._game.max_steps)
