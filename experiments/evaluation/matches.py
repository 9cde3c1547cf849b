"""Plays whole episodes without learning, for scores, demonstrations and video."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from agents import Agent, Architecture, Network, make_network
from agents.acting import ActorState, act
from experiments.errors import UserError
from experiments.evaluation import scores
from experiments.evaluation.personas import SCRIPTED, Personas
from experiments.training.actors import explained
from games import Pool, TimeStep, open_pool
from games.conformance import random_action
from games.contract import Action, Cast, Game

MAX_GAMES_AT_ONCE = 64

type _Player = Callable[[TimeStep], Action]
"""Chooses an action for every seat of every game."""

type Contestant = Agent | str | _Player | None
"""A string names a scripted player, and None plays at random."""


class Moment(NamedTuple):
    """A step of N games, and the players' answer to it.

    Attributes:
        step: What they saw.
        meant: `{head: [N, P]}`, what they chose.
        played: The same after noise.
        seats: `[N]`, the agent's.
        counts: `[N]`, false for a game that has played its share of the episodes.
        ratings: `[N]`, the agent's if it is a rated bot, and else NaN.
    """

    step: TimeStep
    meant: Action
    played: Action
    seats: np.ndarray
    counts: np.ndarray
    ratings: np.ndarray


def has_bot(game: Game) -> bool:
    """Whether `scripted` can be the opponent."""
    return any(hasattr(game, name) for name in ("scripted", "solo", "bot"))


class Referee(contextlib.ExitStack):
    """Holds a pool of games and the compiled players, so that further matches start at once.

    Attributes:
        render: Once a match has begun, draws its first game.
    """

    def __init__(
        self,
        game: Game,
        *,
        episodes: int,
        seed: int,
        max_steps: int = 100_000,
        at_once: int = MAX_GAMES_AT_ONCE,
        first_seat: int = 0,
    ) -> None:
        super().__init__()
        self._game, self._episodes, self._seed, self._max_steps = game, episodes, seed, max_steps
        self._count = min(episodes, at_once, getattr(game, "at_once", at_once))
        self._first_seat, self._players_made = first_seat, 0
        self._pools: dict[str, Pool] = {}
        self._networks: dict[Architecture, Network] = {}

    def play(
        self, agent: Contestant, opponent: Contestant, *, progress: bool = False
    ) -> tuple[np.ndarray, int]:
        """Each episode's `scores.tally` with the agent first, and the steps that they took."""
        running, finished, steps, spec = np.zeros(()), [], 0, self._game.spec
        with tqdm(total=self._episodes, unit="episode", disable=not progress) as bar:
            for step, _, _, seats, counts, _ in self.moments(agent, opponent):
                running, players = running + scores.tally(step, spec), step.reward.shape[1]
                steps += int((step.valid & counts).sum())
                for index in np.flatnonzero(step.last & counts):
                    finished.append(scores.from_seat(running[index], seats[index], players))
                    running[index] = 0
                    bar.update()
        totals = np.array(finished)
        if players < spec.players:  # against the player inside the game
            totals = np.stack([totals, -totals], axis=-1).reshape(len(totals), -1)
        return totals, steps

    def moments(
        self, agent: Contestant, opponent: Contestant, noise: float = 0.0
    ) -> Iterator[Moment]:
        """All the episodes, in which a share `noise` of the agent's actions is random.

        The agent takes the seats in turn. Each game of the pool plays a fixed number of
        episodes: taking the first to finish would favour short ones.
        """
        left = np.bincount(np.arange(self._episodes) % self._count)
        lengths = np.zeros(self._count, int)
        for moment in self._start(agent, opponent, noise)[1]:
            lengths = (lengths + 1) * moment.step.valid * (left > 0)
            if lengths.max() > self._max_steps:
                raise UserError(f"An episode outlasted --max_episode_steps={self._max_steps}.")
            yield moment._replace(counts=left > 0)
            left = left - (moment.step.last & (left > 0))
            if not left.any():
                return

    def film(self, agent: Contestant, opponent: Contestant, steps: range) -> Iterator[np.ndarray]:
        """Pictures of a game with the agent in the first seat; none if the game cannot draw.

        It stops at the first end of an episode from `steps.start` on, or else at `steps.stop`.
        """
        pool, timeline = self._start(agent, opponent)
        for index, (step, *_) in zip(range(steps.stop), timeline, strict=False):
            if (picture := pool.render()) is None:
                return
            yield picture
            if step.last[0] and index >= steps.start:
                return

    def _start(
        self, agent: Contestant, opponent: Contestant, noise: float = 0.0
    ) -> tuple[Pool, Iterator[Moment]]:
        """A pool and its endless moments."""
        # A game may have a variant for its bot, which is inside it or needs to be shown more.
        offers = {"solo": opponent, "for_bot": agent}
        variant = "".join(v for v in offers if offers[v] == SCRIPTED and hasattr(self._game, v))
        game = getattr(self._game, variant, self._game)
        if variant not in self._pools:
            self._pools[variant] = open_pool(game, self._count, self._seed)
            self.callback(self._pools[variant].close)
        pool, players = self._pools[variant], game.spec.players
        self.render = pool.render
        seats = (self._first_seat + np.arange(self._count)) % players
        own, rng = seats[:, None] == np.arange(players), np.random.default_rng([self._seed, 1])
        play = first = self._player(agent, players)
        if players > 1:
            play = _together(own, play, self._player(opponent, players))

        if hasattr(game, "recast"):
            races = (each.race if isinstance(each, Agent) else -1 for each in (agent, opponent))
            pool.cast = Cast(np.where(own, *races).astype(np.int32), own)  # type: ignore[attr-defined]

        def timeline() -> Iterator[Moment]:
            with explained("The game crashed"):
                step = pool.reset()
                while True:
                    played = meant = play(step)
                    if noise:
                        slips = functools.partial(np.where, own & (rng.random(own.shape) < noise))
                        played = jax.tree.map(slips, random_action(step, rng), meant)
                    ratings = getattr(first, "ratings", np.full(own.shape, np.nan))[own]
                    yield Moment(step, meant, played, seats, np.ones(self._count, bool), ratings)
                    step = pool.step(played)

        return pool, timeline()

    def _player(self, contestant: Contestant, players: int) -> _Player:
        seed = (2 * self._seed + self._players_made) % 2**32
        self._players_made += 1
        if contestant is None:
            return functools.partial(random_action, rng=np.random.default_rng(seed))
        if isinstance(contestant, str):
            several = hasattr(self._game, "bot")
            return Personas(self._game, contestant, seed) if several else self._bot
        if not isinstance(contestant, Agent):
            return contestant
        if contestant.architecture not in self._networks:
            network = make_network(contestant.spec, contestant.architecture)
            self._networks[contestant.architecture] = network
        network = self._networks[contestant.architecture]

        def in_seat(seat: int) -> _Player:
            memory, key = network.initial_memory(self._count * players), jax.random.key(seed)
            params = contestant.params_in(seat)

            def play(step: TimeStep) -> Action:
                nonlocal memory, key
                state = ActorState(step, memory, key)
                action, _, memory, key = act(network, params, state, contestant.epsilon)
                return jax.device_get(action)

            return play

        if contestant.second_seat is None:
            return in_seat(0)
        return _together(np.arange(players) == 0, in_seat(0), in_seat(1))

    @functools.cached_property
    def _bot(self) -> _Player:
        bot = jax.jit(jax.vmap(self._game.scripted))  # type: ignore[union-attr]
        return lambda step: jax.device_get(bot(step))


def film(
    game: Game, agent: Contestant, opponent: Contestant, *, seed: int, steps: range
) -> Iterator[np.ndarray]:
    """`Referee.film`, on a game of its own."""
    with Referee(game, episodes=1, seed=seed) as referee:
        yield from referee.film(agent, opponent, steps)


def _together(is_first: np.ndarray, first: _Player, second: _Player) -> _Player:
    choose = functools.partial(np.where, is_first)
    return lambda step: jax.tree.map(choose, first(step), second(step))
