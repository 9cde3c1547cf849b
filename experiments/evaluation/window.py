"""A window that shows a game at its real speed, and reads the keyboard and a gamepad."""

import contextlib
import functools
import os
import sys
import time
from typing import Any

import numpy as np

from experiments.errors import UserError
from experiments.runs.stopping import Stop
from games import Spec, TimeStep
from games.capabilities import HasControls
from games.contract import Action
from games.outside import extras
from games.people.pads import REACH, Pad
from games.situation import Choose, Insider, Situation

KEYS = (
    "Arrows: the stick. X or space: A, or fire. C: B. Z: Z. Q and E: L and R. Enter: START. "
    "I J K L: the C buttons. W A S D: the D-pad. Escape ends."
)
_STICK = {"LEFT": Pad(x=-REACH), "RIGHT": Pad(x=REACH), "UP": Pad(y=REACH), "DOWN": Pad(y=-REACH)}
_KEYS = {"x": "A", "SPACE": "A", "c": "B", "z": "Z", "q": "L", "e": "R", "RETURN": "START"}
_KEYS |= {"i": "C_UP", "j": "C_LEFT", "k": "C_DOWN", "l": "C_RIGHT"}
_KEYS |= {"w": "D_UP", "a": "D_LEFT", "s": "D_DOWN", "d": "D_RIGHT"}
# SDL names every gamepad's buttons as an Xbox controller's.
_GAMEPAD = {"A": "A", "X": "B", "B": "B", "Y": "C_UP", "START": "START"}
_GAMEPAD |= {"LEFTSHOULDER": "Z", "RIGHTSHOULDER": "R", "BACK": "L"}
_GAMEPAD |= {f"DPAD_{way}": f"D_{way}" for way in _STICK}
_HEIGHT, _AXIS = 720, 32767


class Window(contextlib.ExitStack):
    """Opens with its first picture.

    Attributes:
        closed: The person wants to stop.
    """

    def __init__(self, title: str, per_second: float) -> None:
        super().__init__()
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        self._pygame = pygame = extras.load("pygame", "play", "A window")
        self._controllers = extras.load("pygame._sdl2.controller", "play", "A window")
        self.callback(pygame.quit)
        with contextlib.suppress(pygame.error):
            pygame.display.init()
        driver = pygame.display.get_driver() if pygame.display.get_init() else None
        if driver in (None, "offscreen", "dummy") and driver != os.environ.get(
            "SDL_VIDEODRIVER", ""
        ):
            self.close()
            raise UserError("There is no display to open a window on. Check DISPLAY.")
        self._controllers.init()
        self.callback(self._controllers.quit)  # pygame.quit leaves it half open for the next window
        pygame.display.set_caption(title)
        self._period, self._due = 1 / per_second, 0.0
        self._gamepad: Any = None
        self._tapped: set[int] = set()
        self.closed = False

    def show(self, picture: np.ndarray) -> None:
        """Draws `uint8[H, W, 3]` on a 4:3 screen, and waits until the next step is due."""
        pygame = self._pygame
        size = (_HEIGHT * 4 // 3, _HEIGHT)
        screen = pygame.display.get_surface() or pygame.display.set_mode(size, pygame.RESIZABLE)
        surface = pygame.surfarray.make_surface(picture.swapaxes(0, 1))
        screen.blit(pygame.transform.scale(surface, screen.get_size()), (0, 0))
        pygame.display.flip()
        now = time.monotonic()
        self._due = max(self._due + self._period, now)  # time that was lost is not made up for
        time.sleep(self._due - now)

    def read(self) -> Pad:
        """What is held, or was tapped since the last call."""
        pygame = self._pygame
        events = pygame.event.get()
        kinds = {event.type for event in events}
        self._tapped = {event.key for event in events if event.type == pygame.KEYDOWN}
        self.closed |= pygame.QUIT in kinds or self.tapped("ESCAPE")
        if kinds & {pygame.JOYDEVICEADDED, pygame.JOYDEVICEREMOVED}:
            found = filter(self._controllers.is_controller, range(self._controllers.get_count()))
            self._gamepad = next(map(self._controllers.Controller, found), None)

        held = pygame.key.get_pressed()
        keys = _STICK | {key: Pad(frozenset({button})) for key, button in _KEYS.items()}
        codes = {getattr(pygame, f"K_{key}"): pad for key, pad in keys.items()}
        pads = [pad for code, pad in codes.items() if held[code] or code in self._tapped]
        return functools.reduce(Pad.with_, pads, self._read_gamepad())

    def tapped(self, key: str) -> bool:
        """Whether the latest `read` found that this key had gone down."""
        return getattr(self._pygame, f"K_{key}") in self._tapped

    def _read_gamepad(self) -> Pad:
        if not (gamepad := self._gamepad):
            return Pad()

        def axis(name: str) -> float:
            return gamepad.get_axis(getattr(self._pygame, f"CONTROLLER_AXIS_{name}")) / _AXIS

        held = {
            ours
            for theirs, ours in _GAMEPAD.items()
            if gamepad.get_button(getattr(self._pygame, f"CONTROLLER_BUTTON_{theirs}"))
        }
        held |= {"Z"} if max(axis("TRIGGERLEFT"), axis("TRIGGERRIGHT")) > 0.5 else set()
        return Pad(frozenset(held), round(REACH * axis("LEFTX")), -round(REACH * axis("LEFTY")))


class AtControls(contextlib.ExitStack, Insider):
    """A person at a window, who plays one game that `HasControls`.

    Attributes:
        closed: The person, or a signal, wants to stop.
    """

    deterministic = False
    closed = False

    def __init__(self, title: str, spec: Spec) -> None:
        super().__init__()
        self._window = self.enter_context(Window(title, spec.steps_per_second))

    def sit(self, situation: Situation, seats: np.ndarray, seed: int) -> Choose:
        stop, game = self.enter_context(Stop(patient=True)), situation.game
        assert isinstance(game, HasControls)
        print(KEYS, file=sys.stderr)

        def choose(step: TimeStep) -> Action:
            self._window.show(situation.pool.render())
            chosen = game.action_for(self._window.read(), int(seats[0]))
            self.closed = self._window.closed or stop.requested
            return {head: np.full(step.reward.shape, a, np.int32) for head, a in chosen.items()}

        return choose
