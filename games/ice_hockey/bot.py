"""A scripted player that sees what the detector sees. It chases the puck and shoots without aim."""

import dataclasses

import jax.numpy as jnp
import numpy as np

from games.atari import Atari
from games.contract import Action, TimeStep
from games.ice_hockey import scale

_HELD, _NEAR_ENOUGH = np.array([15, 2.25]), np.array([3.25, 1.75])  # in pixels
_MOVES = np.array([[7, 2, 6], [4, 0, 3], [9, 5, 8]])  # the joystick, by row and column
_FIRE, _FIRE_PERIOD = 1, 3


@dataclasses.dataclass(frozen=True)
class DetectedIceHockey(Atari):
    """Ice Hockey under the detector, with a bot."""

    def scripted(self, step: TimeStep) -> Action:
        """It fires only on every third step, so that its shots leave at many angles."""
        now = step.observation[0, -12:]
        positions, time = now[:10].reshape(5, 2) * scale.UNIT, jnp.rint(now[10] * scale.GAME_STEPS)
        gaps = positions[-1] - positions[:2] - scale.STICK
        gap = gaps[jnp.abs(gaps).sum(axis=1).argmin()]
        across, down = 1 + jnp.int32(jnp.sign(gap) * (jnp.abs(gap) > _NEAR_ENOUGH))
        fires = (jnp.abs(gap) < _HELD).all() & (time % _FIRE_PERIOD == 0)
        return {"action": jnp.where(fires, _FIRE, jnp.asarray(_MOVES)[down, across])[None]}
