"""The measures of the detector's observation, on which its bot and stored agents depend."""

import numpy as np

HISTORY, GAME_STEPS = 4, 2700
MIDDLE, UNIT = np.array([80, 105]), np.array([24, 40])
"""A position is its column and row on the screen, less `MIDDLE`, over `UNIT`."""

STICK = np.array([0, 17])
"""The pixels from the neck of one of the agent's skaters to the middle of a held puck's sweep."""
