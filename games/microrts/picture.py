"""Draws a state without a display."""

import numpy as np
from PIL import Image, ImageDraw

from games.microrts.rules import Do, Kind
from games.microrts.snapshot import Snapshot

_SIDE = 384  # pixels, about
_GROUND, _WALL, _TEXT = "#f4f1ea", "#55524c", "white"
_COLOURS = {0: "#2f6fb7", 1: "#c8452f", -1: "#3f8f4f"}
_RADII = (0.42, 0.46, 0.38, 0.24, 0.34, 0.42, 0.34)  # by kind, in cells
_LETTERS = {Kind.BARRACKS: "B", Kind.LIGHT: "L", Kind.HEAVY: "H", Kind.RANGED: "R"}


def draw(state: Snapshot) -> np.ndarray:
    """Buildings are squares, and a line shows the cell of each order. Numbers are resources."""
    width, height = state.width, len(state.terrain) // state.width
    cell = max(_SIDE // max(width, height) // 2 * 2, 4)
    image = Image.new("RGB", (width * cell, height * cell), _GROUND)
    pen = ImageDraw.Draw(image)
    for y, x in (divmod(place, width) for place, wall in enumerate(state.terrain) if wall == "1"):
        pen.rectangle([x * cell, y * cell, (x + 1) * cell, (y + 1) * cell], _WALL)
    for unit in state.units:
        centre, colour = (np.array([unit.x, unit.y]) + 0.5) * cell, _COLOURS[unit.owner]
        end, radius = centre + np.array([unit.dx, unit.dy]) * 0.8 * cell, _RADII[unit.kind] * cell
        pen.line([*centre, *end], "black" if unit.do == Do.ATTACK else colour, cell // 16)
        shape = pen.rectangle if unit.kind < Kind.WORKER else pen.ellipse
        shape([*(centre - radius), *(centre + radius)], colour)
        held = state.stocks[unit.owner] if unit.kind == Kind.BASE else unit.resources or ""
        label = _LETTERS.get(Kind(unit.kind), str(held))
        pen.text((*centre,), label, _TEXT, anchor="mm", font_size=cell * 0.4)
    return np.asarray(image)
