"""The one test that every game must pass, users' games included."""

import contextlib
from collections.abc import Iterator, Mapping
from numbers import Integral

import jax
import numpy as np

from games.capabilities import TakesTurns
from games.contract import Action, Game, GameError, Spec, TimeStep
from games.pools import open_pool

MAX_PLAYERS = 16
MAX_AGENTS = 1024
_GAMES = 2


def check(game: Game, *, steps: int = 200, seed: int = 0) -> int:
    """Plays at random, and raises `GameError` at the first breach of the contract.

    A second pool with the same seed must show the same steps, although it is given other
    actions wherever the contract says that they are ignored.

    Returns:
        The number of episodes that ended. Only if it is positive were the resets checked.
    """
    check_spec(game.spec)
    episodes = 0
    starts = np.ones(_GAMES, bool)
    for index, (step, twin) in enumerate(_play_twins(game, steps, seed)):
        check_shapes(game.spec, step, _GAMES)
        rules = {
            "valid must be false on an episode's first row, and only there": step.valid != starts,
            "an episode's first row has no reward": step.reward[starts] == 0,
            "an episode cannot end on its first row": ~step.last[starts],
            "a step cannot be both terminated and truncated": ~(step.terminated & step.truncated),
            "all numbers must be finite": not not_finite(step),
            "every head needs a legal action until the episode ends": not stuck(game.spec, step),
            "only the player to move may have a choice": _others_wait(game, step),
            "equal seeds must give equal games, whatever action follows an episode's end": (
                jax.tree.leaves(jax.tree.map(np.array_equal, step, twin))
            ),
        }
        for rule, holds in rules.items():
            if not np.all(holds):
                raise GameError(f"At step {index}: {rule}.")
        starts = step.last
        episodes += int(starts.sum())
    return episodes


def check_spec(spec: Spec) -> None:
    """Raises `GameError` for a spec that no network could be built for."""
    if not isinstance(spec, Spec):
        raise GameError(f"A game's spec is a `games.Spec`, not a {type(spec).__name__}.")
    if not isinstance(spec.players, Integral) or not 1 <= spec.players <= MAX_PLAYERS:
        raise GameError(f"A game has from 1 to {MAX_PLAYERS} players, not {spec.players}.")
    if not isinstance(spec.actions, Mapping) or not spec.actions:
        raise GameError(f"The actions need one head or more, as {{'move': 3}}, not {spec.actions}.")
    for head, size in spec.actions.items():
        if not isinstance(size, Integral) or size < 1:
            raise GameError(f"The head {head!r} has {size!r} choices; it needs 1 or more.")
    if not isinstance(spec.agents, Integral) or not 0 <= spec.agents <= MAX_AGENTS:
        raise GameError(f"A team has up to {MAX_AGENTS:,} agents, not {spec.agents}.")
    for head in spec.bounds:
        try:
            low, high = spec.limits(head)
        except (KeyError, TypeError, ValueError):
            low, high = np.eye(2)
        if (low > high).any():
            raise GameError(
                f"The bounds of {head!r} must be those of a head in the actions, as (low, high), "
                "with one number each or as many as the head has."
            )
    if not jax.tree.leaves(spec.observation):
        raise GameError("The observation has no parts.")


def not_finite(step: TimeStep) -> tuple[int, str] | None:
    """One of a pool's games that shows a NaN or an infinity, and a sentence that says where."""
    fields = {"reward": step.reward, "observation": step.observation, "potential": step.potential}
    fields["info"] = step.info
    for field, tree in fields.items():
        for path, array in jax.tree.leaves_with_path(tree):
            if array.dtype.kind not in "biu" and not np.isfinite(array).all():
                place = tuple(np.argwhere(~np.isfinite(array))[0])
                value = "NaN" if np.isnan(array[place]) else "infinite"
                return place[0], f"the {field}{jax.tree_util.keystr(path)} is {value}."
    return None


def stuck(spec: Spec, step: TimeStep) -> tuple[int, str] | None:
    """One of a pool's games that goes on with no legal action, and a sentence that says where."""
    for head in sorted({*step.legal} - {*spec.bounds}):
        for game, seat, *_ in np.argwhere((~step.legal[head].any(axis=-1).T & ~step.last).T):
            return game, (
                f"seat {seat} has no legal action for the head {head!r}, but the episode goes on. "
                "Leave a player who waits one legal action."
            )
    return None


def check_shapes(spec: Spec, step: TimeStep, count: int) -> None:
    """Raises `GameError` unless this is a step of `count` games with this spec."""
    check_spec(spec)
    seats = (count, spec.players)
    flag, number = jax.ShapeDtypeStruct((count,), bool), jax.ShapeDtypeStruct(seats, np.float32)
    expected = TimeStep(
        observation=jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(seats + x.shape, x.dtype), spec.observation
        ),
        reward=number,
        terminated=flag,
        truncated=flag,
        legal=spec.all_legal(*seats),
        valid=flag,
        potential=number,
        info=jax.ShapeDtypeStruct((*seats, len(spec.info)), np.float32) if spec.info else None,
    )
    for field, want, got in zip(TimeStep._fields, expected, step, strict=True):
        want, got = _describe(want), _describe(got)
        if want != got:
            raise GameError(f"For {count} games, {field} should be {want} but is {got}.")


def random_action(step: TimeStep, rng: np.random.Generator, spec: Spec | None = None) -> Action:
    """A uniformly random legal action for every player. Continuous heads need the `spec`."""
    return from_noise(
        step.legal, {head: rng.random(x.shape) for head, x in step.legal.items()}, spec
    )


def from_noise(legal: Action, noise: Action, spec: Spec | None) -> Action:
    """The same in NumPy or in JAX, from a number between 0 and 1 for each entry of `legal`."""
    action = {h: (x * (1 + noise[h])).argmax(axis=-1).astype(np.int32) for h, x in legal.items()}
    if not spec:
        return action
    drawn = {
        head: spec.scaled(head, 2 * noise[head].astype(np.float32) - 1) for head in spec.bounds
    }
    return spec.clipped(action | drawn)


def _others_wait(game: Game, step: TimeStep) -> bool:
    if not isinstance(game, TakesTurns):
        return True
    waits = (np.arange(game.spec.players) != game.mover(step)[:, None]) & ~step.last[:, None]
    discrete = {*step.legal} - {*game.spec.bounds}
    return all((step.legal[head].sum(axis=-1)[waits] == 1).all() for head in discrete)


def _describe(value: object) -> object:
    return jax.tree.map(lambda x: f"{getattr(x, 'dtype', type(x))}{list(np.shape(x))}", value)


def _play_twins(game: Game, steps: int, seed: int) -> Iterator[tuple[TimeStep, TimeStep]]:
    rng = np.random.default_rng(seed)
    with (
        contextlib.closing(open_pool(game, _GAMES, seed)) as pool,
        contextlib.closing(open_pool(game, _GAMES, seed)) as twin,
    ):
        step = pool.reset()
        yield step, twin.reset()
        for _ in range(steps):
            action, other = (random_action(step, rng, game.spec) for _ in range(2))
            twin_action = {h: np.where(step.last, other[h].T, action[h].T).T for h in action}
            earlier, copy = step, jax.tree.map(np.copy, step)
            step = pool.step(action)
            if not jax.tree.all(jax.tree.map(np.array_equal, earlier, copy)):
                raise GameError("A pool must not overwrite the arrays that it has returned.")
            yield step, twin.step(twin_action)
