"""What a game's file may say. docs/n64.md explains each key."""

import functools
import itertools
import re
import struct
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from games.n64 import memory
from games.n64.core import BUTTONS
from games.people.pads import REACH, Pad

FORMAT = 1
MAX_FLAT_ACTIONS = 4096

_Number = Annotated[float, Meta(ge=-1e12, le=1e12)]
_Side = Annotated[int, Meta(ge=8, le=480)]
_Ports = Annotated[tuple[Annotated[int, Meta(ge=0, le=3)], ...], Meta(min_length=1, max_length=2)]


class _Table(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    pass


class Field(_Table, frozen=True):
    at: str
    type: Literal["u8", "s8", "u16", "s16", "u32", "s32", "f32"]
    scale: _Number = 0
    classes: Annotated[int, Meta(ge=0, le=1024)] = 0
    relative: bool = False

    def __post_init__(self) -> None:
        memory.parse(self.at)
        if self.relative and not self.scale:
            raise ValueError("a relative field needs a scale")


class Term(_Table, frozen=True):
    field: str
    of: Literal["self", "opponent"]
    on: Literal["rise", "fall", "change"]
    weight: _Number


class End(_Table, frozen=True):
    field: str
    at_least: float = float("-inf")
    at_most: float = float("inf")

    def __post_init__(self) -> None:
        if not self.at_least <= self.at_most or self.at_most == -self.at_least == float("inf"):
            raise ValueError("an end needs at_least or at_most, or a range between them")


class Start(_Table, frozen=True):
    write: dict[str, int | float | Literal["random"]] = {}
    noops: Annotated[int, Meta(ge=0, le=3600)] = 0


class Description(_Table, frozen=True):
    """`rom`, `state` and `solo` have been made absolute, and `extends` has been applied."""

    sha1: Annotated[str, Meta(pattern="^[0-9a-fA-F]{40}$")]
    fields: dict[str, Field]
    actions: Annotated[dict[str, Annotated[list[str], Meta(min_length=1)]], Meta(min_length=1)]
    rewards: dict[str, Term] = {}
    ends: dict[str, End] = {}
    start: Start = Start()
    format: int = FORMAT
    rom: str = ""
    state: str = ""
    solo: str = ""
    ports: _Ports = (0, 1)
    players: Literal[1, 2] = 1
    winner: str = ""
    flat_actions: bool = False
    frame_skip: Annotated[int, Meta(ge=1, le=60)] = 4
    max_steps: Annotated[int, Meta(ge=1)] = 10_000
    picture: tuple[_Side, _Side] = (60, 80)

    def __post_init__(self) -> None:
        users = {f"rewards.{name}": term.field for name, term in self.rewards.items()}
        users |= {f"ends.{name}": end.field for name, end in self.ends.items()}
        users |= {f"start.write.{name}": name for name in self.start.write}
        for user, field in (users | {"winner": self.winner}).items():
            if field not in self.fields and (field or user != "winner"):
                raise ValueError(f"{user} names {field!r}, which is not among the fields")
        rivalry = self.players == 2 or any(term.of == "opponent" for term in self.rewards.values())
        if len({*self.ports}) < max(len(self.ports), 1 + bool(rivalry or self.winner)):
            raise ValueError("an opponent needs two different ports")
        for name, value in self.start.write.items():
            kind = self.fields[name].type
            try:
                struct.pack("<" + memory.TYPES[kind], 0 if value == "random" else value)
            except (struct.error, OverflowError):
                raise ValueError(f"start.write.{name} is {value}, which no {kind} holds") from None
        self.heads()

    def heads(self) -> dict[str, list[Pad]]:
        """What each choice of each head holds."""
        heads = {head: list(map(_pad, choices)) for head, choices in self.actions.items()}
        if not self.flat_actions:
            return heads
        product = list(itertools.islice(itertools.product(*heads.values()), MAX_FLAT_ACTIONS + 1))
        if len(product) > MAX_FLAT_ACTIONS:
            raise ValueError(f"there are over {MAX_FLAT_ACTIONS} flat actions, the limit")
        return {"action": [functools.reduce(Pad.with_, parts) for parts in product]}

    def place(self, name: str, port: int) -> memory.Place:
        return memory.Place.of(name, self.fields[name].at, self.fields[name].type, port)


def _pad(text: str) -> Pad:
    """Reads `x=-80 A`."""
    pad = Pad()
    for word in text.upper().split():
        stick = re.fullmatch(r"([XY])=([+-]?\d{1,2})", word)
        if stick and abs(amount := int(stick[2])) <= REACH:
            pad = pad.with_(Pad(x=amount) if stick[1] == "X" else Pad(y=amount))
        elif word in BUTTONS:
            pad = pad.with_(Pad(frozenset({word})))
        else:
            raise ValueError(
                f"the action {text!r} is not made of x=N and y=N, up to ±{REACH}, and the buttons "
                + ", ".join(BUTTONS)
            )
    return pad
