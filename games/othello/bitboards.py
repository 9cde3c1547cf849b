"""Othello's boards as bits, so that all the moves of a position can be tried at little cost."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from games.contract import Array

_LEFT, _RIGHT = np.uint32(0x7F7F7F7F), np.uint32(0xFEFEFEFE)  # all columns but one at the side
_PLACES = np.uint32(1) << np.arange(32, dtype=np.uint32)
_STEPS = np.array([1, 8, 7, 9], np.uint32)
_INNER = np.where(_STEPS == 8, _LEFT | _RIGHT, _LEFT & _RIGHT)
"""For each step, the cells that a line can cross without leaving the board at its side."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Bits:
    """Sets of cells, in two halves because JAX has no integers of 64 bits by default."""

    low: Array
    high: Array

    @classmethod
    def of(cls, cells: Array) -> "Bits":
        """From `[..., 64]` booleans."""
        halves = cells[..., :32], cells[..., 32:]
        return cls(*((half * _PLACES).sum(-1, np.uint32) for half in halves))

    def cells(self) -> jax.Array:
        return jnp.concatenate([x[..., None] & _PLACES for x in (self.low, self.high)], -1) > 0

    def count(self) -> jax.Array:
        return jnp.float32(jax.lax.population_count(self.low) + jax.lax.population_count(self.high))

    def each(self, most: int) -> "Bits":
        """From `[N]` sets, `[N, most]`: the first cells one by one, and then empty sets."""

        def first(rest: Bits, _: None) -> tuple[Bits, Bits]:
            low, high = (half & ~(half - 1) for half in (rest.low, rest.high))
            cell = Bits(low, jnp.where(low > 0, 0, high))
            return rest & ~cell, cell

        return jax.tree.map(jnp.transpose, jax.lax.scan(first, self, length=most)[1])

    def last(self) -> jax.Array:
        """The highest cell's number, or −1."""
        low, high = (jnp.int32(jax.lax.clz(half)) for half in (self.low, self.high))
        return jnp.where(self.high > 0, 63 - high, 31 - low)

    def within(self, mask: Array) -> "Bits":
        return Bits(self.low & mask, self.high & mask)

    def forwards(self, step: Array | int) -> "Bits":
        """Each cell's number grows by `step`, also across the sides of the board."""
        return Bits(self.low << step, self.high << step | self.low >> 32 - step)

    def backwards(self, step: Array | int) -> "Bits":
        return Bits(self.low >> step | self.high << 32 - step, self.high >> step)

    def __and__(self, other: "Bits") -> "Bits":
        return Bits(self.low & other.low, self.high & other.high)

    def __or__(self, other: "Bits") -> "Bits":
        return Bits(self.low | other.low, self.high | other.high)

    def __invert__(self) -> "Bits":
        return Bits(~self.low, ~self.high)


def moves(own: Bits, other: Bits) -> Bits:
    """Where the owner of `own` may play."""
    return _in_all_directions(lambda _, beyond: beyond, own, other) & ~(own | other)


def flips(move: Bits, own: Bits, other: Bits) -> Bits:
    """The discs that a move turns."""

    def closed(run: Bits, beyond: Bits) -> Bits:
        closing = beyond & own
        return run.within(jnp.where((closing.low | closing.high) > 0, ~np.uint32(0), 0))

    return _in_all_directions(closed, move, other)


def around(cells: Bits) -> Bits:
    """These cells and their neighbours."""
    row = cells | cells.within(_LEFT).forwards(1) | cells.within(_RIGHT).backwards(1)
    return row | row.forwards(8) | row.backwards(8)


def _in_all_directions(keep: Callable[[Bits, Bits], Bits], starts: Bits, other: Bits) -> Bits:
    """What is kept of the lines of `other` that follow `starts`, and of the cells one step on."""

    def add(found: Bits, line: tuple[Array, Array]) -> tuple[Bits, None]:
        step, inner = line[0], other.within(line[1])
        for shifted in (Bits.forwards, Bits.backwards):
            run, pairs = inner & shifted(starts, step), inner & shifted(inner, step)
            run |= inner & shifted(run, step)
            for _ in range(2):
                run |= pairs & shifted(run, 2 * step)
            found |= keep(run, shifted(run, step))
        return found, None

    return jax.lax.scan(add, starts & other, (_STEPS, _INNER))[0]
