"""Population training as pure functions over one state. It sees payoffs, never a game.

Payoffs are zero-sum and belong to the row player. Results are float64 NumPy arrays.
"""

from league.equilibria import linear_nash, nash, nash_conv
from league.matchmaking import Matches as Matches
from league.matchmaking import experience, match, record, trained, unplayed
from league.populations import average, equilibrium
from league.ratings import (
    Elo,
    cyclicity,
    elo,
    elo_without_counts,
    nash_average,
    relative_population_performance,
    strongest_cycles,
)
from league.schemes.alphastar import AlphaStar, SnapshotRule
from league.schemes.base import Scheme
from league.schemes.hierarchy import Hierarchy
from league.schemes.plateau import Plateau
from league.schemes.rectified import RectifiedPsro
from league.schemes.relay import Relay
from league.schemes.self_play import SelfPlay
from league.solvers import fictitious_play, pfsp, rectified
from league.soups import soup
from league.state import League, Order, Role, configure, restart, snapshot
from league.state import admit as admit
from league.table import PayoffTable

__all__ = [
    "AlphaStar",
    "Elo",
    "Hierarchy",
    "League",
    "Order",
    "PayoffTable",
    "Plateau",
    "RectifiedPsro",
    "Relay",
    "Role",
    "Scheme",
    "SelfPlay",
    "SnapshotRule",
    "average",
    "configure",
    "cyclicity",
    "elo",
    "elo_without_counts",
    "equilibrium",
    "experience",
    "fictitious_play",
    "linear_nash",
    "match",
    "nash",
    "nash_average",
    "nash_conv",
    "pfsp",
    "record",
    "rectified",
    "relative_population_performance",
    "restart",
    "snapshot",
    "soup",
    "strongest_cycles",
    "trained",
    "unplayed",
]
