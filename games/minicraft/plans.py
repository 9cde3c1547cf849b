"""The scripted players' strategies and levels of skill."""

from typing import NamedTuple

from games.minicraft.rules import Thing

LETTERS = dict(zip("_SBTDwlhsWA", Thing, strict=True))
"""In the order of `Thing`. Buildings and upgrades are capitals, and D is a turret."""


class Plan(NamedTuple):
    """A strategy.

    Attributes:
        things: What it wants to own, in order, beyond what it starts with. It replaces losses,
            and builds supply as it needs it.
        wave: It attacks with this many soldiers.
    """

    things: str
    wave: int


STRATEGIES = ("rush", "economy", "fortress")
PLANS = {
    "terran": (Plan("Bllllllllll", 3), Plan("wwwBThWhBhAh", 4), Plan("BlDwllllllll", 8)),
    "zerg": (Plan("Bllllllllll", 5), Plan("wwwBThWhBhAh", 4), Plan("BlDwllllllll", 8)),
    "protoss": (Plan("Bllllllllll", 2), Plan("wwwBThWhBsAh", 4), Plan("BlDwllllllll", 7)),
}


class Skill(NamedTuple):
    """A level.

    Attributes:
        rating: Stored with its demonstrations.
        delays: It waits up to this many steps after each command.
        lapses: The share of its turns in which it does nothing.
        micro: Whether it uses the ability and focuses fire.
    """

    rating: float
    delays: int
    lapses: float
    micro: bool


SKILLS = {
    "novice": Skill(1.0, 4, 0.4, False),
    "middling": Skill(2.0, 2, 0.15, False),
    "expert": Skill(3.0, 1, 0.0, True),
}
