"""Games behind one contract. `make` finds a game by name; `check` tests one for conformance."""

from games.conformance import check
from games.contract import GameError, HostGame, JaxGame, Pool, Spec, TimeStep
from games.entry import Entry
from games.pools import open_pool
from games.registry import make

__all__ = [
    "Entry",
    "GameError",
    "HostGame",
    "JaxGame",
    "Pool",
    "Spec",
    "TimeStep",
    "check",
    "make",
    "open_pool",
]
