"""More training data from the same games, by turning and mirroring their boards."""

import jax
import jax.numpy as jnp

from agents.unroll import Unroll
from games.capabilities import Symmetries


@jax.jit
def reflect(unroll: Unroll, symmetries: Symmetries, key: jax.Array) -> Unroll:
    """Each column under a symmetry that is drawn for it."""
    drawn = jax.random.randint(key, unroll.value.shape[1:], 0, len(symmetries.cells))
    cells, moves = symmetries.cells[drawn], symmetries.moves[drawn]
    columns = jnp.arange(len(drawn))[:, None]

    def board(seen: dict[str, jax.Array]) -> dict[str, jax.Array]:
        x = seen["board"]
        flat = x.reshape(*x.shape[:2], cells.shape[1], -1)
        return seen | {"board": flat[:, columns, cells].reshape(x.shape)}

    def moved(action: jax.Array) -> jax.Array:
        """A label of −1 stays."""
        return jnp.where(action < 0, action, (moves == action[..., None]).argmax(axis=-1))

    seen = unroll.steps.observation
    legal, logits = jax.tree.map(
        lambda x: x[:, columns, moves], (unroll.steps.legal, unroll.logits)
    )
    return unroll._replace(
        steps=unroll.steps._replace(
            observation=tuple(map(board, seen)) if isinstance(seen, tuple) else board(seen),
            legal=legal,
        ),
        action=jax.tree.map(moved, unroll.action),
        logits=logits,
    )
