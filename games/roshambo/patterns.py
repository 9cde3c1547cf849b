"""What a match's throws so far suggest about the next ones.

No small network can count contexts over a thousand throws, so the game does the counting. Each of
42 predictors guesses one player's next throw, from one of three sources: the first player's
throws, the second's, or both. It takes what most often followed the last few of them, or what
followed their longest earlier repeat. A throw can then be valued by what the same answer to a guess
has earned so far, which also catches an opponent who guesses likewise. The ideas are those of
Egnor's Iocaine Powder. Which evidence to trust, and when to play at random, is left to the agent.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from games.cpu import barrier

PAYOFF = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]], np.float32)
"""Of rock, paper and scissors against each."""

_CONTEXTS = np.array([[3, 9, 27], [3, 9, 27], [1, 9, 81]])
"""For each source, the number of different contexts of each of three lengths."""

_FIRST = (_CONTEXTS.cumsum() - _CONTEXTS.ravel()).reshape(3, 3)
_COUNT_DECAYS = np.array([1, 0.75], np.float32)
_SCORE_DECAYS = np.array([0.75, 0.93, 0.985, 0.999], np.float32)
_FINE = 2048
"""Lengths and distances below this share one float32 exactly."""

_KINDS = _CONTEXTS.shape[1] * len(_COUNT_DECAYS) + 1
_PREDICTORS = 2 * 3 * _KINDS


class Patterns(NamedTuple):
    """Of a match of T throws. S is a source, and P a player.

    Attributes:
        throws: `[P, T]`, the newest first, and −1 where there is none yet.
        played: How many of them have been thrown.
        context: `[S]`, the latest throws as the digits of a number.
        counts: `[decays, P, 3, contexts]`, what each player has thrown in each context.
        repeats: `[S, T]`, how many of the latest throws equal those 1, 2, 3 and more throws
            earlier, less a fraction that grows with that distance. So the greatest is the longest
            repeat, and of those the nearest.
        guesses: `[3, predictors]` one-hot, by kind, then by who is guessed, then by source.
        scores: `[decays, P, 3, predictors]`, what a guess plus 0, 1 or 2 has won from each player.
        lead: `[decays]`, what the first player has won.
    """

    throws: jax.Array
    played: jax.Array
    context: jax.Array
    counts: jax.Array
    repeats: jax.Array
    guesses: jax.Array
    scores: jax.Array
    lead: jax.Array


def empty(length: int) -> Patterns:
    if not 0 < length <= _FINE:
        raise ValueError(f"A match has 1 to {_FINE} throws, not {length}.")
    return Patterns(
        throws=jnp.full((2, length), -1, jnp.int8),
        played=jnp.int32(0),
        context=jnp.zeros(3, jnp.int32),
        counts=jnp.zeros((len(_COUNT_DECAYS), 2, 3, _CONTEXTS.sum())),
        repeats=jnp.tile(_nearness(length), (3, 1)),
        guesses=jnp.zeros((3, _PREDICTORS)),
        scores=jnp.zeros((len(_SCORE_DECAYS), 2, 3, _PREDICTORS)),
        lead=jnp.zeros(len(_SCORE_DECAYS)),
    )


def after(old: Patterns, throw: jax.Array) -> Patterns:
    """With one more `[P]` throw."""
    thrown, same = jax.nn.one_hot(throw, 3), old.throws == throw[:, None]
    here = (_rows(old.context).reshape(-1, 1) == jnp.arange(_CONTEXTS.sum())).any(axis=0)
    counted = _COUNT_DECAYS[:, None, None, None] * old.counts + thrown[..., None]
    repeated = barrier(jnp.stack([*same, same[0] & same[1]]))
    latest, gains = jnp.append(throw, 3 * throw[0] + throw[1]), thrown @ PAYOFF.T
    won = sum(jnp.roll(gains, -guess, 1)[..., None] * old.guesses[guess] for guess in range(3))
    new = Patterns(
        throws=jnp.concatenate([throw[:, None].astype(jnp.int8), old.throws[:, :-1]], axis=1),
        played=old.played + 1,
        context=(old.context * np.array([3, 3, 9]) + latest) % _CONTEXTS[:, -1],
        counts=jnp.where(here, counted, old.counts),
        repeats=jnp.where(repeated, old.repeats + 1, _nearness(same.shape[1])),
        guesses=old.guesses,
        scores=old.scores * _SCORE_DECAYS[:, None, None, None] + won,
        lead=old.lead * _SCORE_DECAYS + thrown[0] @ gains[1],
    )
    return new._replace(guesses=_guesses(new))


def features(seen: Patterns) -> jax.Array:
    """`[P, 176]`. Sums are in units of what luck alone would give, and large ones are damped."""
    luck = jnp.sqrt((1 - _SCORE_DECAYS ** (2 * seen.played)) / (1 - _SCORE_DECAYS**2) + 1)
    worth = sum(jnp.roll(seen.scores, guess, 2) * seen.guesses[guess] for guess in range(3))
    kinds = jnp.split(barrier(worth), _KINDS, axis=-1)
    worth = jnp.stack([functools.reduce(jnp.maximum, kinds), sum(kinds) / _KINDS])
    worth = worth.reshape(*worth.shape[:-1], 2, 3) / luck.reshape(-1, 1, 1, 1, 1)
    counts = seen.counts[0][..., _rows(seen.context)]
    expected = jnp.einsum("ab,pbsk->pask", PAYOFF, counts) / jnp.sqrt(counts.sum(1)[:, None] + 1)

    def of(seat: int) -> jax.Array:
        rival, players, sources = (
            1 - seat,
            np.array([seat, 1 - seat]),
            np.array([seat, 1 - seat, 2]),
        )
        parts = (
            worth[:, :, rival][..., players, :][..., sources],
            expected[rival][:, sources],
            (1 - 2 * seat) * seen.lead / luck,
            seen.played[None] / seen.throws.shape[1],
        )
        return jnp.concatenate([part.ravel() for part in parts])

    both = jnp.stack([of(0), of(1)])
    return both / jnp.sqrt(1 + jnp.abs(both))


def _rows(context: jax.Array) -> jax.Array:
    """`[S, 3]`: where the present contexts are counted."""
    return _FIRST + context[:, None] % _CONTEXTS


def _nearness(length: int) -> np.ndarray:
    return -np.arange(length, dtype=np.float32) / _FINE


def _guesses(seen: Patterns) -> jax.Array:
    best = seen.repeats.max(axis=1)
    followed = seen.throws[:, ((jnp.ceil(best) - best) * _FINE).astype(int), None]
    likeliest = seen.counts[..., _rows(seen.context)].argmax(axis=2)  # [decays, P, S, 3]
    kinds = jnp.concatenate([*likeliest, followed], axis=-1).transpose(2, 0, 1)
    return jax.nn.one_hot(kinds.ravel(), 3, axis=0)
