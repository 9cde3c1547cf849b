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
from experiments.cluster import devices
from experiments.errors import UserError
from experiments.evaluation.jax_players import any_legal
from experiments.runs import agent_files
from games import JaxGame, TimeStep, registry
from games.capabilities import HasTwin, TakesTurns, hides_nothing, mover_of
from games.contract import Action, Game, init_batch, step_batch
from games.outside import extras
from games.situation import Choose, Insider, Situation, waiting

MAX_SIMULATIONS = 10_000
_BYTES_OF_AN_EDGE = 24  # mctx keeps six numbers for each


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
    game.spec.require_plain("Search")
    if players > 2 or len(game.spec.actions) > 1:
        raise UserError(f"Search needs one head, and one player or two; {name} has more.")
    extras.load("mctx", "search", "Search")
    if players == 2 and registry.is_foreign(name):
        _check_sum(game, _random_rewards(game))


def check_memory(game: JaxGame, search: Search, games: int, flag: str) -> None:
    """Refuses trees for so many games at once that would not fit in the device's memory."""
    state = jax.eval_shape(game.init, jax.random.key(0))[0]
    node = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(state))
    node += _BYTES_OF_AN_EDGE * max(*game.spec.actions.values(), search.outcomes(game))
    needed = games * (search.simulations + 1) * node
    devices.check_fits(needed, "The trees of search need", f"--simulations or {flag}")


def _random_rewards(game: JaxGame) -> jax.Array:
    def play(now: Any, key: jax.Array) -> Any:
        (state, step), (key, action_key) = now, jax.random.split(key)
        now = step_batch(game, state, step.last, any_legal(step.legal, action_key), key)
        return now, now[1].reward

    def rewards(key: jax.Array) -> jax.Array:
        return jax.lax.scan(play, init_batch(game, key, 512), jax.random.split(key, 256))[1]

    return jax.jit(rewards)(jax.random.key(0))


def _check_sum(game: Game, rewards: Any) -> None:
    rewards = np.reshape(rewards, (-1, game.spec.players))
    for paid in rewards[abs(rewards.sum(axis=1)) > 1e-5 * abs(rewards).sum(axis=1)][:1]:
        raise UserError(
            f"Search needs the two seats' rewards to sum to zero at every step, and "
            f"{registry.name_of(game)} paid {paid[0]:g} and {paid[1]:g}."
        )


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
        agent_files.check_given(self.agent, self.game.spec)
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
        decision = self._search(self.game, self.evaluate, state, step, root, key)
        return next(iter(decision.action.values()))

    @property
    def _search(self) -> Search:
        """Values count for more than in training, where a softer policy keeps exploring."""
        return Search(simulations=self.simulations, noise=0.0, value_scale=0.5)

    def sit(self, situation: Situation, seats: np.ndarray, seed: int) -> Choose:
        key, size = jax.random.key(seed), -(-len(seats) // self.game.spec.players)
        check_memory(self.game, self._search, size, "--episodes")
        memory = self.initial_memory(len(seats), key)

        def choose(step: TimeStep) -> Action:
            nonlocal key, memory
            if self.game.spec.players == 2:  # random play may have missed a rare payment
                _check_sum(self.game, step.reward)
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
