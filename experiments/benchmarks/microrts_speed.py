"""Ticks per second of the same games of MicroRTS, in our pool and in the engine's vector client.

Both hand Python the observations and masks of both players. The client does so on every tick, and
our pool whenever there is a decision. The orders are drawn at random beforehand.
"""

import collections
import contextlib
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import games
from experiments.benchmarks.timing import per_second
from games import conformance
from games.contract import Action
from games.microrts.game import MatchPool, MicroRTS
from games.microrts.match import SEATS, Match
from games.microrts.rules import DIRECTIONS, Do, Order, max_ticks
from games.outside import extras

GAMES = 16
_WINDOW = 7  # the side of the square in which the client numbers the cells to attack


class Recording(NamedTuple):
    """Some games from their start.

    Attributes:
        actions: For each of the pool's steps.
        vectors: By tick, game and seat, the same orders as the client takes them.
        ends: The games after the last step.
    """

    game: MicroRTS
    actions: list[Action]
    vectors: dict[tuple[int, int, int], list[list[int]]]
    ends: list[Match]


def record(steps: int, seed: int, count: int = GAMES) -> Recording:
    """Stops early if a game ends. No two orders conflict, since the client settles that its way."""
    game, rng, actions = games.make("microrts"), np.random.default_rng(seed), list[Action]()
    assert isinstance(game, MicroRTS)
    vectors, claimed = collections.defaultdict(list), set()
    with contextlib.closing(game.open(range(count))) as pool:
        step = pool.reset()
        while len(actions) < steps and not step.last.any():
            actions.append(action := conformance.random_action(step, rng))
            for index, seat in np.ndindex(count, len(SEATS)):
                match = pool.position(index)
                budget = max(match.sides[seat].budget, 0)
                for head, unit in zip(sorted(action), match.sides[seat].asked, strict=False):
                    order = game.orders[match.path][seat][action[head][index, seat]]
                    cell = (match.tick, index, unit.x + order.dx, unit.y + order.dy)
                    if not order.do or order.cost > budget or (order.claims and cell in claimed):
                        action[head][index, seat] = 0
                        continue
                    budget, place = budget - order.cost, unit.y * game.frame.width + unit.x
                    claimed.update([cell] * order.claims)
                    vectors[match.tick, index, seat].append([place, *_vector(order)])
            step = pool.step(action)
        return Recording(game, actions, {**vectors}, [*map(pool.position, range(count))])


def ours(recording: Recording) -> float:
    with contextlib.closing(MatchPool(recording.game, range(len(recording.ends)))) as pool:
        start = time.perf_counter()
        pool.reset()
        for action in recording.actions:
            pool.step(action)
        return sum(match.tick for match in recording.ends) / (time.perf_counter() - start)


def vector_client(recording: Recording) -> float:
    """Its games go in lockstep, so it is credited with the ticks of the longest for each."""
    ticks = client_ticks(recording)
    next(ticks)
    return per_second(lambda: sum(len(recording.ends) for _ in ticks))


def client_ticks(recording: Recording) -> Iterator[Any]:
    """The client, before the first tick and after each. Its orders are made Java's beforehand."""
    jpype, engine = extras.load("jpype", "microrts"), recording.game.engine
    seats = [*np.ndindex(len(recording.ends), len(SEATS))]
    orders = [
        jpype.JInt[:, :, :](
            [recording.vectors.get((tick, index, seat), []) for index, seat in seats]
        )
        for tick in range(max(match.tick for match in recording.ends))
    ]
    rewards = [engine.java("ai.rewardfunction.WinLossRewardFunction")()] * 2  # its least
    maps, players = [str(recording.ends[0].path)] * len(seats), jpype.JInt[:](len(seats))
    client = engine.java("tests.JNIGridnetVecClient")(
        len(seats),
        0,
        max_ticks(recording.game.frame.width),
        rewards,
        "",
        maps,
        [],
        engine.table,
        False,
    )
    yield client
    shown = client.reset(players)
    for each in orders:
        np.asarray(shown.observation), np.asarray(client.getMasks(0))
        shown = client.gameStep(each, players)
        yield client


def _vector(order: Order) -> list[int]:
    """The kind, a direction for each of four kinds, the unit to make, and the cell to attack."""
    direction = 0 if order.do == Do.ATTACK else DIRECTIONS.index((order.dx, order.dy))
    cell = (order.dy + _WINDOW // 2) * _WINDOW + order.dx + _WINDOW // 2
    return [int(order.do), *[direction] * 4, int(order.made), cell]
