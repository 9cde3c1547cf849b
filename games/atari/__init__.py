"""Every Atari game of envpool, from pixels or RAM.

The protocol: frame skip 4, up to 30 no-ops and a press of fire at the start, the minimal action
set, the game's own unclipped score, and episodes that outlast a lost life and are cut at
108,000 frames (Machado et al., "Revisiting the Arcade Learning Environment", who also propose
sticky actions at 0.25).
"""

from games.atari.game import Atari as Atari
from games.atari.observers import Emulated as Emulated
from games.atari.observers import Observer as Observer
from games.atari.observers import Pixels as Pixels
from games.atari.observers import Ram as Ram
from games.atari.protocol import FRAME_SKIP as FRAME_SKIP
from games.atari.protocol import MAX_NOOPS as MAX_NOOPS
from games.atari.protocol import MAX_STEPS as MAX_STEPS
from games.atari.protocol import emulators as emulators
from games.atari.protocol import names as names
