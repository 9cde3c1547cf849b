"""Plays recorded games through pgx's rules, many at once, and gives each seat's episode."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from games.adapters.pgx_games import Go, PgxGame, State
from games.contract import TimeStep
from games.episodes import Episode
from games.records.record import Flaw, Record

_NO_MOVE = np.iinfo(np.int32).max
_LONGEST = 1000  # pgx ends each of these games sooner


def replay(
    game: PgxGame, records: Sequence[Record], size: int, forced_pass: int | None = None
) -> list[list[Episode] | Flaw]:
    """For each of at most `size` records, the episodes of its two seats.

    An episode has its seat's turns alone, and then the final position. Where `forced_pass` is the
    only legal move, it is played without being written.
    """
    written = np.full((size, _LONGEST), _NO_MOVE)
    for row, record in zip(written, records, strict=False):
        row[: len(record.moves)] = record.moves[:_LONGEST]
    games, place, flaws = np.arange(size), np.zeros(size, int), dict[int, Flaw]()
    state, step = _start(game, [each.fen for each in records], size)
    steps, moves, going = list[TimeStep](), list[np.ndarray](), games < len(records)
    while going.any():
        steps.append(step := jax.device_get(step))
        legal, move = step.legal["action"][games, game.mover(step)], written[games, place]
        is_forced = (legal.argmax(axis=1) == forced_pass) & ~step.last
        move = np.where(is_forced, ~(forced_pass or 0), move)
        going &= move != _NO_MOVE
        played = _played(move) * going
        for index in np.flatnonzero(going & (step.last | ~legal[games, played])).tolist():
            flaws[index], going[index] = Flaw.PAST_THE_END if step.last[index] else Flaw.ILLEGAL, 0
        moves.append(np.where(going, move, _NO_MOVE))
        place += going & ~is_forced
        state, step = _step(game, state, played)
    by_game = jax.tree.map(lambda *rows: np.stack(rows, axis=1), *zip(steps, moves, strict=True))
    return [
        flaws.get(index) or _episodes(game, record, *jax.tree.map(lambda x, i=index: x[i], by_game))
        for index, record in enumerate(records)
    ]


def _played(move: np.ndarray) -> np.ndarray:
    return np.where(move < 0, ~move, move).astype(np.int32)


def _episodes(
    game: PgxGame, record: Record, steps: TimeStep, moves: np.ndarray
) -> list[Episode] | Flaw:
    end, outcome, episodes = int((moves != _NO_MOVE).sum()), record.outcome, []
    # People stop a game of Go with dead stones on the board, which pgx would count as alive.
    if math.isnan(outcome) and steps.terminated[end] and not isinstance(game, Go):
        outcome = float(steps.reward[end, 0])
    movers, is_known = game.mover(steps)[:end], not math.isnan(outcome)
    for seat, result in enumerate((outcome, 0 - outcome)):
        turns = np.flatnonzero(movers == seat)
        if not (moves[turns] >= 0).any():
            return Flaw.EMPTY
        rows, reward = np.append(turns, end), np.zeros(len(turns), np.float32)
        reward[-1] = result if is_known else 0
        episodes.append(
            Episode(
                observation={part: x[rows, seat] for part, x in steps.observation.items()},
                action={"action": _played(moves[turns])},
                label={"action": np.int32(moves[turns].clip(-1))},
                reward=reward,
                legal={"action": steps.legal["action"][rows, seat]},
                terminated=is_known,
                score=float(reward[-1]),
                frames=len(turns),
                outcome=result,
                rating=record.ratings[seat],
            )
        )
    return episodes


def _start(game: PgxGame, fens: Sequence[str], size: int) -> tuple[State, TimeStep]:
    start = _init(game, size)
    for index in (index for index, fen in enumerate(fens) if fen):
        start = _put(start, index, game.from_fen(fens[index]))
    return start


@functools.partial(jax.jit, static_argnums=(0, 1))
def _init(game: PgxGame, size: int) -> tuple[State, TimeStep]:
    return jax.vmap(game.init)(jax.random.split(jax.random.key(0), size))


@jax.jit
def _put(batch: Any, index: int, one: Any) -> Any:
    return jax.tree.map(lambda x, new: x.at[index].set(new), batch, one)


@functools.partial(jax.jit, static_argnums=0)
def _step(game: PgxGame, state: State, moves: jax.Array) -> tuple[State, TimeStep]:
    def step(state: State, move: jax.Array) -> tuple[State, TimeStep]:
        return game.step(state, {"action": jnp.stack([move, move])}, jax.random.key(0))

    return jax.vmap(step)(state, moves)
