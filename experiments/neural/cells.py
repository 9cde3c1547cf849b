"""Evaluation matches: which cells of the payoff table to fill, and filling them."""

import collections
from collections.abc import Callable

import jax
import numpy as np

import league
from agents.networks.network import Params
from experiments.evaluation.scores import outline
from experiments.neural.arena import Arena
from experiments.neural.bouts import Bouts
from games import Spec
from games.contract import Cast


def most_needed(scheme: league.Scheme, state: league.League) -> np.ndarray:
    """`[K, 2]` unplayed pairs: those that the scheme wants, then the frozen ones, for ratings.

    Within each, pairs with a likely opponent in them come first, since an equilibrium can be
    checked against its support alone. Then the newest.
    """
    wanted = np.stack(scheme.wanted(state), axis=1)
    unplayed = np.stack(league.unplayed(state), axis=1)
    frozen = unplayed[state.frozen[unplayed].all(axis=1)]
    size = len(state.frozen)
    frozen = frozen[~np.isin(frozen @ (size, 1), wanted @ (size, 1))]
    weight = state.opponents.sum(axis=0)
    return np.concatenate(
        [
            pairs[np.lexsort((-pairs[:, 0], -pairs[:, 1], -weight[pairs].sum(axis=1).round(6)))]
            for pairs in (wanted, frozen)
        ]
    )


def fill(
    state: league.League,
    pairs: np.ndarray,
    arena: Arena,
    spec: Spec,
    params_of: Callable[[int], Params],
    key: jax.Array,
    *,
    games: int,
    budget: float,
    cast: Cast | None = None,
) -> tuple[league.League, int]:
    """Plays `games` for each pair until `budget` steps are spent. Returns the steps it took.

    In one population, a pair plays half of them in each seating. A pair that has begun finishes.
    A learner's results soon go stale, so its pairs get no more than one table's games.
    """
    seatings = 2 if state.symmetric else 1
    quota = -(-games * arena.tables // (arena.games * seatings))
    waiting, queue, spent = iter(pairs), collections.deque[np.ndarray](), 0
    bouts, actor = Bouts.idle(arena.tables, arena.games), arena.open("evaluation", key)
    while True:
        free = np.flatnonzero(bouts.over)
        while (
            len(queue) < len(free) and spent < budget and (pair := next(waiting, None)) is not None
        ):
            queue += [pair, pair[::-1]] if state.symmetric else [pair[state.players.side[pair]]]
        taken = free[: len(queue)]
        if len(taken):
            seated = np.stack([queue.popleft() for _ in taken])
            quotas = np.where(state.frozen[seated].all(axis=1, keepdims=True), quota, 1)
            bouts = bouts.seat(taken, seated, quotas)
        if bouts.over.all():
            return state, spent
        players = [[params_of(player) for player in table] for table in bouts.players.tolist()]
        restart = np.isin(np.arange(arena.tables), taken)
        actor, unroll = arena.play(
            "evaluation", actor, players, restart, cast and cast.at(bouts.players)
        )
        bouts, results = bouts.score(outline(unroll.steps), spec)
        state = league.record(state, *results)
        spent += arena.games * arena.length


def equilibrium(state: league.League) -> np.ndarray:
    """`[N]`: each frozen player's share of its side's equilibrium.

    An unplayed cell would read as a draw, so a player must have met all the older ones.
    """
    side, played, known = state.players.side, state.table.played(), np.zeros_like(state.frozen)
    for player in np.flatnonzero(state.frozen).tolist():
        first_of_side = not known[side == side[player]].any()
        known[player] = first_of_side or played[player, known & state.rivals(player)].all()
    rows, columns = (np.flatnonzero(known & (side == seat)) for seat in (0, side.max()))
    guess = state.opponents.sum(axis=0)
    payoffs = state.table.payoffs()[np.ix_(rows, columns)]
    row, column = league.linear_nash(payoffs, guess=(guess[rows], guess[columns]))
    mixture = np.zeros(len(side))
    mixture[columns], mixture[rows] = column, row
    return mixture
