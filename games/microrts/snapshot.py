"""Reads the engine's JSON of a state, or of a bot's orders."""

from typing import NamedTuple

import msgspec

from games.microrts.rules import DIRECTIONS, NAMES, Do, Order

_KINDS = {name: kind for kind, name in enumerate(NAMES)}


class Unit(NamedTuple):
    """A unit and its order.

    Attributes:
        id: The engine's. A newer unit has a higher one.
        owner: The seat, or −1 for a resource.
        hp: Its hit points. Only padding has none.
        left: The ticks until its order is done, or −1 if it has none.
    """

    id: int
    kind: int
    owner: int
    x: int
    y: int
    hp: int
    resources: int
    do: int = 0
    dx: int = 0
    dy: int = 0
    made: int = 0
    left: int = -1

    def given(self, order: Order, since: int = 0) -> "Unit":
        """The same unit with an order that it got so many ticks ago."""
        return Unit._make((*self[:7], *order, max(order.ticks(self.kind) - since, 0)))


class Snapshot(NamedTuple):
    """What a player knows of a tick.

    Attributes:
        stocks: Each player's resources. Production is paid for when it ends.
        terrain: The cells in rows, with a 1 for a wall.
    """

    units: list[Unit]
    stocks: list[int]
    terrain: str
    width: int


class _Action(msgspec.Struct, gc=False):
    type: int
    parameter: int = 0
    x: int = 0
    y: int = 0
    unitType: str = NAMES[0]

    def order(self, unit: Unit) -> Order:
        if self.type == Do.WAIT:
            return Order()
        if self.type == Do.ATTACK:
            return Order(self.type, self.x - unit.x, self.y - unit.y)
        return Order(self.type, *DIRECTIONS[self.parameter], _KINDS[self.unitType])


class _Assignment(msgspec.Struct, gc=False):
    ID: int
    time: int
    action: _Action


class _Unit(msgspec.Struct, gc=False):
    ID: int
    type: str
    player: int
    x: int
    y: int
    hitpoints: int
    resources: int


class _Board(msgspec.Struct, gc=False):
    width: int
    terrain: str
    players: list[dict[str, int]]
    units: list[_Unit]


class _State(msgspec.Struct, gc=False):
    time: int
    pgs: _Board
    actions: list[_Assignment]


class _Wish(msgspec.Struct, gc=False):
    unitID: int
    unitAction: _Action


_STATE, _WISHES = msgspec.json.Decoder(_State), msgspec.json.Decoder(list[_Wish])


def read(text: str) -> Snapshot:
    """From a `GameState`."""
    state = _STATE.decode(text)
    board = state.pgs
    units = {
        u.ID: Unit(u.ID, _KINDS[u.type], u.player, u.x, u.y, u.hitpoints, u.resources)
        for u in board.units
    }
    for each in state.actions:
        if unit := units.get(each.ID):
            units[each.ID] = unit.given(each.action.order(unit), state.time - each.time)
    stocks = [player["resources"] for player in board.players]
    return Snapshot([*units.values()], stocks, board.terrain, board.width)


def read_orders(text: str, units: list[Unit]) -> dict[int, Order]:
    """From a `PlayerAction`, by the units' ids."""
    wishes = {wish.unitID: wish.unitAction for wish in _WISHES.decode(text)}
    return {unit.id: wishes[unit.id].order(unit) for unit in units if unit.id in wishes}
