"""The torso `rink`: what is worth working out from the detector's numbers, before any layer."""

import jax
import jax.numpy as jnp
import numpy as np

from games.entry import Torso
from games.ice_hockey.scale import HISTORY, STICK, UNIT

INPUTS = 48


def features(seen: jax.Array) -> jax.Array:
    """`[B, D]` from `[B, 48 + more]`. Anything more, such as a previous action, passes through.

    A pixel decides a shot, but is a twenty-fourth of the detector's unit, and motion is a small
    difference of large inputs. So this adds motion, the way to the puck, and fine codes of both.
    """
    history = seen[:, :INPUTS].reshape(len(seen), HISTORY, -1)
    pixels = history[..., :10].reshape(*history.shape[:2], 5, 2) * UNIT
    now, motion = pixels[:, -1], jnp.diff(pixels, axis=1).clip(-12, 12)  # a face-off is no speed
    to_puck = now[:, 4:] - now[:, :4] - STICK
    is_forward = jnp.abs(to_puck[:, 1]).sum(axis=1) < jnp.abs(to_puck[:, 0]).sum(axis=1)

    def of_nearer(x: jax.Array) -> jax.Array:
        return jnp.where(is_forward[:, None], x[:, 1], x[:, 0])

    gap, own_motion = of_nearer(to_puck), of_nearer(motion[:, -1])
    held = _bumps(gap[:, 1], -4, 4, 3)[:, 1:2]
    parts = [
        history[:, -1].at[:, 10].set(0),  # the clock changes nothing but when the game ends
        motion / 4,
        jnp.tanh(to_puck / 16),
        jnp.tanh((now[:, 2:4] - of_nearer(now)[:, None]) / 16),
        is_forward,
        gap / 30,
        jnp.tanh(gap / 4),
        own_motion / 4,
        (motion[:, -1, 4] - own_motion) / 4,
        _bumps(now[:, 4, 0], -48, 48, 12),
        _bumps(now[:, 4, 1], -63, 82, 12),
        _bumps(gap[:, 1], -9, 9, 7),
        _bumps(gap[:, 0], -15, 15, 12) * held,
        seen[:, INPUTS:],
    ]
    return jnp.concatenate([jnp.float32(x.reshape(len(seen), -1)) for x in parts], axis=1)


def _bumps(x: jax.Array, low: float, high: float, count: int) -> jax.Array:
    """`[B, count]`: a one-hot code that is shared between the two nearest places."""
    place = (x[:, None] - low) / (high - low) * (count - 1)
    return jax.nn.relu(1 - jnp.abs(place - np.arange(count)))


TORSO = Torso(
    suits=lambda observation: jax.tree.leaves(observation)[0].shape == (INPUTS,),
    needs="Ice Hockey with --observation=detector",
    width=256,
    features=features,
)
