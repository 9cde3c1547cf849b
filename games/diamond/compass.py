"""A torso for `obtain_diamond`'s symbols, which looks left, right, up and down with one network.

A dense layer on the raw view has a weight for each tile in each place. It learns each direction
anew. This torso shares its weights between them, and has a twentieth as many as an `mlp` of 256.
"""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from games.diamond import symbols
from games.diamond.symbols import FACING, MOVES
from games.entry import Torso

READS = symbols.OBSERVATIONS["symbolic"]
"""Any other part, such as the previous action, must be a vector."""
VIEW = symbols.PARTS["view"].shape

_dense = functools.partial(nn.Dense, kernel_init=nn.initializers.he_normal())


def suits(observation: Any) -> bool:
    """Whether a spec's observation has the parts that this torso reads, and no picture."""
    parts = observation if isinstance(observation, dict) else {}
    if not {*READS} <= {*parts} or parts["view"].shape != VIEW:
        return False
    return all(len(part.shape) == 1 for name, part in parts.items() if name != "view")


def _regions() -> np.ndarray:
    """`[4, 5, 63]`: for each direction, five weightings of the tiles that lie that way."""
    offsets = np.indices(VIEW[:2]).reshape(2, -1).T - np.array(VIEW[:2]) // 2
    ahead, aside = MOVES @ offsets.T, np.abs(MOVES[:, ::-1] @ offsets.T)
    steps = ahead - 1 + aside  # from the neighbour on that side
    near = [(ahead == 1) & (aside == 0), (ahead == 2) & (aside == 0), (ahead == 1) & (aside == 1)]
    far = (ahead >= 2) / (ahead >= 2).sum(axis=1, keepdims=True)
    return np.stack([*near, 2 * far, (ahead >= 1) * 0.25**steps], axis=1).astype(np.float32)


def survey(view: jax.Array) -> jax.Array:
    """`[N, 4, 105]`: how much of each kind of tile each direction has, from `[N, 7, 9, 21]`.

    A direction has its neighbour, the tile beyond that, the two corners, the land further off, and
    the nearness of the nearest: 1 for the neighbour, and about an eighth less for each step.
    """
    tiles, codes = view.reshape(len(view), -1, VIEW[2]), []
    for regions in _regions():
        # On a CPU, these sparse sums take a seventh of the time of one product of matrices.
        *sums, pull = (sum(r[i] * tiles[:, i] for i in np.flatnonzero(r)) for r in regions)
        codes += [*sums, jnp.log1p(4.0**8 * pull) / np.log(4.0**8)]
    return jnp.concatenate(codes, axis=-1).reshape(len(view), len(MOVES), -1)


class Compass(nn.Module):
    """Two layers for each direction's `survey`, and then one for the player's whole situation."""

    width: int

    @nn.compact
    def __call__(self, observation: dict[str, Any]) -> jax.Array:
        status, half = observation["status"], max(self.width // 2, 1)
        facing = status[:, FACING, None]
        parts = [observation["inventory"], status[:, : FACING.start], status[:, FACING.stop :]]
        parts += [observation[part] for part in sorted(observation) if part not in READS]
        own = nn.relu(_dense(half)(jnp.concatenate(parts, axis=-1)))

        heading = jnp.concatenate([facing, facing[:, np.array([1, 0, 3, 2])]], axis=-1)
        sides = _dense(self.width)(survey(observation["view"])) + _dense(self.width)(heading) / 4
        sides = nn.relu(sides + _dense(self.width, use_bias=False)(own)[:, None])
        sides = nn.relu(_dense(half)(sides))

        whole = jnp.concatenate([own, sides.mean(axis=1), (facing * sides).sum(axis=1)], axis=-1)
        whole = nn.relu(_dense(self.width)(whole))
        return jnp.concatenate([whole, sides.reshape(len(sides), -1)], axis=-1)


TORSO = Torso(suits, "obtain_diamond with --observation=symbolic", width=64, whole=Compass)
