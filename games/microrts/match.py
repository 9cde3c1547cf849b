"""One game in the engine, from one decision to the next.

A unit that is told to wait stays idle, and is asked again when any order ends, or at the latest
after some ticks. Orders are held back until a tick is played, so neither player sees the other's.
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from games.microrts import snapshot
from games.microrts.bots import Bot
from games.microrts.engine import Engine
from games.microrts.rules import TYPES, Do, Kind, Order, max_ticks
from games.microrts.snapshot import Snapshot, Unit
from games.microrts.watchdog import Watchdog

SEATS = (0, 1)
# In fog, the end of an enemy's order must not wake a player, so it looks more often.
_PATIENCE, _PATIENCE_IN_FOG = 10, 5
_CHEAPEST = [min((TYPES[made].cost for made in each.produces), default=0) for each in TYPES]


class Side(NamedTuple):
    """What one player knows, with the orders that it has given in this tick.

    Attributes:
        asked: The idle units that take the next orders.
        others: All the other units that it sees.
        budget: Its resources, less the cost of what it is producing.
        enemy_stock: The opponent's resources, or 0 in fog.
    """

    asked: list[Unit]
    others: list[Unit]
    budget: int
    enemy_stock: int


class Match:
    """A player gives `heads` orders at a time. With more idle units, a tick takes several steps.

    Attributes:
        path: Of the map.
        state: The engine's `GameState`.
        bots: By seat, those that play inside the match. They are asked on every tick.
        started: For each seat, the production that it has ordered and the caller has not taken.
        broken: Whether a bot has thrown or hung, which ends the match without a result.
    """

    def __init__(self, engine: Engine, path: Path, fog: bool, heads: int, dog: Watchdog) -> None:
        self._engine, self._fog, self._heads, self._dog = engine, fog, heads, dog
        self.path, self.state, self.bots = path, engine.new_state(path), dict[int, Bot]()
        self.tick, self.ended, self.broken = 0, False, False
        self.started: list[list[Unit]] = [[], []]
        self._held: list[dict[int, Order]] = [{}, {}]
        self._due: list[set[int]] = [{0}, {0}] if fog else [{0}] * 2
        self._advice: dict[int, dict[int, Order]] = {}
        self._thinking = ""
        self._look()
        self._max_ticks = max_ticks(self._seen[0].width)

    @property
    def winner(self) -> int:
        """The seat, or −1."""
        return self.state.winner() if self.ended and not self.broken else -1

    def step(self, orders: Sequence[Sequence[Order]]) -> None:
        """Gives each seat's orders to its `asked` units, and plays on until there is a decision."""
        for seat in SEATS:
            if seat not in self.bots:
                self._hold(seat, orders[seat])
        self.sides = [self._side(seat) for seat in SEATS]
        if self.bots:
            self._watched(self._play_on)
        else:
            self._play_on()

    def advice(self, bot: Bot, seat: int) -> list[Order]:
        """What a bot that is not inside would tell the `asked` units. It thinks once in a tick."""

        def think() -> None:
            text = self._engine.json(self._think(bot, seat))
            self._advice[seat] = snapshot.read_orders(text, self._seen[seat].units)

        if seat not in self._advice and self.sides[seat].asked:
            self._engine.restore_handlers()
            self._watched(think)
        return [self._advice.get(seat, {}).get(u.id, Order()) for u in self.sides[seat].asked]

    def _watched(self, job: Callable[[], None]) -> None:
        try:
            if not self.broken:
                self._dog.run(job)
        except Exception as error:
            if not self._thinking:
                raise
            self.broken, cause = True, str(error).strip().partition("\n")[0]
            print(
                f"The bot {self._thinking} failed on tick {self.tick} ({cause:.200}). "
                "That episode ends without a winner.",
                file=sys.stderr,
            )

    def _hold(self, seat: int, orders: Sequence[Order]) -> None:
        """An order that conflicts with an earlier one, over a cell or resources, becomes a wait."""
        budget, claimed = self.sides[seat].budget, set()
        for unit, order in zip(self.sides[seat].asked, orders, strict=False):
            cell = (unit.x + order.dx, unit.y + order.dy)
            if order.claims:
                if cell in claimed or order.cost > max(budget, 0):
                    order = Order()
                else:
                    budget -= order.cost
                    claimed.add(cell)
            self._held[seat][unit.id] = order

    def _play_on(self) -> None:
        patience = _PATIENCE_IN_FOG if self._fog else _PATIENCE
        while not (self.ended or self.broken or any(side.asked for side in self.sides)):
            self._play_tick()
            if self.tick % patience == 0:
                for due in self._due:
                    due.add(self.tick)
            if self.ended or self.tick in self._due[0] or self.tick in self._due[1]:
                self._look()
                if len(self.bots) == len(SEATS):  # nobody decides, but someone may be watching
                    return

    def _play_tick(self) -> None:
        actions = [
            self._of_bot(seat) if seat in self.bots else self._of_held(seat) for seat in SEATS
        ]
        if self.broken:  # a thread that was left behind has come back
            return
        for seat, action in enumerate(actions):
            if action is not None:
                self._thinking = self.bots[seat].name if seat in self.bots else ""
                self.state.issueSafe(action)
        self._thinking, self.tick = "", self.tick + 1
        self.ended = self.state.cycle() or self.tick >= self._max_ticks

    def _think(self, bot: Bot, seat: int) -> Any:
        self._thinking = bot.name
        self._dog.feed()
        return bot.ai.getAction(seat, self._shown(seat))

    def _of_bot(self, seat: int) -> Any:
        action = self._think(self.bots[seat], seat)
        if action.isEmpty():
            return None
        # On an order for no unit this throws, where the engine would end the whole process.
        text = self._engine.json(action)
        for wish in action.getActions() if action.hasNonNoneActions() else ():
            self._due[seat].add(self.tick + wish.m_b.ETA(wish.m_a))
        if f'"type":{Do.PRODUCE}' in text:
            units = snapshot.read(self._engine.json(self.state)).units
            orders = snapshot.read_orders(text, units)
            self.started[seat] += (
                unit.given(order) for unit in units if (order := orders.get(unit.id)) and order.cost
            )
        return action

    def _of_held(self, seat: int) -> Any:
        if not (held := self._held[seat]):
            return None
        self._held[seat], action = {}, self._engine.java("rts.PlayerAction")()
        for unit in self._seen[seat].units:
            if (order := held.get(unit.id)) and order.do:
                in_java = self._engine.unit_action(order, unit.x, unit.y)
                action.addUnitAction(self.state.getUnit(unit.id), in_java)
                self._due[seat].add(self.tick + order.ticks(unit.kind))
                if order.cost:
                    self.started[seat].append(unit.given(order))
        return action

    def _shown(self, seat: int) -> Any:
        if not self._fog:
            return self.state
        return self._engine.java("rts.PartiallyObservableGameState")(self.state, seat)

    def _look(self) -> None:
        def read(seat: int) -> Snapshot:
            return snapshot.read(self._engine.json(self._shown(seat)))

        self._seen = [read(seat) for seat in SEATS] if self._fog else [read(0)] * 2
        self._advice, self.sides = {}, [self._side(seat) for seat in SEATS]

    def _side(self, seat: int) -> Side:
        units, stocks, *_ = self._seen[seat]
        if held := self._held[seat]:
            units = [unit.given(held[unit.id]) if unit.id in held else unit for unit in units]
        own = [unit for unit in units if unit.owner == seat]
        budget = stocks[seat] - sum(TYPES[u.made].cost for u in own if u.do == Do.PRODUCE)
        asked = []
        if self.tick in self._due[seat] and not self.ended and seat not in self.bots:
            idle = (unit for unit in own if unit.left < 0)
            able = (u for u in idle if u.kind >= Kind.WORKER or budget >= _CHEAPEST[u.kind])
            asked = [*able][: self._heads]
        others = [unit for unit in units if unit not in asked] if asked else units
        return Side(asked, others, budget, 0 if self._fog else stocks[1 - seat])
