"""Where Ice Hockey keeps its state in RAM.

Skaters are numbered 0 to 3: own upper, opponent's upper, own lower, opponent's lower. The agent
is blue and defends the top. RAM's y grows upwards. The addresses of positions and facing are
OCAtari's; the others were read off recorded games, and tests hold them to their meaning.
"""

import numpy as np

PAUSE = 5  # 255 in play; counts down after a goal
SWING = slice(30, 34)  # each skater's pose in a shot
PUCK_X, PUCK_Y = 52, 91
SKATER_Y = slice(53, 57)
SKATER_X = slice(57, 61)
FACING = slice(61, 65)  # 0 or 255
HOLDER = 90  # the skater who has the puck, or 255
PUCK_SPEED = slice(96, 98)  # y and x, in signed whole pixels for every two frames
PUCK_SPEED_FRACTION = slice(98, 100)  # in 256ths
CONTROLLED = slice(108, 110)  # the skater whom each team's joystick moves

_LENGTH = 148  # twice the y of the face-off spot
_X = [*range(SKATER_X.start, SKATER_X.stop), PUCK_X]
_Y = [*range(SKATER_Y.start, SKATER_Y.stop), PUCK_Y]
# A held puck sweeps from 9 left to 18 right of a skater's x, so his middle is at +4.5.
_TO_MIDDLE = np.array([[4.5, 0]] * 4 + [[0, 0]], np.float32)
_SCREEN_ORIGIN = np.array([[-13, 168]] * 4 + [[-10, 188]], np.float32)


def positions(ram: np.ndarray) -> np.ndarray:
    """`[N, 5, 2]`: (x, y) on the ice of the four skaters' middles and the puck."""
    return _stored(ram) + _TO_MIDDLE


def screen_positions(ram: np.ndarray) -> np.ndarray:
    """`[N, 5, 2]`: (column, row) of the top left corners of the five sprites."""
    return _stored(ram) * np.array([1, -1], np.float32) + _SCREEN_ORIGIN


def in_play(ram: np.ndarray) -> np.ndarray:
    """`[N]`: false during the stop after a goal."""
    return ram[:, PAUSE] == 255


def controlled(ram: np.ndarray) -> np.ndarray:
    """`[N, 2]`: the skater under each team's control."""
    return ram[:, CONTROLLED] & 3


def possession(ram: np.ndarray) -> np.ndarray:
    """`[N]`: +1 if the agent's team has the puck, −1 if the opponent's has, else 0."""
    return np.where(ram[:, HOLDER] < 4, 1 - 2 * (ram[:, HOLDER] & 1).astype(np.float32), 0)


def mirrored(ram: np.ndarray) -> np.ndarray:
    """The addresses above as they would be with the teams exchanged and the rink upside down."""
    other = ram.copy()
    for skaters in (SWING, SKATER_X, FACING):
        other[:, skaters] = ram[:, skaters][:, ::-1]
    other[:, SKATER_Y] = _LENGTH - ram[:, SKATER_Y][:, ::-1]
    other[:, PUCK_Y] = _LENGTH - ram[:, PUCK_Y]
    other[:, HOLDER] = np.where(ram[:, HOLDER] < 4, 3 - ram[:, HOLDER], ram[:, HOLDER])
    other[:, CONTROLLED] = 3 - controlled(ram)[:, ::-1]
    whole, fraction = PUCK_SPEED.start, PUCK_SPEED_FRACTION.start
    speed = -(256 * ram[:, whole].astype(int) + ram[:, fraction]) % 2**16
    other[:, whole], other[:, fraction] = np.divmod(speed, 256)
    return other


def _stored(ram: np.ndarray) -> np.ndarray:
    return np.stack([ram[:, _X], ram[:, _Y]], axis=-1).astype(np.float32)
