"""What an agent thought at each of its moves, for the person who plays it."""

import collections
import dataclasses
import random
from typing import Any

import jax
import numpy as np

from agents import Agent
from agents.networks import normalisation
from experiments.evaluation import positions
from games import TimeStep
from games.situation import Situation

_KEPT, _HEADS, _MOVES = 12, 3, 5


def member(agent: Agent, seat: int, seed: int) -> Agent:
    """The one network of an agent or a population that plays a game in this seat."""
    members, weights = zip(*agent.split(seat), strict=True)
    (drawn,) = random.Random(seed).choices(members, weights)
    return dataclasses.replace(drawn, race=agent.race)


class Mind:
    """Runs the network beside the game. Of a team, it shows the first agent with a choice."""

    def __init__(self, agent: Agent, situation: Situation) -> None:
        self._agent, self._situation = agent, situation
        self._memory = agent.initial_memory(situation.game.spec.players)
        self._decisions = collections.deque[dict[str, Any]](maxlen=_KEPT)
        self._unit = normalisation.reward_unit(agent.params) or 1

    def follow(self, step: TimeStep, seat: int | None) -> None:
        """Takes in every step, and notes what the agent thinks if it moves in `seat`."""
        seen, legal = jax.tree.map(lambda x: x[0], (step.observation, step.legal))
        decision, self._memory = self._agent.assess(seen, self._memory, legal)
        if seat is None:
            return
        (logits, value), policy = jax.device_get(decision[1:]), {}
        for head in [*logits][:_HEADS]:
            allowed = np.atleast_2d(legal[head][seat])
            own = (allowed.sum(axis=1) > 1).argmax()
            chances = np.exp(np.atleast_2d(logits[head][seat])[own])
            best = [x for x in np.argsort(-chances)[:_MOVES].tolist() if allowed[own, x]]
            names = positions.move_names(self._situation, seat, best)
            policy[head] = [*zip(names, chances[best].tolist(), strict=True)]
        self._decisions.append({"value": float(value[seat] * self._unit), "policy": policy})

    def decisions(self, count: int) -> list[dict[str, Any]]:
        """The latest, oldest first."""
        return [*self._decisions][-count:] if count else []
