"""One frame of Slime Volleyball, by the rules and with the constants of `slimevolleygym`.

The net stands at x = 0. The first seat's slime is on its right.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

FRAMES_PER_SECOND = 30
WALL, GROUND, NET_TOP = 24.0, 1.5, 3.5
BALL_RADIUS, SLIME_RADIUS, NET_RADIUS = 0.5, 1.5, 0.5
SIDES = np.array([1, -1])
"""The sign of x in each seat's half."""

_DT, _GRAVITY = 1 / FRAMES_PER_SECOND, 29.4
_RUN, _JUMP, _FASTEST = 17.5, 13.5, 22.5
_NUDGE = 0.1
_CLEAR = _NUDGE * _DT
"""How far from a wall the ball is put when it bounces."""

_SERVE_FRAMES = 30


class Body(NamedTuple):
    """The ball, or the two slimes with `[2]` in each field."""

    x: jax.Array
    y: jax.Array
    vx: jax.Array
    vy: jax.Array


class Court(NamedTuple):
    """All that moves. A served ball hangs in the air for `wait` more frames."""

    ball: Body
    slimes: Body
    wait: jax.Array


def start(key: jax.Array) -> Court:
    still = jnp.zeros(2)
    slimes = Body(still + SIDES * WALL / 2, still + GROUND, still, still)
    return Court(serve(key), slimes, jnp.int32(_SERVE_FRAMES))


def serve(key: jax.Array) -> Body:
    """A ball above the net, thrown upwards to either side."""
    vx, vy = jax.random.uniform(key, (2,), minval=np.array([-20, 10]), maxval=np.array([20, 25]))
    return Body(jnp.zeros(()), jnp.zeros(()) + WALL / 2, vx, vy)


def frame(court: Court, run: jax.Array, jump: jax.Array, served: Body) -> tuple[Court, jax.Array]:
    """The next court, and the first seat's point: +1, −1 or 0.

    Args:
        run: `[2]`, −1 towards the net, +1 away from it, or 0.
        jump: `[2]`, which acts only on the ground.
        served: The next ball, if this one lands.
    """
    slimes = _move(court.slimes, run, jump)
    ball = choose(court.wait > 0, court.ball, _fly(court.ball))
    for seat in (1, 0):
        ball = _bounce(ball, Body(*(field[seat] for field in slimes)), SLIME_RADIUS)
    ball = _bounce(ball, Body(*jnp.array([0, NET_TOP, 0, 0])), NET_RADIUS)
    ball = _rebound(
        ball, jnp.abs(ball.x) >= WALL - BALL_RADIUS, ball.x, WALL - BALL_RADIUS - _CLEAR
    )
    landed = ball.y <= GROUND + BALL_RADIUS
    point = jnp.where(landed, jnp.where(ball.x <= 0, 1, -1), 0)

    # No ball is fast enough to reach the original's ceiling, which leaves the sides of the net.
    before, reach = court.ball.x, NET_RADIUS + BALL_RADIUS
    crossed = (jnp.abs(before) > reach) & (jnp.sign(before) * ball.x <= reach)
    ball = _rebound(ball, crossed & (ball.y <= NET_TOP), before, reach + _CLEAR)
    wait = jnp.where(landed, _SERVE_FRAMES, jnp.maximum(court.wait - 1, 0))
    return Court(choose(landed, served, ball), slimes, wait), point


def choose[T](condition: jax.Array, new: T, old: T) -> T:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), new, old)


def _move(slimes: Body, run: jax.Array, jump: jax.Array) -> Body:
    vy = jnp.where(slimes.y <= GROUND + _CLEAR, _JUMP * jump, slimes.vy - _GRAVITY * _DT)
    y, away = slimes.y + vy * _DT, slimes.x * SIDES + _RUN * run * _DT
    nearest, farthest = NET_RADIUS + SLIME_RADIUS, WALL - SLIME_RADIUS
    is_free = (nearest < away) & (away < farthest)
    return Body(
        x=SIDES * away.clip(nearest, farthest),
        y=jnp.maximum(y, GROUND),
        vx=SIDES * _RUN * run * is_free,
        vy=vy * (y > GROUND),
    )


def _fly(ball: Body) -> Body:
    vy = ball.vy - _GRAVITY * _DT
    brake = jnp.minimum(_FASTEST * jax.lax.rsqrt(ball.vx**2 + vy**2), 1)
    vx, vy = brake * ball.vx, brake * vy
    return Body(ball.x + vx * _DT, ball.y + vy * _DT, vx, vy)


def _bounce(ball: Body, disc: Body, radius: float) -> Body:
    """An elastic bounce off a heavy disc, which pushes the ball out in whole nudges."""
    dx, dy = ball.x - disc.x, ball.y - disc.y
    distance = jnp.sqrt(dx**2 + dy**2)
    nx, ny, overlap = dx / distance, dy / distance, radius + BALL_RADIUS - distance
    push = _NUDGE * jnp.ceil(overlap / _NUDGE)
    kick = -2 * ((ball.vx - disc.vx) * nx + (ball.vy - disc.vy) * ny)
    bounced = Body(ball.x + push * nx, ball.y + push * ny, ball.vx + kick * nx, ball.vy + kick * ny)
    return choose(overlap > 0, bounced, ball)


def _rebound(ball: Body, hit: jax.Array, side: jax.Array, place: float) -> Body:
    """Off an upright surface, to `place` on that `side` of the court."""
    return choose(hit, ball._replace(x=jnp.sign(side) * place, vx=-ball.vx), ball)
