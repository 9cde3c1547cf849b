"""The exact NashConv of agents, in a game small enough to list."""

import jax
import numpy as np

from agents import Agent
from agents.turn_taking import is_memoryless
from games import GameError, registry
from games.contract import Game
from games.trees import tree
from games.trees.sequence_form import SequenceForm


def is_listable(game: Game) -> bool:
    return _listed(game) is not None or callable(getattr(game, "openings", None))


def _listed(game: Game) -> tree.Tree | None:
    found = getattr(game, "tree", None)
    return found if isinstance(found, tree.Tree) else None


class NashConv:
    """Lists a small game once, and then measures any number of agents on it."""

    def __init__(self, game: Game) -> None:
        if not is_listable(game):
            raise GameError(
                f"An exact NashConv needs a small OpenSpiel game, or `openings`, which "
                f"{registry.name_of(game)} lacks."
            )
        self.form = SequenceForm(_listed(game) or tree.from_openings(game))

    def __call__(self, agent: Agent) -> float:
        """What all seats would gain by best responses. The agent may be a population."""
        return self.form.nash_conv(self.plans(agent))

    def plans(self, agent: Agent) -> list[np.ndarray]:
        """The agent's realisation plan in each seat."""
        ask = self._at_once if is_memoryless(agent.network) else self._step_by_step
        return [
            sum(share * self.form.plan(seat, ask(one, seat)) for one, share in agent.split(seat))  # type: ignore[misc]
            for seat in range(len(self.form.seats))
        ]

    def _at_once(self, agent: Agent, seat: int) -> np.ndarray:
        """`[I, A]`. The network sees each view that offers a choice, once."""
        views, policy = self.form.seats[seat].view, self.form.tree.legal.astype(float)
        if len(asked := np.unique(views[policy[views].sum(axis=1) > 1])):
            policy[asked] = self._ask(agent, asked, agent.initial_memory(len(asked)))[0]
        return policy[views]

    def _step_by_step(self, agent: Agent, seat: int) -> np.ndarray:
        """The same for a network whose memory passes from each state to those that follow it."""
        states, choices = self.form.seats[seat], self.form.tree.legal.shape[1]
        policy, width = np.zeros((len(states.view), choices)), max(map(len, states.levels))
        memory, places = agent.initial_memory(width), np.zeros(len(states.view), int)
        for level in states.levels:
            padded = np.resize(level, width)  # so that the network compiles once
            before = places[(states.parent[padded] - 1).clip(0) // choices]
            memory = jax.tree.map(lambda x, before=before: x[before], memory)
            policy[padded], memory = self._ask(agent, states.view[padded], memory)
            places[level] = np.arange(len(level))
        return policy

    def _ask(self, agent: Agent, views: np.ndarray, memory: object) -> tuple[np.ndarray, object]:
        found = self.form.tree
        seen, legal = jax.tree.map(lambda x: x[views], (found.observation, found.legal))
        by_head, memory = agent.policy(seen, memory, legal)
        chances = np.asarray(next(iter(by_head.values())), float)
        return chances / chances.sum(axis=1, keepdims=True), memory
