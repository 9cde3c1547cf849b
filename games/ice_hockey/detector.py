"""Finds the skaters and the puck in Ice Hockey's pixels.

Kabaghe and Roy, "AI Agent for Ice Hockey Atari 2600", section 5.1. Objects are in the paper's
order: own upper, own lower, opponent's upper, opponent's lower, puck. A position is (column,
row) on the screen: a skater's neck, or the middle of the puck. The paper has no rule for an
object that is out of sight; here it stays where it was last seen.
"""

import jax
import numpy as np

from games.atari import Emulated
from games.ice_hockey import ram
from games.ice_hockey.scale import GAME_STEPS, HISTORY, MIDDLE, UNIT

FACE_OFF = np.array([[75, 40], [64, 88], [95, 110], [75, 160], [79.5, 114.5]], np.float32)

# The red channel alone tells the game's colours apart.
_BLUE_JERSEY, _YELLOW_JERSEY, _YELLOW_COLLAR, _BLACK = 45, 232, 210, 0
_TOP, _BOTTOM, _LEFT, _RIGHT = 30, 187, 32, 128  # all that a jersey or the puck can reach
_JERSEY_ROWS = 8
_PAUSE_STEPS = 32

# Where black can only be the puck: the ice without the two goal mouths.
_ICE = np.zeros((210, 160), bool)
_ICE[42:187, 32:128] = True
_ICE[42:46, 64:96] = _ICE[184:187, 64:96] = False


def detect(screens: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """`[N, 5, 2]` positions in `[N, 210, 160, 3]` screens, given those of the step before."""
    red = np.ascontiguousarray(screens[:, _TOP:_BOTTOM, _LEFT:_RIGHT, 0])
    own = _team(red == _BLUE_JERSEY, previous[:, 0:2])
    opponent = _team((red == _YELLOW_JERSEY) | (red == _YELLOW_COLLAR), previous[:, 2:4])
    puck = _puck((red == _BLACK) & _ICE[_TOP:_BOTTOM, _LEFT:_RIGHT], previous[:, 4])
    return np.concatenate([own, opponent, puck[:, None]], axis=1, dtype=np.float32)


def true_positions(memory: np.ndarray) -> np.ndarray:
    """`[N, 5, 2]`: what a perfect detector would say, from `[N, 128]` bytes of RAM."""
    corner_to_anchor = np.array([[8, 5]] * 4 + [[0.5, 0.5]], np.float32)
    return ram.screen_positions(memory)[:, [0, 2, 1, 3, 4]] + corner_to_anchor


def overlay(screen: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """A copy of one screen with a cross on each of its `[5, 2]` positions."""
    picture = screen.copy()
    colours = [(0, 255, 255)] * 2 + [(255, 0, 255)] * 2 + [(255, 96, 0)]
    for (column, row), colour in zip(np.rint(positions).astype(int), colours, strict=True):
        picture[row, column - 3 : column + 4] = picture[row - 3 : row + 4, column] = colour
    return picture


class Detector:
    """The paper's 48 numbers: five positions and two timers, for four steps, oldest first.

    Positions are scaled to about ±2 around the middle of the rink. The timers are the share of
    the game that has passed, and the time since the last goal, which stops at 1 when play
    resumes.
    """

    shape = jax.ShapeDtypeStruct((HISTORY * 12,), np.float32)
    needs_frames = False

    def __init__(self) -> None:
        self._positions = FACE_OFF[None]
        self._since_start = self._since_goal = np.zeros(1)
        self._history = np.zeros((1, HISTORY, 12), np.float32)

    def __call__(self, emulated: Emulated) -> np.ndarray:
        first = emulated.first
        self._since_start = np.where(first, 0, self._since_start + 1)
        self._since_goal = np.where(first | (emulated.reward != 0), 0, self._since_goal + 1)
        previous = np.where(first[:, None, None], FACE_OFF, self._positions)
        self._positions = detect(emulated.screens(), previous)

        now = np.column_stack(
            [
                ((self._positions - MIDDLE) / UNIT).reshape(len(first), -1),
                self._since_start / GAME_STEPS,
                np.minimum(self._since_goal / _PAUSE_STEPS, 1),
            ]
        )[:, None]
        earlier = np.where(first[:, None, None], now, self._history[:, 1:])
        self._history = np.concatenate([earlier, now], axis=1, dtype=np.float32)
        return self._history.reshape(len(first), -1)


def _team(jersey: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """`[N, 2, 2]`: the upper and the lower skater in a `[N, H, W]` mask of one team's jerseys.

    The console draws both with one sprite, so they never share a row.
    """
    rows = jersey.any(axis=2)
    index = np.arange(rows.shape[1])
    upper = rows.argmax(axis=1)
    below = rows & (index >= upper[:, None] + 2 * _JERSEY_ROWS)
    both = below.any(axis=1)
    necks = np.stack([upper, np.where(both, below.argmax(axis=1), upper)], axis=1)

    chest = np.minimum(necks[..., None] + np.arange(_JERSEY_ROWS), index[-1])
    columns = jersey[np.arange(len(rows))[:, None, None], chest].sum(axis=2)
    found = np.stack([_mean_index(columns) + _LEFT, necks + _TOP], axis=-1)

    # A lone jersey belongs to the skater who was nearer to it.
    nearer = np.abs(found - previous).sum(axis=-1).argmin(axis=1)
    seen = both[:, None] | (rows.any(axis=1)[:, None] & (nearer[:, None] == np.arange(2)))
    return np.where(seen[..., None], found, previous)


def _puck(black: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """`[N, 2]`: the middle of a `[N, H, W]` mask."""
    rows, columns = black.any(axis=2), black.any(axis=1)
    found = np.stack([_mean_index(columns) + _LEFT, _mean_index(rows) + _TOP], axis=-1)
    return np.where(rows.any(axis=1, keepdims=True), found, previous)


def _mean_index(counts: np.ndarray) -> np.ndarray:
    return (counts * np.arange(counts.shape[-1])).sum(axis=-1) / np.maximum(counts.sum(axis=-1), 1)
