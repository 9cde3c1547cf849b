"""A demonstrator for any game for one that has saved states: it tries futures, and keeps the best.

What it records was really played. In a game of chance it also keeps the luckiest future, which no
policy can copy.
"""

import collections
import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from agents import Agent
from agents.keys import split_in_three
from experiments.data.demonstrations import recording
from experiments.errors import UserError, explained
from games import TimeStep, open_pool
from games.capabilities import has
from games.conformance import random_action
from games.contract import Action, Game
from games.episodes import Episode

_DISCOUNT = 0.99
_POTENTIAL = 0.1  # its weight beside the rewards
_HOLD = 0.75  # the chance that a random player keeps its action
_MAX_PLANS = 256

type _Plan = tuple[tuple[tuple[str, int], ...], ...]
"""For each step, each head with its choice."""


class Search(NamedTuple):
    """The futures that are tried at once, their most steps, and the most rounds of them."""

    width: int
    depth: int
    tries: int


class _Node(NamedTuple):
    """A state, as it is in all the games of the pool after `restore(saved)`."""

    saved: Any
    step: TimeStep
    memory: Any


class _Branch(NamedTuple):
    worth: float
    scored: bool
    game: int
    moves: list[tuple[Action, TimeStep]]
    end: _Node


def episodes(
    game: Game, policy: Agent | None, search: Search, *, count: int, seed: int, max_steps: int
) -> Iterator[Episode]:
    """Plays `count` episodes. The futures are drawn from `policy`, or else at random."""
    game.spec.require_plain("Search")
    if game.spec.players > 1:
        raise UserError("Search needs a game for one player.")
    savable = getattr(game, "savable", game)  # the same game on an emulator that can save
    savable = savable if hasattr(savable, "spec") else game
    with contextlib.closing(open_pool(savable, search.width, seed)) as pool:
        if not has(pool, "save", "restore"):
            raise UserError(
                "Search needs saved states. Atari and JAX games have them, and a pool of your own "
                "needs `save` and `restore`."
            )
        searcher = _Searcher(game, pool, policy, search, seed)
        for _ in range(count):
            yield searcher.play(max_steps)


class _Searcher:
    """Plans that have scored are tried again, which suits games that restart after a goal."""

    def __init__(
        self, game: Game, pool: Any, policy: Agent | None, search: Search, seed: int
    ) -> None:
        self._spec, self._pool, self._policy, self._search = game.spec, pool, policy, search
        self._rng, self._key = np.random.default_rng(seed), jax.random.key(seed)
        self._plans = collections.Counter[_Plan]()
        self._frames = 0

    def play(self, max_steps: int) -> Episode:
        self._key, key, _ = split_in_three(self._key)
        memory = self._policy.initial_memory(self._search.width, key) if self._policy else ()
        with explained("The game crashed"):
            node, self._frames = self._node(self._pool.reset(), memory, 0), 0
        rows, games = list[recording.Row](), list[int]()
        while not node.step.last[0]:
            if len(rows) > max_steps:
                raise UserError(f"An episode outlasted --max_episode_steps={max_steps}.")
            branch, step = self._best_branch(node), node.step
            for action, after in branch.moves:
                rows.append((step, action, action))
                step = after
            games += [branch.game] * len(branch.moves)
            node = branch.end
        rows.append((node.step, *rows[-1][1:]))
        return recording.episode(rows, [*games, 0], 0, self._spec)._replace(frames=self._frames)

    def _best_branch(self, root: _Node) -> _Branch:
        known, share = (
            [plan for plan, _ in self._plans.most_common()],
            self._search.width // 4,
        )
        branches: list[_Branch] = []
        with explained("The game crashed"):
            for turn in range(self._search.tries):
                branches.append(self._explore(root, known[turn * share : (turn + 1) * share]))
                if branches[-1].scored:
                    break
        best = max(branches, key=lambda branch: (branch.scored, branch.worth))
        if best.scored:
            if len(known) > _MAX_PLANS:
                del self._plans[known[-1]]
            steps = (
                tuple((h, a[best.game].item()) for h, a in move.items()) for move, _ in best.moves
            )
            self._plans[tuple(steps)] += 1
        return best

    def _explore(self, root: _Node, plans: list[_Plan]) -> _Branch:
        """Plays on from `root` in every game, until a minority is paid or the depth is reached."""
        self._pool.restore(root.saved)
        step, memory, width = root.step, root.memory, self._search.width
        gain, lengths, playing = np.zeros(width), np.zeros(width, int), np.ones(width, bool)
        action, moves = random_action(step, self._rng), []
        for time in range(self._search.depth):
            action, memory = self._propose(step, memory, action)
            for game, plan in enumerate(plans):
                for head, choice in plan[time] if time < len(plan) else ():
                    if step.legal[head][game, 0, choice]:
                        action[head][game] = choice
            step = self._pool.step(action)
            moves.append((action, step))
            reward = step.reward[:, 0] * playing
            gain, lengths = gain + _DISCOUNT**time * reward, lengths + playing
            playing, self._frames = playing & ~step.last, self._frames + width
            if 0 < (reward > 0).sum() <= width / 2 or not playing.any():
                break
        worth = gain + _POTENTIAL * step.potential[:, 0] * playing
        game = int(worth.argmax())
        moves = moves[: lengths[game]]
        end = self._node(moves[-1][1], memory, game)
        return _Branch(worth[game], gain[game] > 0, game, moves, end)

    def _propose(self, step: TimeStep, memory: Any, previous: Action) -> tuple[Action, Any]:
        if self._policy:
            self._key, key, _ = split_in_three(self._key)
            seen, legal = jax.tree.map(lambda x: x[:, 0], (step.observation, step.legal))
            action, memory = self._policy.act(seen, memory, key, legal)
            return {head: np.array(choice)[:, None] for head, choice in action.items()}, memory
        action, holds = random_action(step, self._rng), self._rng.random(step.reward.shape) < _HOLD
        for head, old in previous.items():
            legal = np.take_along_axis(step.legal[head], old[..., None], axis=-1)[..., 0]
            action[head] = np.where(holds & legal, old, action[head])
        return action, memory

    def _node(self, step: TimeStep, memory: Any, game: int) -> _Node:
        rows = np.full(self._search.width, game)
        return _Node(self._pool.save(game), *jax.tree.map(lambda x: x[rows], (step, memory)))
