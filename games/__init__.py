"""Games behind one contract. `make` finds a game by name; `check` tests one for conformance."""

from games.conformance import check
from games.contract import GameError, Pool, Spec, TimeStep
from games.contract import HostGame as HostGame
from games.contract import JaxGame as JaxGame
from games.entry import Entry
from games.pools import open_pool
from games.registry import make

__all__ = [
    "Entry",
    "GameError",
    "Pool",
    "Spec",
    "TimeStep",
    "check",
    "make",
    "open_pool",
]
