"""The one state of a league, and the two changes that a scheme can make to its players.

Players are numbered. The first L are the learners, which keep their numbers for life. Frozen
players follow, oldest first. Parameters are the caller's: a change comes with an `Order` that
says what to do with them.
"""

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from league.table import PayoffTable


class Role(enum.IntEnum):
    """What a learner is for. Its snapshots keep its role. A `FIXED` player comes from outside."""

    MAIN = 0
    MAIN_EXPLOITER = 1
    LEAGUE_EXPLOITER = 2
    FIXED = 3


class Players(NamedTuple):
    """Who is who; each field is `[N]`.

    Attributes:
        role: A `Role`.
        race: From 0. Any race may meet any other.
        side: The seat of an asymmetric game, 0 or 1. In a symmetric game all are on side 0.
        learner: Whose snapshot this is. For a learner, itself, and for a fixed player, −1.
    """

    role: np.ndarray
    race: np.ndarray
    side: np.ndarray
    learner: np.ndarray


class Learners(NamedTuple):
    """Where each learner stands; each field is `[L]`.

    Attributes:
        level: Its place in its side's hierarchy, from 0 for the next to be frozen.
        entropy: The weight of the entropy bonus that the oracle should add.
        learns_away: Whether it also learns from the matches that other learners ask for.
        steps: Of training, since its last snapshot.
        checked_at: Its `steps` when its performance was last measured.
        performance: What was measured then.
        anchor: In rectified PSRO, the frozen player whose niche it trains for.
    """

    level: np.ndarray
    entropy: np.ndarray
    learns_away: np.ndarray
    steps: np.ndarray
    checked_at: np.ndarray
    performance: np.ndarray
    anchor: np.ndarray


class League(NamedTuple):
    """A pytree of NumPy arrays, which no function changes in place.

    Attributes:
        players: Who is who.
        learners: The learners' progress.
        table: The results so far.
        opponents: `[L, N]`, the chance that each learner meets each player, as last planned.
        shares: `[L]`, in proportion to which the learners of a side get its games.
        settings: `{name: [N]}`, numbers that a player trains with. `learning_rate` and `entropy`
            are factors on those of the run. Any others are for an objective to read.
    """

    players: Players
    learners: Learners
    table: PayoffTable
    opponents: np.ndarray
    shares: np.ndarray
    settings: dict[str, np.ndarray]

    @property
    def frozen(self) -> np.ndarray:
        """`[N]`: which players no longer learn."""
        return np.arange(len(self.players.side)) >= len(self.opponents)

    @property
    def fixed(self) -> np.ndarray:
        """`[N]`: which of the frozen players come from outside, and have no parameters."""
        return self.players.role == Role.FIXED

    @property
    def symmetric(self) -> bool:
        """Whether there is one population, and not one for each seat."""
        return not self.players.side.any()

    def rivals(self, player: int) -> np.ndarray:
        """`[N]`: those whom a player can meet."""
        return (self.players.side != self.players.side[player]) | self.symmetric

    def learners_of(self, side: int) -> np.ndarray:
        """A side's learners, from the lowest level up."""
        learners = np.flatnonzero(self.players.side[: len(self.opponents)] == side)
        return learners[np.argsort(self.learners.level[learners], kind="stable")]

    def snapshots_of(self, learner: int) -> np.ndarray:
        """A learner's frozen copies, oldest first."""
        return np.flatnonzero(self.frozen & (self.players.learner == learner))


class Order(NamedTuple):
    """Sets a player's parameters to a weighted mean of others'. Carry orders out in their order.

    Attributes:
        player: A learner, or the next new frozen player.
        sources: One for a copy, several for a soup, and none for new parameters: random, or
            from imitation.
        weights: One for each source.
    """

    player: int
    sources: tuple[int, ...] = ()
    weights: tuple[float, ...] = ()


type Changed = tuple[League, list[Order]]


def founded(
    roles: Sequence[Role], races: Sequence[int], *, symmetric: bool, decay: float, prior: float
) -> League:
    """A league of these learners, once for each side, and no frozen player yet."""
    sides = 1 if symmetric else 2
    count = sides * len(roles)
    side, zeros = np.repeat(np.arange(sides), len(roles)), np.zeros(count, int)
    return League(
        players=Players(np.tile(roles, sides), np.tile(races, sides), side, np.arange(count)),
        learners=Learners(
            level=zeros,
            entropy=np.zeros(count),
            learns_away=np.zeros(count, bool),
            steps=zeros,
            checked_at=zeros,
            performance=np.zeros(count),
            anchor=zeros,
        ),
        table=PayoffTable.empty(count, learners=count, decay=decay, prior=prior),
        opponents=np.zeros((count, count)),
        shares=np.ones(count),
        settings={"learning_rate": np.ones(count), "entropy": np.ones(count)},
    )


def snapshot(state: League, learner: int, *, with_results: bool) -> tuple[League, Order]:
    """Adds a frozen copy of a learner, and restarts the learner's count of steps."""
    order = Order(len(state.players.side), (int(learner),), (1.0,))
    copy = [field[learner] for field in state.players]
    state = _grown(state, copy, like=learner if with_results else None)
    state = configure(state, order.player, **{k: x[learner] for k, x in state.settings.items()})
    return updated(state, learner, steps=0, checked_at=0, performance=0), order


def admit(state: League, side: int = 0) -> League:
    """Adds a fixed player, such as a bot. A scheme treats it as frozen, but never soups it."""
    return _grown(state, [Role.FIXED, 0, side, -1])


def _grown(state: League, player: Sequence[int], like: int | None = None) -> League:
    return state._replace(
        players=Players(*map(np.append, state.players, player)),
        table=state.table.grown(like),
        opponents=np.pad(state.opponents, [(0, 0), (0, 1)]),
        settings={name: np.append(each, 0) for name, each in state.settings.items()},
    )


def restart(
    state: League, learner: int, mixture: np.ndarray | None = None, *, inherit: bool = False
) -> tuple[League, Order]:
    """Starts a learner over, with no results: anew, or from the `[N]` mixture of players.

    With `inherit` it also takes that mixture of their settings.
    """
    state = state._replace(table=state.table.forget(learner))
    if mixture is None or not len(sources := np.flatnonzero((mixture > 1e-9) & ~state.fixed)):
        return state, Order(int(learner))
    weights = mixture[sources] / mixture[sources].sum()
    mixed = {name: weights @ each[sources] for name, each in state.settings.items() if inherit}
    order = Order(int(learner), tuple(sources.tolist()), tuple(weights.tolist()))
    return configure(state, learner, **mixed), order


def configure(state: League, players: ArrayLike, **values: ArrayLike) -> League:
    """Sets some settings of some players. A new setting is 0 for all the others."""
    settings = dict(state.settings)
    for name, value in values.items():
        settings[name] = settings.get(name, np.zeros(len(state.frozen))).copy()
        settings[name][np.asarray(players)] = value
    return state._replace(settings=settings)


def updated(state: League, learners: int | np.ndarray, **values: Any) -> League:
    """Sets some fields of `Learners` for some learners."""
    fields = {name: getattr(state.learners, name).copy() for name in values}
    for name, value in values.items():
        fields[name][learners] = value
    return state._replace(learners=state.learners._replace(**fields))


def spread(state: League, players: np.ndarray | int, weights: np.ndarray | float) -> np.ndarray:
    """`[N]`: a mixture over some players, as one over all."""
    mixture = np.zeros(len(state.players.side))
    mixture[players] = weights
    return mixture
