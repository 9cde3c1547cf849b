"""The exact NashConv of agents, in a game whose information states can be listed."""

from typing import Any

import jax
import numpy as np

from agents import Agent
from agents.turn_taking import is_memoryless
from experiments.errors import UserError
from games import GameError, registry
from games.capabilities import has
from games.contract import Game
from games.trees import tree
from games.trees.sequence_form import SequenceForm, TreeForm

_BATCH = 2048


def is_listable(game: Game, agent: Agent | None = None) -> bool:
    """Whether `NashConv` takes this game, and this agent on it."""
    if is_large(game):
        return agent is None or not _watches(agent)
    return _listed(game) is not None or has(game, "openings")


def is_large(game: Game) -> bool:
    """Whether it has a sequence form of its own, on which each network takes seconds to judge."""
    return has(game, "sequence_form")


def _listed(game: Game) -> tree.Tree | None:
    found = getattr(game, "tree", None)
    return found if isinstance(found, tree.Tree) else None


def _watches(agent: Agent) -> bool:
    """Whether it may remember the steps on which it waits. A count of its choices does not."""
    memory = jax.tree.leaves(jax.eval_shape(lambda: agent.network.initial_memory(1)))
    return len(memory) > bool(agent.architecture.opening_steps)


class NashConv:
    """Lists a game once, and then measures any number of agents on it."""

    def __init__(self, game: Any) -> None:
        if not is_listable(game):
            raise GameError(
                f"An exact NashConv needs a small OpenSpiel game, or `openings`, which "
                f"{registry.name_of(game)} lacks."
            )
        self._game = game
        self.form: SequenceForm = (
            game.sequence_form()
            if is_large(game)
            else TreeForm(_listed(game) or tree.from_openings(game))
        )

    def __call__(self, agent: Agent) -> float:
        """What all seats would gain by best responses. The agent may be a population."""
        return self.form.nash_conv(self.plans(agent))

    def plans(self, agent: Agent) -> list[np.ndarray]:
        """The agent's realisation plan in each seat."""
        if not is_listable(self._game, agent):
            raise UserError("On this game NashConv cannot judge a network that has a memory.")
        return [
            sum(w * self.form.plan(seat, self._policy(x, seat)) for x, w in agent.split(seat))  # type: ignore[misc]
            for seat in range(len(self.form.seats))
        ]

    def _policy(self, agent: Agent, seat: int) -> np.ndarray:
        """`[I, A]`. A memory passes from each state to those that follow it."""
        (legal, parent, levels), policy = self.form.seats[seat], 1.0 * self.form.seats[seat].legal
        if is_memoryless(agent.network):
            levels = [np.flatnonzero(legal.sum(axis=1) > 1)]
        size, places = min(max(map(len, levels)), _BATCH), np.zeros(len(legal), int)
        memory = jax.device_get(agent.initial_memory(1))
        for level in filter(len, levels):
            remembered = []
            for start in range(0, len(level), size):
                states = np.resize(level[start : start + size], size)  # so that it compiles once
                rows = places[(parent[states] - 1).clip(0) // legal.shape[1]]
                own = jax.tree.map(lambda x, rows=rows: x[rows], memory)
                seen = self.form.observation(seat, states)
                chances, own = agent.policy(seen, own, legal[states])
                (policy[states],) = chances.values()
                remembered.append(own)
            memory = jax.tree.map(lambda *parts: np.concatenate(parts), *remembered)
            places[level] = np.arange(len(level))
        return policy / policy.sum(axis=1, keepdims=True)
