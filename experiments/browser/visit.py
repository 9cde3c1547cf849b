"""One open page: what it may send, what it is shown, and the pace of a game in real time."""

import base64
import collections
import contextlib
import io
import queue
import time
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import numpy as np
from PIL import Image

from experiments.runs.stopping import Stop
from games.people.pads import REACH, Pad

MAX_MESSAGES = 120
"""In any second. A page that sends more is cut off."""

_POLL_SECONDS = 0.1

type _Axis = Annotated[int, msgspec.Meta(ge=-REACH, le=REACH)]
type _Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Move(msgspec.Struct, tag=True):
    """A choice for each question of the frame with this number."""

    turn: int
    choices: list[int]


class Hold(msgspec.Struct, tag=True):
    """What the keyboard and any gamepad now hold."""

    buttons: frozenset[str]
    x: _Axis
    y: _Axis


class Order(msgspec.Struct, tag=True):
    """Sends units to a place in the picture, or at the unit that was clicked."""

    units: list[int]
    x: _Share
    y: _Share
    target: int | None = None


class Press(msgspec.Struct, tag=True):
    """A button of the page, such as `pause`."""

    name: str


class Restart(msgspec.Struct, tag=True):
    seat: int


type Message = Move | Hold | Order | Press | Restart


class Visit:
    """The connection's thread runs `listen`, and the game's thread calls the rest.

    Attributes:
        has_left: The page has gone, or the person has ended the visit.
        paused: Whether a game in real time stands still.
    """

    def __init__(self, connection: Any, stop: Stop) -> None:
        self._stop = stop
        self._connection, self._inbox = connection, queue.Queue[Message](MAX_MESSAGES)
        self._held, self._tapped, self._due = Pad(), Pad(), 0.0
        self.has_left = self.paused = False

    @property
    def closed(self) -> bool:
        """Whether the person has left, or the server is stopping."""
        return self.has_left or self._stop.requested

    def listen(self) -> None:
        """Until the connection closes."""
        times = collections.deque([-1.0] * MAX_MESSAGES, MAX_MESSAGES)
        decoder = msgspec.json.Decoder(Message)
        for data in self._connection:
            if (now := time.monotonic()) - times[0] < 1:
                return self._connection.close(1008, "The page sent too many messages.")
            times.append(now)
            try:
                self._inbox.put_nowait(decoder.decode(data))
            except msgspec.DecodeError as error:
                self.tell(f"That message was not understood: {error}.")
            except queue.Full:
                self.tell("The game is busy, and that message was dropped.")
        return None

    def show(self, picture: np.ndarray | None = None, **frame: Any) -> None:
        """Replaces all that the page shows."""
        if picture is not None:
            Image.fromarray(np.uint8(picture)).save(file := io.BytesIO(), "png", compress_level=1)
            frame["picture"] = base64.b64encode(file.getvalue()).decode()
        self._send(frame=frame, paused=self.paused)

    def tell(self, message: str) -> None:
        self._send(message=message)

    def messages(self, per_second: float = 0.0) -> Iterator[Message]:
        """Those that come until the next step at this pace is due, or without one, for good.

        Time that was lost is not made up for. `Hold` and pausing are dealt with here.
        """
        self._due = max(self._due + 1 / per_second, time.monotonic()) if per_second else 0.0
        while not self.closed:
            left = self._due - time.monotonic() if per_second and not self.paused else np.inf
            try:
                message = self._inbox.get(timeout=min(max(left, 0), _POLL_SECONDS))
            except queue.Empty:
                if left <= _POLL_SECONDS:
                    return
                continue
            match message:
                case Hold(buttons, x, y):
                    self._held, old = Pad(buttons, x, y), self._tapped
                    self._tapped = Pad(old.buttons | buttons, x or old.x, y or old.y)
                case Press("pause"):
                    self.paused = not self.paused
                    self._send(paused=self.paused)
                case Press("quit"):
                    self.has_left = True
                case _:
                    yield message

    def pad(self) -> Pad:
        """What is held, or was tapped since the last call."""
        (buttons, x, y), tapped, self._tapped = self._held, self._tapped, Pad()
        return Pad(buttons | tapped.buttons, x or tapped.x, y or tapped.y)

    def close(self) -> None:
        self.has_left = True
        self._connection.close()

    def _send(self, **content: Any) -> None:
        from websockets import ConnectionClosed

        with contextlib.suppress(ConnectionClosed):
            self._connection.send(msgspec.json.encode(content), text=True)
