"""Every Atari game of envpool, from pixels or RAM.

The protocol: frame skip 4, up to 30 no-ops and a press of fire at the start, the minimal action
set, the game's own unclipped score, and episodes that outlast a lost life and are cut at
108,000 frames (Machado et al., "Revisiting the Arcade Learning Environment", who also propose
sticky actions at 0.25).
"""

from games.atari.game import Atari
from games.atari.observers import Emulated, Observer, Pixels, Ram
from games.atari.protocol import FRAME_SKIP, MAX_NOOPS, MAX_STEPS, emulators, names, rom_name

__all__ = [
    "FRAME_SKIP",
    "MAX_NOOPS",
    "MAX_STEPS",
    "Atari",
    "Emulated",
    "Observer",
    "Pixels",
    "Ram",
    "emulators",
    "names",
    "rom_name",
]
