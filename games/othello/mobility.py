"""A torso for Othello that tries each legal move, and counts what players of the game count.

Those are mobility, frontier, corners, stable edges and parity; see Rose, "Othello: A Minute to
Learn, A Lifetime to Master". The network learns what each is worth in the position at hand.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from games.cpu import barrier
from games.entry import Torso
from games.othello.bitboards import Bits, around, flips, moves

_TRIED = 18
"""The most moves that are tried. The rare further ones get no score of their own."""

_PER_MOVE, _CELLS = 32, 64
_ON_EDGES = np.isin(np.divmod(np.arange(_CELLS), 8), (0, 7))
_CORNERS, _EDGES = Bits.of(_ON_EDGES.all(axis=0)), Bits.of(_ON_EDGES.any(axis=0))


class Mobility(nn.Module):
    """Gives the features of a position, and a score for each move that adds to its logit."""

    width: int
    trunk: Any

    @nn.compact
    def __call__(self, seen: dict[str, jax.Array]) -> tuple[jax.Array, jax.Array]:
        position, changes, cells = barrier(_figures(seen["board"].reshape(-1, _CELLS, 2)))
        x = self.trunk(self.width, name="trunk")(jnp.hstack([position, seen["turn"]]))
        context = nn.Embed(_CELLS, _PER_MOVE)(cells.clip(0)) + nn.Dense(_PER_MOVE)(x)[:, None]
        parts = nn.relu(nn.Dense(_PER_MOVE)(changes) + context), changes
        starts = nn.initializers.normal(1e-3), nn.initializers.normal(0.1)
        worth = (
            nn.Dense(part.shape[-1], kernel_init=starts[0], bias_init=starts[1], name=name)(x)
            for part, name in zip(parts, ("policy_learnt", "policy_counted"), strict=True)
        )
        scores = sum((part * w[:, None]).sum(axis=-1) for part, w in zip(parts, worth, strict=True))
        likely = jax.nn.softmax(jax.lax.stop_gradient(scores), where=cells >= 0)
        outlook = jnp.hstack([x, (likely[..., None] * changes).sum(axis=1)])
        places = jnp.arange(len(x))[:, None], jnp.where(cells >= 0, cells, _CELLS + 1)
        logits = jnp.zeros((len(x), _CELLS + 1)).at[places].add(scores, mode="drop")
        return jnp.hstack([x, nn.relu(nn.Dense(64)(outlook))]), logits


def _figures(board: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Of the mover's `[N, 64, 2]` boards: `[N, F]`, `[N, K, G]` for K moves, and their cells."""
    own, other = Bits.of(board[..., 0]), Bits.of(board[..., 1])
    before, ours, theirs = _counts(own, other)
    left = (~(own | other)).count()
    planes = [board[..., 0], board[..., 1], ours.cells(), theirs.cells()]
    position = jnp.hstack([*planes, jnp.stack([*before, left / 30, left % 2], axis=-1)])

    move = barrier(ours.each(_TRIED))
    own, other, theirs = jax.tree.map(lambda x: x[:, None], (own, other, theirs))
    turned, empty = barrier(flips(move, own, other)), ~(own | other)
    after, next_moves, replies = _counts(own | turned | move, other & ~turned)
    size = (region := _grown(move, empty, 3)).count()
    changes = [new - old[:, None] for new, old in zip(after, before, strict=True)]
    changes += [turned.count() / 3, (turned & _EDGES).count(), (turned & around(empty)).count() / 2]
    changes += [size % 2 * (size < 8), size.clip(max=12) / 6, (around(move) & empty).count() / 3]
    changes += [(region & replies).count() / 2, (region & next_moves).count() / 2]
    changes += [(replies & ~theirs).count() / 2, (theirs & ~replies).count() / 2]
    changes += [(move & theirs).count(), after[1].clip(max=1)]
    return position, jnp.stack(changes, axis=-1), move.last()


def _counts(own: Bits, other: Bits) -> tuple[list[jax.Array], Bits, Bits]:
    """Figures of about the size 1, in pairs for the two players, and the moves of each."""
    empty, ours, theirs = ~(own | other), moves(own, other), moves(other, own)
    risky, frontier = around(_CORNERS & empty), around(empty)

    def of(discs: Bits, mine: Bits, yours: Bits) -> list[jax.Array]:
        stable = _grown(discs & _CORNERS, discs & _EDGES, 6)
        sets = mine & ~risky, mine & risky, mine & ~yours, discs & frontier, around(discs) & empty
        return [*(each.count() / 4 for each in (*sets, stable)), (mine & _CORNERS).count()]

    pairs = zip(of(own, ours, theirs), of(other, theirs, ours), strict=True)
    return [figure for pair in pairs for figure in pair], ours, theirs


def _grown(cells: Bits, within: Bits, steps: int) -> Bits:
    return jax.lax.fori_loop(0, steps, lambda _, cells: around(cells) & within, cells)


TORSO = Torso(
    suits=lambda seen: isinstance(seen, dict) and np.shape(seen.get("board", ())) == (8, 8, 2),
    needs="--game=pgx_othello",
    width=256,
    whole=Mobility,
    scores_moves=True,
)
