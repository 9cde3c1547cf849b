"""The one match engine: which episodes count and what they came to, and playing them."""

import contextlib
import functools
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from agents import Agent
from experiments.errors import UserError, explained
from experiments.evaluation import estimates, scores
from experiments.evaluation.openings import Openings
from experiments.evaluation.outside_bots import is_bot
from experiments.evaluation.players import SCRIPTED, Contestant, Players, resolved
from experiments.evaluation.situation import Rated, Situation
from games import GameError, JaxGame, Pool, TimeStep, open_pool, registry
from games.capabilities import CostlyToOpen, HasBotView, HasRaces, HasSolo, TakesCast
from games.conformance import random_action
from games.contract import Action, Cast, Game
from games.pools import JaxPool, step_unfinished

MAX_GAMES_AT_ONCE, _MAX_JAX_GAMES = 64, 2048
MAX_EPISODE_STEPS = 100_000


class MatchState(NamedTuple):
    """N games, each of which owes some episodes. Only those count.

    Taking the first episodes to finish would favour short ones.

    Attributes:
        totals: Of each game's latest episode; see `scores`.
        lengths: `[N]`, the steps of that episode.
        owed: `[N]`, the episodes that are still to count.
    """

    totals: np.ndarray
    lengths: np.ndarray
    owed: np.ndarray

    @classmethod
    def start(cls, game: Game, owed: np.ndarray) -> "MatchState":
        return cls(scores.zeros(len(owed), game.spec), np.zeros_like(owed), owed)

    def after(
        self, step: TimeStep, game: Game, max_steps: int, new: bool = True
    ) -> tuple["MatchState", np.ndarray]:
        """The next state, and `[N]`: where an episode that counts has ended."""
        counts, totals = self.owed > 0, scores.tally(self.totals, step)
        lengths, ended = (self.lengths + new) * (step.valid & counts), step.last & counts
        if not (finite := np.isfinite(totals).all(axis=1)).all():
            raise GameError(
                f"{registry.name_of(game)} paid a reward of NaN or infinity at step "
                f"{self.lengths[finite.argmin()] + 1:,} of an episode."
            )
        if lengths.max() > max_steps:
            raise UserError(
                f"An episode of {registry.name_of(game)} outlasted "
                f"--max_episode_steps={max_steps}. Give the game a time limit, or raise this one."
            )
        return MatchState(totals, lengths, self.owed - ended), ended


class Moment(NamedTuple):
    """A step of N games, and the players' answer to it.

    Attributes:
        step: What they saw.
        meant: `{head: [N, P]}`, what they chose.
        played: The same after noise.
        seats: `[N]`, the agent's.
        counts: `[N]`, false for a game that has played its share of the episodes.
        ended: For each game in which an episode that counts ends here, its totals, agent first.
        ratings: `[N]`, the agent's if it is a rated bot, and else NaN.
    """

    step: TimeStep
    meant: Action
    played: Action
    seats: np.ndarray
    counts: np.ndarray
    ended: dict[int, np.ndarray]
    ratings: np.ndarray


class Engine(contextlib.ExitStack):
    """Plays matches of so many episodes. It keeps compiled programs from one match to the next.

    Attributes:
        render: Once a match has begun, draws its first game.
        situation: Once a match has begun, its positions and moves.
    """

    def __init__(
        self,
        game: Game,
        episodes: int,
        *,
        max_steps: int = MAX_EPISODE_STEPS,
        at_once: int = 0,
        first_seat: int = 0,
        opening_moves: int | None = None,
    ) -> None:
        super().__init__()
        self._game, self._episodes, self._max_steps = game, episodes, max_steps
        # Many episodes of a JAX game, such as hands of poker, go faster in a larger batch.
        many = min(episodes // 16, _MAX_JAX_GAMES) if isinstance(game, JaxGame) else 0
        at_once = at_once or max(MAX_GAMES_AT_ONCE, many // 64 * 64)
        self._count = min(
            episodes, at_once, game.at_once if isinstance(game, CostlyToOpen) else at_once
        )
        self._first_seat, self._players, self._pools = first_seat, Players(game), dict[str, Pool]()
        self._opening_moves = opening_moves
        self.callback(self._close_pools)

    def play(
        self, agent: Contestant, opponent: Contestant, seed: int, *, progress: bool = False
    ) -> tuple[np.ndarray, int]:
        """Each episode's totals with the agent first, and the steps that they took."""
        finished, steps = list[np.ndarray](), 0
        with tqdm(total=self._episodes, unit="episode", disable=not progress) as bar:
            for moment in self.moments(agent, opponent, seed):
                steps += int((moment.step.valid & moment.counts).sum())
                finished += moment.ended.values()
                bar.update(len(moment.ended))
        totals = np.array(finished)
        if moment.step.reward.shape[1] < self._game.spec.players:  # the opponent is inside the game
            totals = np.stack([totals, -totals], axis=-1).reshape(len(totals), -1)
        return totals, steps

    def summary(self, agent: Contestant, opponent: Contestant, seed: int, progress: bool) -> dict:
        """The agent's results in a match, with their 95% intervals."""
        start = time.monotonic()
        totals, steps = self.play(agent, opponent, seed, progress=progress)
        return _summary(totals, self._game, steps, time.monotonic() - start)

    def moments(
        self, agent: Contestant, opponent: Contestant, seed: int, noise: float = 0.0
    ) -> Iterator[Moment]:
        """All the episodes, in which a share `noise` of the agent's actions is random.

        The agent takes the seats in turn, and the opponent all the others. The same seed plays
        the same match.
        """
        agent, opponent = (resolved(side, self._game) for side in (agent, opponent))
        game, pool = self._open(agent, opponent, seed)
        with contextlib.ExitStack() as cleanup:
            moves = [list[int]() for _ in range(self._count)]
            self.situation = Situation(game, pool, moves, np.ones(self._count, bool), cleanup)
            yield from self._moments(self.situation, agent, opponent, seed, noise)

    def _moments(
        self, situation: Situation, agent: Contestant, opponent: Contestant, seed: int, noise: float
    ) -> Iterator[Moment]:
        game, pool = situation.game, situation.pool
        openings = Openings(game, (agent, opponent), self._episodes, self._opening_moves)
        players, rng = game.spec.players, np.random.default_rng([seed, 1])
        seats = (self._first_seat + np.arange(self._count)) % players
        own = seats[:, None] == np.arange(players)
        places = (np.arange(players) - seats[:, None]) % players  # 0 is the agent's
        sides = [
            self._players.seat(
                side, (seats + index) % players, (max(players, 2) * seed + index) % 2**32, situation
            )
            for index, side in enumerate([agent] + [opponent] * (players - 1))
        ]
        races = (each.race if isinstance(each, Agent) else -1 for each in (agent, opponent))
        cast = Cast(np.where(own, *races).astype(np.int32), own)
        if isinstance(game, HasRaces) and isinstance(pool, JaxPool):
            pool.cast = cast
        elif isinstance(pool, TakesCast):
            pool.recast(cast)
        rated = sides[0] if isinstance(sides[0], Rated) else None
        owed = (self._episodes + np.arange(self._count)[::-1]) // self._count
        state = MatchState.start(game, owed)
        with explained("The game crashed"):
            step = pool.reset()
            while True:
                counts, (state, ends) = state.owed > 0, state.after(step, game, self._max_steps)
                ended = {
                    index: scores.from_seat(state.totals[index], seats[index], players)
                    for index in np.flatnonzero(ends).tolist()
                }
                opening = openings.advance(step)
                situation.unfinished = state.owed > 0
                situation.open = situation.unfinished & ~step.last & ~opening
                chosen = [choose(step) for choose in sides]
                played = meant = jax.tree.map(lambda *each: np.choose(places, each), *chosen)
                if opening.any():
                    played = _where(opening[:, None], random_action(step, rng), meant)
                if noise:
                    slips = own & (rng.random(own.shape) < noise)
                    played = _where(slips, random_action(step, rng), played)
                ratings = rated.ratings[own] if rated else seats * np.nan
                yield Moment(step, meant, played, seats, counts, ended, ratings)
                if not state.owed.any():
                    return
                situation.note(step, played)
                step = step_unfinished(pool, played, state.owed > 0)

    def _close_pools(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _open(self, agent: Contestant, opponent: Contestant, seed: int) -> tuple[Game, Pool]:
        """A game may have a variant for its bot, which is inside it or needs to be shown more."""
        variant, game = "", self._game
        if opponent == SCRIPTED and isinstance(game, HasSolo):
            variant, game = "solo", game.solo
        elif agent == SCRIPTED and isinstance(game, HasBotView):
            variant, game = "for_bot", game.for_bot
        if isinstance(pool := self._pools.pop(variant, None), JaxPool):
            pool.reseed(seed)
        else:
            if pool:
                pool.close()
            pool = open_pool(game, self._count, seed)
        self._pools[variant], self.render = pool, pool.render
        return game, pool


def play(
    game: Game,
    agent: Contestant,
    opponent: Contestant = None,
    *,
    episodes: int = 50,
    seed: int = 0,
    opening_moves: int | None = None,
) -> dict[str, Any]:
    """An agent's results over fresh episodes, an equal share of them in each seat.

    Either side may be an `agents.Player`; a function `(observation, legal, key) -> action` over a
    batch; a `Searching` agent; a `pyspiel.Bot`; the name of a bot, such as `"scripted"` or
    `"open_spiel/mcts:1000"`; or None, which plays at random. In a turn-based game, the first
    `opening_moves` are random. By default that is so against an outside bot, and between
    deterministic players.

    Returns:
        `mean_return` with its 95% `interval`, and where a game has a winner, `win_rate` with its
        `win_interval`, `draw_rate` and `loss_rate`.
    """
    if not is_bot(agent) and not is_bot(opponent):
        with Engine(game, episodes, opening_moves=opening_moves) as engine:
            return engine.summary(agent, opponent, seed, progress=False)
    found, start = [], time.monotonic()
    for seat, share in enumerate(np.array_split(range(episodes), game.spec.players)[:episodes]):
        # One bot can follow only one game at a time.
        options: dict[str, Any] = {"first_seat": seat, "opening_moves": opening_moves}
        with Engine(game, len(share), at_once=1, **options) as engine:
            found.append(engine.play(agent, opponent, seed_for(seed, seat)))
    totals, steps = zip(*found, strict=True)
    return _summary(np.concatenate(totals), game, sum(steps), time.monotonic() - start)


def _summary(totals: np.ndarray, game: Game, steps: int, seconds: float) -> dict[str, Any]:
    found = scores.results(totals, game.spec) | estimates.spread(totals[:, 0])
    if "win_rate" in found:
        found["win_interval"] = estimates.wilson(found["win_rate"], len(totals)).tolist()
    return {"episodes": len(totals), "steps": steps, "steps_per_second": steps / seconds} | found


def film(
    game: Game, agent: Contestant, opponent: Contestant, *, seed: int, steps: range
) -> Iterator[np.ndarray]:
    """Pictures of a game with the agent in the first seat; none if the game cannot draw.

    It stops at the first end of an episode from `steps.start` on, or else at `steps.stop`.
    """
    with Engine(game, steps.stop, max_steps=steps.stop, at_once=1) as engine:
        for index, moment in zip(
            range(steps.stop), engine.moments(agent, opponent, seed), strict=False
        ):
            if (picture := engine.render()) is None:
                return
            yield picture
            if moment.ended and index >= steps.start:
                return


def seed_for(*numbers: int) -> int:
    """A seed for one of many matches, which shares no games with the others'."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0]) >> 1


def _where(condition: np.ndarray, first: Action, second: Action) -> Action:
    return jax.tree.map(functools.partial(np.where, condition), first, second)
