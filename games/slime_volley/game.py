"""Slime Volleyball for two, with the original's observations and actions."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from games.contract import Action, Spec, TimeStep
from games.people.pads import REACH, Pad
from games.slime_volley import physics, picture
from games.slime_volley.physics import SIDES, Court

HOLD = 3
"""The frames for which an action is held."""

LIVES, MAX_FRAMES = 5, 3000
# Stand, forward, forward jump, jump, backward jump and backward. Forward is towards the net.
_RUN, _JUMP = np.array([0, -1, -1, 0, 1, 1]), np.array([0, 0, 1, 1, 1, 0])


class State(NamedTuple):
    court: Court
    lives: jax.Array
    frames: jax.Array


@dataclasses.dataclass(frozen=True)
class SlimeVolley:
    """A point pays ±1. A match ends when a side has lost five, or after 100 seconds."""

    hold: int = HOLD

    @property
    def spec(self) -> Spec:
        return Spec(
            observation=jax.ShapeDtypeStruct((12,), jnp.float32),
            actions={"action": len(_RUN)},
            players=2,
            has_winner=True,
            steps_per_second=physics.FRAMES_PER_SECOND / self.hold,
        )

    def init(self, key: jax.Array) -> tuple[State, TimeStep]:
        state = State(physics.start(key), jnp.full(2, LIVES, jnp.int32), jnp.int32(0))
        return state, TimeStep.of(self.spec, _observe(state.court))

    def step(self, state: State, action: Action, key: jax.Array) -> tuple[State, TimeStep]:
        run, jump = (jnp.asarray(table)[action["action"]] for table in (_RUN, _JUMP))
        served = physics.serve(key)

        def frame(courts: tuple[Court, Court], _: None) -> tuple[tuple[Court, Court], jax.Array]:
            after, point = physics.frame(courts[1], run, jump, served)
            return (courts[1], after), point

        (before, court), points = jax.lax.scan(frame, (state.court,) * 2, length=self.hold)
        # On the frame of a point, the original shows the frame before it again.
        shown = physics.choose(points[-1] != 0, before, court)
        reward = SIDES * points.sum()
        state = State(court, state.lives - (reward < 0), state.frames + self.hold)
        over = state.lives.min() == 0
        late = (state.frames >= MAX_FRAMES) & ~over
        step = TimeStep.of(self.spec, _observe(shown), reward, terminated=over, truncated=late)
        return state, step

    def render(self, state: State) -> jax.Array:
        return picture.draw(state.court, state.lives)

    def action_for(self, pad: Pad, seat: int) -> dict[str, int]:
        """Left and right run, and up jumps."""
        sticks = zip(REACH * SIDES[seat] * _RUN, REACH * _JUMP, strict=True)
        return {"action": pad.nearest([Pad(x=int(x), y=int(y)) for x, y in sticks])}


def _observe(court: Court) -> jax.Array:
    """`[2, 12]`: a slime, the ball and the other slime, each with x away from the net."""
    mirror = np.stack([SIDES, np.ones(2), SIDES, np.ones(2)], axis=1)
    slimes, ball = mirror * jnp.stack(court.slimes, axis=1), mirror * jnp.stack(court.ball)
    return jnp.concatenate([slimes, ball, slimes[::-1]], axis=1) / 10
