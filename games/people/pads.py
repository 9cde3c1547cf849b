"""A controller's state, whether a person holds it or an action table names it."""

from collections.abc import Sequence
from typing import NamedTuple

REACH = 80
"""Of a Nintendo 64's stick, to either side."""


class Pad(NamedTuple):
    """The buttons held, by the Nintendo 64's names, and the stick, with y upwards."""

    buttons: frozenset[str] = frozenset()
    x: int = 0
    y: int = 0

    def with_(self, other: "Pad") -> "Pad":
        """Both at once."""
        x, y = (
            max(-REACH, min(REACH, sum(both))) for both in zip(self[1:], other[1:], strict=True)
        )
        return Pad(self.buttons | other.buttons, x, y)

    def nearest(self, pads: Sequence["Pad"]) -> int:
        """Its index. A button counts as much as pushing the stick from the centre to the rim."""

        def distance(other: Pad) -> float:
            stick = (self.x - other.x) ** 2 + (self.y - other.y) ** 2
            return len(self.buttons ^ other.buttons) + stick / REACH**2

        return pads.index(min(pads, key=distance))
