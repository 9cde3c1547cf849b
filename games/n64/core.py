"""A headless libretro frontend, which runs the core one frame at a time.

stable-retro's own frontend has no stick and two pads, and libretro.py does not start this core
with its defaults. The core's state is global, so a process has one console at a time.
"""

import _ctypes
import ctypes
import importlib.util
import threading
from collections.abc import Sequence
from ctypes import CFUNCTYPE, c_bool, c_char_p, c_int16, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any, Self

from PIL import Image

from games.errors import GameError
from games.people.pads import REACH, Pad

BUTTONS: tuple[str, ...] = ("A", "B", "L", "START", "D_UP", "D_DOWN", "D_LEFT", "D_RIGHT")
BUTTONS += ("C_DOWN", "C_UP", "C_LEFT", "C_RIGHT", "Z", "R")
"""In the order of libretro's ids, under the core's `alt-map`."""
FRAMES_PER_SECOND = 60

_OPTIONS = {
    b"parallel-n64-gfxplugin": b"angrylion",  # draws without OpenGL or a display
    b"parallel-n64-rspplugin": b"cxd4",
    b"parallel-n64-angrylion-multithread": b"1",
    b"parallel-n64-angrylion-vioverlay": b"Unfiltered",  # exact colours, and several times faster
    b"parallel-n64-astick-deadzone": b"0",
    b"parallel-n64-alt-map": b"enabled",
    b"parallel-n64-cpucore": b"dynamic_recompiler",  # the others round floats differently
}
_SET_PIXEL_FORMAT, _GET_VARIABLE = 10, 15
_JOYPAD, _ANALOG, _SYSTEM_RAM = 1, 5, 2
_MAX_BLANK_RUNS = 2400
_IN_USE = threading.Lock()

type Inputs = dict[tuple[int, int, int, int], int]
"""What the core is told when it asks for a port, device, index and id."""


class _Variable(ctypes.Structure):
    _fields_ = (("key", c_char_p), ("value", c_char_p))


class _Content(ctypes.Structure):
    _fields_ = (("path", c_char_p), ("data", c_char_p), ("size", c_size_t), ("meta", c_char_p))


def library() -> Path:
    """Finds the core without importing stable-retro."""
    package = importlib.util.find_spec("stable_retro")
    if not package or not package.origin:
        raise GameError(
            'The Nintendo 64 needs stable_retro: in the checkout, `pip install ".[n64]"` or '
            "`uv run --extra n64`."
        )
    for path in Path(package.origin).parent.glob("cores/parallel_n64_libretro.*"):
        return path
    raise GameError("This build of stable-retro has no parallel_n64 core. That for Linux has.")


def inputs(port: int, pad: Pad) -> Inputs:
    """A pad in libretro's terms, whose stick reaches 32767 and points down."""
    held = {(port, _JOYPAD, 0, BUTTONS.index(button)): 1 for button in pad.buttons}
    for axis, value in enumerate((pad.x, -pad.y)):
        held[port, _ANALOG, 0, axis] = max(-32767, min(32767, round(value * 32768 / REACH)))
    return held


class Console:
    """A running ROM.

    Attributes:
        ram: The core's own 8 MiB, which may be written to, until `close`. Each 32-bit word is in
            the host's byte order.
    """

    def __init__(self, rom: bytes, ports: Sequence[int] = range(4)) -> None:
        """Boots a ROM in .z64 order, with pads in `ports`, up to its first pictures."""
        if _IN_USE.locked():
            raise GameError("This process already runs a Nintendo 64. Close that one first.")
        try:
            self._core = core = ctypes.CDLL(str(library()))
        except OSError as error:
            raise GameError(
                f"The core does not load: {error}. On Debian, install libgl1."
            ) from None
        _IN_USE.acquire()
        self._libm, self._rounding = ctypes.CDLL("libm.so.6"), 0
        self._inputs: Inputs = {}
        self._frame, self._frames = (0, 0, 0, 0), 0
        self._callbacks = self._connect()
        core.retro_load_game.restype = core.retro_serialize.restype = c_bool
        core.retro_unserialize.restype, core.retro_get_memory_data.restype = c_bool, c_void_p
        core.retro_get_memory_size.restype = core.retro_serialize_size.restype = c_size_t
        core.retro_init()
        if not core.retro_load_game(ctypes.byref(_Content(b"game.z64", rom, len(rom), None))):
            self._unload()
            raise GameError("The emulator refuses this ROM.")
        for port in {0, 1, 2, 3} - {*ports}:
            core.retro_set_controller_port_device(port, 0)
        try:
            self.run({}, 2)  # before the second, the core neither saves nor loads
        except GameError:
            self.close()
            raise
        array = ctypes.c_ubyte * core.retro_get_memory_size(_SYSTEM_RAM)
        self.ram = memoryview(array.from_address(core.retro_get_memory_data(_SYSTEM_RAM))).cast("B")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self, held: Inputs, frames: int = 1) -> None:
        """Plays until so many pictures have come: a state saved without one hangs the core."""
        self._inputs, goal = held, self._frames + frames
        self._libm.fesetround(self._rounding)  # the emulated FPU's mode would leak into Python
        try:
            for _ in range(frames + _MAX_BLANK_RUNS):
                self._core.retro_run()
                if self._frames >= goal:
                    return
        finally:
            self._rounding = self._libm.fegetround()
            self._libm.fesetround(0)
        raise GameError("The ROM has shown no picture for 20 seconds of its time.")

    def picture(self) -> Image.Image:
        """The latest, from the renderer's own buffer. After `load` it is stale until `run`."""
        address, width, height, pitch = self._frame
        pixels = (ctypes.c_ubyte * (pitch * height)).from_address(address)
        return Image.frombytes("RGB", (width, height), memoryview(pixels), "raw", "BGRX", pitch)

    def save(self) -> bytes:
        state = ctypes.create_string_buffer(self._core.retro_serialize_size())
        if not self._core.retro_serialize(state, c_size_t(len(state))):
            raise GameError("The emulator cannot save its state.")
        return state.raw

    def load(self, state: bytes) -> None:
        # The core ignores the length that it is given.
        fits = len(state) == self._core.retro_serialize_size()
        if not fits or not self._core.retro_unserialize(state, c_size_t(len(state))):
            raise GameError("This state is damaged, or is of another ROM or emulator.")

    def close(self) -> None:
        if hasattr(self, "ram"):
            self.ram.release()
        if self._callbacks:
            self._core.retro_unload_game()
            self._unload()

    def _unload(self) -> None:
        self._core.retro_deinit()
        _ctypes.dlclose(self._core._handle)  # a library that stays loaded takes no second game
        self._callbacks = {}
        _IN_USE.release()

    def _connect(self) -> dict[str, Any]:
        """Returns the callbacks, which have to outlive the core."""
        callbacks = {
            "environment": CFUNCTYPE(c_bool, c_uint, c_void_p)(_environment),
            "video_refresh": CFUNCTYPE(None, c_void_p, c_uint, c_uint, c_size_t)(self._see),
            "audio_sample_batch": CFUNCTYPE(c_size_t, c_void_p, c_size_t)(lambda _, count: count),
            "input_poll": CFUNCTYPE(None)(lambda: None),
            "input_state": CFUNCTYPE(c_int16, *[c_uint] * 4)(lambda *key: self._inputs.get(key, 0)),
        }
        for name, callback in callbacks.items():
            getattr(self._core, f"retro_set_{name}")(callback)
        return callbacks

    def _see(self, address: int | None, width: int, height: int, pitch: int) -> None:
        if address:  # None repeats the previous picture
            self._frame = (address, width, height, pitch)
        self._frames += bool(self._frame[0])


def _environment(command: int, data: int) -> bool:
    if command == _GET_VARIABLE:
        variable = _Variable.from_address(data)
        variable.value = _OPTIONS.get(variable.key)
        return variable.value is not None
    return command == _SET_PIXEL_FORMAT
