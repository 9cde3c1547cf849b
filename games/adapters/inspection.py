"""A brief look at a user's game before training on it."""

import contextlib
import time
import traceback
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from games import conformance, wrappers
from games.contract import Game, GameError, JaxGame, Spec, TimeStep
from games.errors import naming
from games.pools import open_pool

SECONDS = 2.0
"""No step starts later than this after the first. The time to compile is not counted."""

_JAX_GAMES = 16
_SHORT, _LONG = 32, 500
"""Steps. A JAX game's are cheap, and a game for two needs whole episodes to show its sum."""

_FAINT = 32
"""Bytes that stay below this are more likely codes than shades."""


class Inspection(NamedTuple):
    """What a few steps of random play have shown.

    Attributes:
        notes: Sentences for the user about how the game was understood.
        zero_sum: Whether the players' totals cancelled in every episode that ended, or so far if
            none did. It is true of every game for one.
    """

    notes: tuple[str, ...] = ()
    zero_sum: bool = True


def inspect(game: Game, name: str) -> Inspection:
    """Plays at random in a pool of its own.

    Raises:
        GameError: The game cannot be trained on. The message has its name and the cause.
    """
    game = wrappers.unwrapped(game)
    peaks: Any = None
    masked, rewards, ends = False, [], []
    with naming(name), _blaming(name):
        conformance.check_spec(game.spec)
        for step in _play(game, name):
            highest = jax.tree.map(lambda x: x.max(initial=0), step.observation)
            peaks = highest if peaks is None else jax.tree.map(max, peaks, highest)
            masked |= not all(legal[~step.last].all() for legal in step.legal.values())
            rewards.append(step.reward)
            ends.append(step.last)
    notes = [_observation_note(game.spec), _action_note(game.spec, masked, len(ends) - 1)]
    notes += game.notes() if hasattr(game, "notes") and callable(game.notes) else []
    notes += _warnings(game.spec, peaks)
    zero_sum = game.spec.players == 1 or _cancels(np.array(rewards, float), np.array(ends))
    return Inspection(tuple(notes), zero_sum)


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Makes any failure a `GameError` that starts with the game's name."""
    try:
        yield
    except GameError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise GameError(
            f"{name} failed in random play: {type(error).__name__}: {error} "
            f"({frame.filename}, line {frame.lineno})"
        ) from error


def _play(game: Game, name: str) -> Iterator[TimeStep]:
    """The first row, and the steps that follow it within the limits. Each has been checked."""
    in_jax, rng = isinstance(game, JaxGame), np.random.default_rng(0)
    count, steps = _JAX_GAMES if in_jax else 1, _LONG if in_jax or game.spec.players > 1 else _SHORT
    ages, deadline = np.zeros(count, int), np.inf
    with contextlib.closing(open_pool(game, count, 0)) as pool:
        step = pool.reset()
        for taken in range(steps + 1):
            conformance.check_shapes(game.spec, step, count)
            if fault := conformance.not_finite(step) or conformance.stuck(game.spec, step):
                raise GameError(f"{name}, at step {ages[fault[0]]} of an episode: {fault[1]}")
            yield step
            if taken == steps or time.monotonic() > deadline:
                return
            ages = np.where(step.last, 0, ages + 1)
            began = time.monotonic()
            step = pool.step(conformance.random_action(step, rng, game.spec))
            deadline = min(deadline, (time.monotonic() if in_jax else began) + SECONDS)


def _cancels(rewards: np.ndarray, ends: np.ndarray) -> bool:
    """From `[T, N, 2]` rewards and `[T, N]` ends. The tolerance is for float32's rounding."""
    sums, sizes = rewards.sum(axis=-1).cumsum(axis=0), np.abs(rewards).sum(axis=-1).cumsum(axis=0)
    counted = ends if ends.any() else -1
    return bool((np.abs(sums[counted]) <= 1e-5 * sizes[counted]).all())


def _parts(tree: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}


def _listed(items: list[str], most: int = 8) -> str:
    return "; ".join(items[:most] + [f"and {len(items) - most} more"] * (len(items) > most))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _observation_note(spec: Spec) -> str:
    def kind(part: jax.ShapeDtypeStruct) -> str:
        scale = ", divided by 255" * (part.dtype == np.uint8)
        if len(part.shape) != 3:
            return f"a vector of {_counted(part.size, 'number')}{scale}"
        height, width, channels = part.shape
        return f"an image of {height}×{width} with {_counted(channels, 'channel')}{scale}"

    def of_agent(path: str, part: jax.ShapeDtypeStruct) -> str:
        if not _is_view(spec, path):
            return kind(part)
        return f"{kind(jax.ShapeDtypeStruct(part.shape[1:], part.dtype))} for each agent"

    parts = _parts(spec.observation)
    if "" in parts:
        return f"The observation is {kind(parts[''])}."
    described = _listed([f"{path} is {of_agent(path, part)}" for path, part in parts.items()])
    return f"The observation has {_counted(len(parts), 'part')}: {described}."


def _is_view(spec: Spec, path: str) -> bool:
    return bool(spec.agents) and path.startswith("view")


def _action_note(spec: Spec, masked: bool, steps: int) -> str:
    units = {
        head: "continuous number" if head in spec.bounds else "choice" for head in spec.actions
    }
    heads = _listed([f"{head} has {_counted(n, units[head])}" for head, n in spec.actions.items()])
    masks = "some choices were illegal" if masked else "every choice was legal"
    return (
        f"The action has {_counted(len(spec.actions), 'head')}: {heads}. "
        f"In {_counted(steps, 'random step')}, {masks}."
    )


def _warnings(spec: Spec, peaks: Any) -> Iterator[str]:
    """About parts that keep the contract, but that a network would hardly see as intended."""
    for (path, part), peak in zip(
        _parts(spec.observation).items(), jax.tree.leaves(peaks), strict=True
    ):
        what = f"The part {path}" if path else "The observation"
        if part.dtype == np.uint8 and 0 < peak < _FAINT:
            yield (
                f"{what} is divided by 255, but none of its values was above {peak}. If they are "
                "not shades, give its space its true bounds, or make it float32."
            )
        shape = part.shape[_is_view(spec, path) :]
        if (len(shape) == 3 and 8 * shape[0] <= min(shape[1:])) or len(shape) > 3:
            yield f"{what} has the shape {list(shape)}, but networks take images as [H, W, C]."
