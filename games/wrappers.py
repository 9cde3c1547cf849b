"""What imitation may add to a game for one: a step multiplier, and the previous action."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from games.contract import Action, Game, GameError, Pool, Spec, TimeStep
from games.pools import open_separable, open_with, step_unfinished

MULTIPLIER = "step_multiplier"
"""A head whose choice k plays the rest of the action for k + 1 frames."""

PREVIOUS = "previous_action"
"""A part of the observation: each other head's last choice, one-hot. It starts as zeros."""


def wrap(game: Game, max_repeat: int = 1, previous_action: bool = False) -> Game:
    """The game with a multiplier of up to `max_repeat`, the previous action, both or neither."""
    if max_repeat > 1:
        game = _Repeating(game, spec_with_multiplier(game.spec, max_repeat))
    return _Reminding(game, spec_with_previous(game.spec)) if previous_action else game


def for_agent(game: Game, spec: Spec) -> Game:
    """The game with the step multiplier and the previous action of an agent's spec."""
    return wrap(game, *added(spec, game.spec))


def unwrapped(game: Game) -> Game:
    """The game without what `wrap` has added."""
    return unwrapped(game.game) if isinstance(game, _Repeating | _Reminding) else game


def added(spec: Spec, bare: Spec) -> tuple[int, bool]:
    """The arguments of `wrap` for what an agent's `spec` has and the `bare` game lacks."""
    max_repeat = 1 if MULTIPLIER in bare.actions else spec.actions.get(MULTIPLIER, 1)
    return max_repeat, has_previous(spec) and not has_previous(bare)


def has_previous(spec: Spec) -> bool:
    return isinstance(spec.observation, dict) and PREVIOUS in spec.observation


def spec_with_multiplier(spec: Spec, max_repeat: int) -> Spec:
    if max_repeat == 1:
        return spec
    _check(spec, "a step multiplier", MULTIPLIER in spec.actions)
    return dataclasses.replace(spec, actions={**spec.actions, MULTIPLIER: max_repeat})


def spec_with_previous(spec: Spec) -> Spec:
    _check(spec, "the previous action as an input", has_previous(spec))
    size = sum(n for head, n in spec.actions.items() if head != MULTIPLIER)
    shape = jax.ShapeDtypeStruct((size,), bool)
    return dataclasses.replace(spec, observation=_parts(spec.observation) | {PREVIOUS: shape})


def with_previous(observation: Any, previous: Action, heads: Mapping[str, int]) -> dict[str, Any]:
    """Adds actions to the observations that followed them. −1 stands for none."""
    codes = [previous[h][..., None] == np.arange(heads[h]) for h in sorted({*heads} - {MULTIPLIER})]
    return _parts(observation) | {PREVIOUS: np.concatenate(codes, axis=-1)}


def _parts(observation: Any) -> dict[str, Any]:
    return observation if isinstance(observation, dict) else {"observation": observation}


def _check(spec: Spec, what: str, present: bool) -> None:
    spec.require_plain(what.capitalize())
    if spec.players > 1:
        raise GameError(f"Only a game for one player can have {what}.")
    if present:
        raise GameError(f"This game or set of demonstrations already has {what}.")


@dataclasses.dataclass(frozen=True)
class _Repeating:
    """Rewards add up without discount. A repeat stops early at an end, or if it is illegal.

    A game with `spreads_actions` set is told the multiplier, so that it can divide a turn.
    """

    game: Game
    spec: Spec

    def open(self, seeds: Sequence[int]) -> "_RepeatingPool":
        return _RepeatingPool(self, seeds)


@dataclasses.dataclass(frozen=True)
class _Reminding:
    game: Game
    spec: Spec

    def open(self, seeds: Sequence[int]) -> "_RemindingPool":
        return _RemindingPool(open_with(self.game, seeds), self.spec.actions)


class _RepeatingPool:
    """`repeats` counts the frames that its games have played beyond one for each step."""

    def __init__(self, game: _Repeating, seeds: Sequence[int]) -> None:
        self._pool, self.repeats = open_separable(game.game, seeds), 0
        self.render, self.close = self._pool.render, self._pool.close
        spreads = getattr(game.game, "spreads_actions", False)
        self._hidden = () if spreads else (MULTIPLIER,)
        self._legal = {MULTIPLIER: np.ones((len(seeds), 1, game.spec.actions[MULTIPLIER]), bool)}
        self._unfinished = np.ones(len(seeds), bool)

    def retire(self, games: np.ndarray) -> None:
        self._unfinished = ~games

    def reset(self) -> TimeStep:
        step = self._pool.reset()
        return step._replace(legal=step.legal | self._legal)

    def step(self, action: Action) -> TimeStep:
        left, games = action[MULTIPLIER][:, 0], np.arange(len(action[MULTIPLIER]))
        action = {head: choice for head, choice in action.items() if head not in self._hidden}
        step = self._pool.step_only(action, self._unfinished)
        while True:
            legal = [each[games, 0, action[head][:, 0]] for head, each in step.legal.items()]
            moving = (left > 0) & step.valid & ~step.last & np.all(legal, axis=0) & self._unfinished
            if not moving.any():
                return step._replace(legal=step.legal | self._legal)
            later = self._pool.step_only(action, moving)
            step = _where(moving, later._replace(reward=step.reward + later.reward), step)
            left, self.repeats = left - 1, self.repeats + int(moving.sum())


class _RemindingPool:
    def __init__(self, pool: Pool, heads: Mapping[str, int]) -> None:
        self._pool, self._heads, self._retired = pool, heads, np.zeros(0, bool)
        self.render, self.close = pool.render, pool.close

    @property
    def repeats(self) -> int:
        return getattr(self._pool, "repeats", 0)

    def reset(self) -> TimeStep:
        return self._reminded(self._pool.reset(), dict.fromkeys(self._heads, -1))

    def step(self, action: Action) -> TimeStep:
        if self._retired.any():
            return self._reminded(step_unfinished(self._pool, action, ~self._retired), action)
        return self._reminded(self._pool.step(action), action)

    def retire(self, games: np.ndarray) -> None:
        self._retired = games

    def _reminded(self, step: TimeStep, action: Action) -> TimeStep:
        previous = {head: np.where(step.valid[:, None], a, -1) for head, a in action.items()}
        return step._replace(observation=with_previous(step.observation, previous, self._heads))


def _where(games: np.ndarray, new: TimeStep, old: TimeStep) -> TimeStep:
    return jax.tree.map(
        lambda a, b: np.where(games.reshape(-1, *[1] * (a.ndim - 1)), a, b), new, old
    )
