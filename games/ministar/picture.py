"""Draws a battle from above, with its sides, kinds, health, attacks and winner."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from games.ministar.spawn import SIZE
from games.ministar.units import Stats

FIELD, BAR = 560, 40
"""Pixels: the side of the field, and the height of the bars above and below it."""

DISC, SQUARE, DIAMOND, TRIANGLE, BUILDING = range(5)
_CORNERS = {
    SQUARE: (4, 0, 1.25),
    DIAMOND: (4, 45, 1.3),
    TRIANGLE: (3, 0, 1.25),
    BUILDING: (4, 0, 1.35),
}
_SHARP = 2  # it is drawn so many times larger, to smooth its edges
_TEAMS, _NAMES = ("#4c9aff", "#ff6b57"), ("Blue", "Red")
_GROUND, _LINES, _BARS, _HEALTH, _SHIELD = "#232a33", "#2e3742", "#14181e", "#5adc6e", "#b9e6ff"


class Scene(NamedTuple):
    """U units of K kinds, on the host.

    Attributes:
        units: `combat.Units` of NumPy's arrays.
        names: `[K]`, as are `kinds` and `shapes`.
        target: `[U]`, whom each one attacks or heals, or −1.
        shown: `[U]`.
        captions: What each side has.
        winner: Its seat, or −1 for a draw, or None while the game goes on.
        window: The west and south edges of the square that is shown, and its side.
    """

    kinds: Sequence[Stats]
    names: Sequence[str]
    shapes: Sequence[int]
    units: Any
    target: np.ndarray
    shown: np.ndarray
    captions: Sequence[str]
    winner: int | None
    window: Sequence[float] = (0, 0, SIZE)

    def place(self, unit: int) -> np.ndarray:
        """In pixels from the top left corner."""
        west, south, side = self.window
        x, y = (self.units.x[unit] - west) / side, (self.units.y[unit] - south) / side
        return np.array([FIELD * x, BAR + FIELD * (1 - y)])


def around(units: Any) -> tuple[float, float, float]:
    """A window for a whole battle. The dead count too, so that it never jumps."""
    places = np.array([units.x, units.y])
    side = min(max(np.ptp(places, axis=1).max() + 4, 14), SIZE)
    west, south = ((places.min(axis=1) + places.max(axis=1) - side) / 2).clip(0, SIZE - side)
    return west, south, side


def draw(scene: Scene) -> np.ndarray:
    """Blue is the first seat."""
    image = Image.new("RGB", (_SHARP * FIELD, _SHARP * (FIELD + 2 * BAR)), _GROUND)
    pen, units, (west, south, side) = _Pen(ImageDraw.Draw(image)), scene.units, scene.window
    scale = FIELD / side
    for line in range(0, int(SIZE) + 1, 4):
        x, y = (line - west) * scale, BAR + FIELD - (line - south) * scale
        pen.line([(x, BAR), (x, BAR + FIELD)], _LINES, 1)
        pen.line([(0, y), (FIELD, y)], _LINES, 1)
    living = np.flatnonzero(units.alive & scene.shown).tolist()
    radii = {i: max(scene.kinds[units.kind[i]].radius * scale, 8) for i in living}
    for i in living:
        if (target := scene.target[i]) in radii and target != i:
            colour = _HEALTH if units.team[target] == units.team[i] else _TEAMS[units.team[i]]
            pen.arrow(scene.place(i), scene.place(target), radii[target] + 3, colour)
    for i in sorted(living, key=lambda i: -radii[i]):
        shape = scene.shapes[units.kind[i]]
        pen.shape(shape, scene.place(i), radii[i], _TEAMS[units.team[i]])
        if shape == BUILDING:
            pen.text(scene.place(i), scene.names[units.kind[i]], _BARS, 10)
    for i in living:
        kind, (x, y), half = scene.kinds[units.kind[i]], scene.place(i), max(radii[i], 10)
        levels = kind.health + kind.shield, units.health[i] + units.shield[i], units.health[i]
        for level, colour in zip(levels, ("#000000", _SHIELD, _HEALTH), strict=True):
            ends = x - half, x - half + 2 * half * level / levels[0]
            pen.line([(end, y - 1.3 * radii[i] - 4) for end in ends], colour, 4)
    _frame(pen, scene)
    return np.asarray(image.reduce(_SHARP))


def _frame(pen: "_Pen", scene: Scene) -> None:
    """The captions, the key to the kinds, and the result."""
    for y in (BAR / 2, FIELD + 1.5 * BAR):
        pen.line([(0, y), (FIELD, y)], _BARS, BAR)
    for team, (edge, anchor) in enumerate([(10, "lm"), (FIELD - 10, "rm")]):
        pen.text(
            (edge, BAR / 2), f"{_NAMES[team]}: {scene.captions[team]}", _TEAMS[team], 15, anchor
        )
    key = dict[int, dict[str, None]]()
    for kind in np.unique(scene.units.kind[scene.shown & (scene.units.kind >= 0)]):
        key.setdefault(scene.shapes[kind], {})[scene.names[kind]] = None
    x, y = 20.0, FIELD + 1.5 * BAR
    for shape in sorted(key.keys() - {BUILDING}):
        pen.shape(shape, (x, y), 7, "#d5dae1")
        pen.text((x + 14, y), name := " or ".join(key[shape]), "#d5dae1", 13, "lm")
        x += 40 + _font(13).getlength(name) / _SHARP
    if (winner := scene.winner) is not None:
        words, colour = (
            ("A draw", "white") if winner < 0 else (f"{_NAMES[winner]} wins", _TEAMS[winner])
        )
        pen.line([(FIELD / 2 - 110, BAR + 44), (FIELD / 2 + 110, BAR + 44)], _BARS, 56)
        pen.text((FIELD / 2, BAR + 44), words, colour, 34)


class _Pen(NamedTuple):
    """Takes the pixels of the finished picture."""

    on: ImageDraw.ImageDraw

    def line(self, points: Any, colour: str, width: float) -> None:
        self.on.line((_SHARP * np.ravel(points)).tolist(), colour, round(_SHARP * width))

    def arrow(self, start: np.ndarray, end: np.ndarray, gap: float, colour: str) -> None:
        way = (end - start) / (np.hypot(*(end - start)) + 1e-6)
        tip, across = end - gap * way, 4 * way[::-1] * (1, -1)
        self.line([start, tip], colour, 1.5)
        corners = np.ravel([tip, tip - 9 * way + across, tip - 9 * way - across])
        self.on.polygon((_SHARP * corners).tolist(), colour)

    def shape(self, shape: int, centre: Any, radius: float, colour: str) -> None:
        corners, turn, size = _CORNERS.get(shape, (24, 0, 1))
        circle = (_SHARP * np.array([*centre, size * radius])).tolist()
        self.on.regular_polygon(circle, corners, turn, colour, _BARS, _SHARP)

    def text(self, place: Any, words: str, colour: str, size: int, anchor: str = "mm") -> None:
        self.on.text((_SHARP * place[0], _SHARP * place[1]), words, colour, _font(size), anchor)


@functools.cache
def _font(size: int) -> Any:
    return ImageFont.load_default(_SHARP * size)
