"""A trained agent that searches before it moves."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from agents import Agent, Search
from agents.networks.network import Memory
from agents.networks.seating import take_in_one_call, where
from agents.search import Opinion, of_seat
from experiments.errors import UserError
from games import JaxGame, TimeStep, registry
from games.capabilities import HasTwin, TakesTurns, hides_nothing, mover_of
from games.contract import Action, Game
from games.outside import extras
from games.situation import Choose, Insider, Situation, waiting

MAX_SIMULATIONS = 10_000


def check_searchable(game: Game) -> None:
    """Raises `UserError` unless search can play a game by its rules, without seeing too much."""
    name, players = registry.name_of(game), game.spec.players
    if not isinstance(game, JaxGame):
        hint = " pgx's boards are, such as connect_four." * isinstance(game, HasTwin)
        raise UserError(f"Search needs a game in JAX, and {name} runs on the host.{hint}")
    if not hides_nothing(game) or (players > 1 and not isinstance(game, TakesTurns)):
        raise UserError(
            f"Search needs a game of perfect information, played in turns. In {name} it would see "
            "what is hidden from the player. A game of your own says that it hides nothing with "
            "`perfect_information = True`."
        )
    if players > 2 or len(game.spec.actions) > 1:
        raise UserError(f"Search needs one head, and one player or two; {name} has more.")
    extras.load("mctx", "search", "Search")


@dataclasses.dataclass(frozen=True, eq=False)
class Searching(Insider):
    """An agent whose policy and value guide a search, in a JAX game of perfect information.

    It plays the best move that it finds, and imagines its opponent as itself.
    """

    game: Any
    agent: Agent
    simulations: int

    def __post_init__(self) -> None:
        check_searchable(self.game)
        if self.agent.epsilon is not None:
            raise UserError("Search needs a policy and a value, and Q-learning trains neither.")
        if not 1 <= self.simulations <= MAX_SIMULATIONS:
            raise UserError(f"Search takes from 1 to {MAX_SIMULATIONS:,} simulations.")

    def initial_memory(self, batch: int, key: jax.Array) -> Memory:
        """One for each seat. A population is the same member in all."""
        return (self.agent.initial_memory(batch, key),) * self.game.spec.players

    @functools.partial(jax.jit, static_argnums=0)
    def evaluate(self, step: TimeStep, memory: Memory) -> Opinion:
        """Of a step of B games. A network with a memory has to follow every seat."""
        mover, views = mover_of(self.game, step), (step.observation, step.legal)
        if not jax.tree.leaves(memory) and not self.agent.is_per_seat:
            seen, legal = of_seat(views, mover)
            decision, _ = self.agent.assess(seen, memory[0], legal)
            return Opinion.of(decision, memory)
        outcomes = []
        for seat, own in enumerate(memory):
            seen, legal = jax.tree.map(lambda x, seat=seat: x[:, seat], views)
            outcomes.append(self.agent.assess(seen, own, legal, seat))
        decisions, memory = zip(*outcomes, strict=True)
        decision = of_seat(jax.tree.map(lambda *xs: jnp.stack(xs, axis=1), *decisions), mover)
        return Opinion.of(decision, memory)

    @functools.partial(jax.jit, static_argnums=0)
    def move(self, state: Any, step: TimeStep, root: Opinion, key: jax.Array) -> jax.Array:
        """The `[B]` moves, from what `evaluate` has said of the step."""
        # Values count for more than in training, where a softer policy keeps exploring.
        search = Search(simulations=self.simulations, noise=0.0, value_scale=0.5)
        return next(iter(search(self.game, self.evaluate, state, step, root, key).action.values()))

    def sit(self, situation: Situation, seats: np.ndarray, seed: int) -> Choose:
        key, size = jax.random.key(seed), -(-len(seats) // self.game.spec.players)
        memory = self.initial_memory(len(seats), key)

        def choose(step: TimeStep) -> Action:
            nonlocal key, memory
            key, memory_key, search_key = jax.random.split(key, 3)
            new = self.initial_memory(len(seats), memory_key)
            memory = where(step.valid, memory, new)
            root, action = self.evaluate(step, memory), waiting(step)
            asked, memory = situation.asked(step, seats), root.memory
            for start in range(0, len(asked), size):
                games = np.resize(asked[start : start + size], size)
                parts = take_in_one_call((situation.pool.states, step, root), games)
                next(iter(action.values()))[games, seats[games]] = self.move(*parts, search_key)
            return action

        return choose
