"""The players that are pytrees with a pure `act`: networks, scripted bots and chance."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from agents import Agent, Network, Population
from agents.agent import STATIC
from agents.networks.network import Params
from agents.networks.seating import seated, stack, take, take_in_one_call, where
from agents.policy import decide
from agents.search import of_seat
from agents.turn_taking import view_of
from games.capabilities import HasBot, TakesTurns
from games.conformance import from_noise
from games.contract import Action, Array, Game, JaxGame, Spec, TimeStep

_PERSONAS = 4096


class Turn(NamedTuple):
    """A step of N games, and for each the player's seat, the episode, and whether it counts."""

    step: TimeStep
    seats: Array
    episode: Array
    counts: Array


class JaxPlayer(abc.ABC):
    """A player that can be part of a compiled match."""

    def start(self, games: int) -> Any:
        """Its memory of so many games."""
        return ()

    @abc.abstractmethod
    def act(self, game: Any, turn: Turn, memory: Any, key: jax.Array) -> tuple[Action, Any]:
        """The action `{head: [N]}` in its own seats, and its next memory."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Members(JaxPlayer):
    """K sets of parameters, of which one plays each episode. Episodes come in M equal runs.

    The network is run only where a move is needed, or where a memory has to watch.

    Attributes:
        params: `[K, ...]`.
        chances: `[M, 2, K]`, of each member in each run, in the first seat and in any other.
        race: `[M]`, or −1 for any.
        run: The episodes in a run.
    """

    network: Network = dataclasses.field(metadata=STATIC)
    params: Params
    chances: Array
    race: Array
    run: Array = 1
    epsilon: float | None = None

    @classmethod
    def of(cls, agent: Agent) -> "Members":
        if isinstance(agent, Population):
            # A growing population is filled up to a power of two, so that it seldom compiles.
            count = len(agent.weights.T)
            places = np.arange(1 << (count - 1).bit_length())
            params = take_in_one_call(agent.params, places % count)
            chances = agent.weights[:, places % count] * (places < count)
        else:
            each = [agent.params, agent.second_seat][: 1 + agent.is_per_seat]
            params, chances = stack(each), np.eye(len(each))[[0, -1]]
        race = np.full(1, agent.race, np.int32)
        return cls(agent.network, params, chances[None], race, epsilon=agent.epsilon)

    def start(self, games: int) -> Any:
        return np.zeros(games, np.int32), self.network.initial_memory(games)

    def act(self, game: Any, turn: Turn, memory: Any, key: jax.Array) -> tuple[Action, Any]:
        (step, seats, episode, counts), (draw_key, key) = turn, jax.random.split(key)
        bounds = self.chances[self.run_of(episode), jnp.minimum(seats, 1)].cumsum(axis=1)
        drawn = bounds[:, :-1] <= bounds[:, -1:] * jax.random.uniform(draw_key, (len(seats), 1))
        new = drawn.sum(axis=1), self.network.initial_memory(len(seats))
        member, memory = where(step.valid, memory, new)

        asked, view = counts & ~step.last, view_of(step, seats)
        if isinstance(game, TakesTurns) and not jax.tree.leaves(memory):
            asked &= game.mover(step) == seats
        if self.network.sees_opponent:  # only a value looks at it, so any observation will do
            view = view._replace(observation=(view.observation,) * 2)
        memory = jnp.where(asked, member, bounds.shape[1]), memory
        network = seated(self.network)
        decision, (_, memory) = decide(network, self.params, view, memory, key, self.epsilon)
        return game.spec.clipped(decision.action), (member, memory)

    def run_of(self, episode: Array) -> Array:
        return (episode // self.run).clip(max=len(self.race) - 1)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Chance(JaxPlayer):
    """Takes any legal action."""

    def act(self, game: Any, turn: Turn, memory: Any, key: jax.Array) -> tuple[Action, Any]:
        return any_legal(of_seat(turn.step.legal, turn.seats), key, game.spec), memory


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Scripted(JaxPlayer):
    """The bot of a game that has one."""

    def act(self, game: Any, turn: Turn, memory: Any, key: jax.Array) -> tuple[Action, Any]:
        step, seats = turn.step, turn.seats
        if getattr(game, "scripts_seats_apart", False):
            step, seats = view_of(step, seats[:, None]), 0 * seats
        return of_seat(jax.vmap(game.scripted)(step), seats), memory


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Personas(JaxPlayer):
    """A bot that is someone else in each episode.

    The personas are drawn beforehand, so that all of a game's bots compile to the same program.
    """

    bot: Any = dataclasses.field(metadata=STATIC)
    personas: Any

    @classmethod
    def of(cls, bot: Any, seed: int) -> "Personas":
        return cls(bot, jax.vmap(bot.draw)(jax.random.split(jax.random.key(seed), _PERSONAS)))

    def act(self, game: Any, turn: Turn, memory: Any, key: jax.Array) -> tuple[Action, Any]:
        who, keys = (
            take(self.personas, turn.episode % _PERSONAS),
            jax.random.split(key, len(turn.seats)),
        )
        return jax.vmap(self.bot.act)(view_of(turn.step, turn.seats), who, keys), memory


def any_legal(legal: Action, key: jax.Array, spec: Spec | None = None) -> Action:
    """A uniform draw for each head. Continuous ones need the `spec`."""
    keys = dict(zip(legal, jax.random.split(key, len(legal)), strict=True))
    return from_noise(
        legal, {h: jax.random.uniform(keys[h], x.shape) for h, x in legal.items()}, spec
    )


def compiled(function: Callable[..., Any], game: Game, *constants: Hashable) -> Callable[..., Any]:
    """`jit` of a function whose first arguments are these, which is kept for further matches."""
    is_ours = type(game).__module__.startswith("games.")
    same: Any = game if is_ours and isinstance(game, JaxGame) else id(game)
    kept = _kept(function, same, constants, "" if is_ours else _rules(game))
    return kept.setdefault("program", jax.jit(functools.partial(function, game, *constants)))


@functools.lru_cache(16)
def _kept(*key: Hashable) -> dict[str, Callable[..., Any]]:
    return {}


def _rules(game: Game) -> str:
    """A user may change a game between two matches, and this text then changes."""

    def once(key: jax.Array) -> Any:
        assert isinstance(game, JaxGame)
        state, step = game.init(key)
        bot = game.scripted(step) if isinstance(game, HasBot) else None
        return bot, game.step(state, any_legal(step.legal, key, game.spec), key)

    return jax.jit(once).lower(jax.random.key(0)).as_text() if isinstance(game, JaxGame) else ""
