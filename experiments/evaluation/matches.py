"""The one match engine. It is one compiled call where it can be, and else steps from Python."""

import contextlib
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from agents import Agent
from experiments.errors import UserError, explained
from experiments.evaluation import estimates, players, scores
from experiments.evaluation.episodes import Queue, Results, cast_of, play_all
from experiments.evaluation.jax_players import compiled
from experiments.evaluation.openings import VARIED, Openings, is_open
from experiments.evaluation.outside_bots import is_bot
from experiments.evaluation.players import SCRIPTED, Contestant, in_jax, resolved
from experiments.runs import agent_files
from games import JaxGame, Pool, Spec, TimeStep, open_pool
from games.capabilities import HasSolo, TakesCast
from games.conformance import random_action
from games.contract import Action, Game
from games.pools import JaxPool, step_unfinished
from games.situation import Rated, Situation

MAX_GAMES_AT_ONCE, _MAX_JAX_GAMES, _LEAST_CAPACITY = 64, 2048, 512
MAX_EPISODE_STEPS = 100_000


class Moment(NamedTuple):
    """A step of N games, and the players' answer to it.

    Attributes:
        step: What they saw.
        meant: `{head: [N, P]}`, what they chose.
        played: The same after noise.
        seats: `[N]`, the agent's.
        counts: `[N]`, false for a game for which no episode is left.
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


class Match(NamedTuple):
    """The episodes of a match, in which the agent took the seats in turn.

    Attributes:
        totals: Each one's, with the agent first.
        groups: `[E]`. Episodes of one group had the same opening, or were the same game.
        steps: Of them all.
    """

    totals: np.ndarray
    groups: np.ndarray
    steps: int

    def summary(self, spec: Spec) -> dict[str, Any]:
        """The agent's results. Their 95% intervals rest on `independent_games`."""
        returns, found = self.totals[:, 0], scores.results(self.totals, spec)
        count = estimates.independent(returns, self.groups)
        found |= {"independent_games": count} | estimates.spread(returns, count)
        if "win_rate" in found:
            count = estimates.independent(1.0 * (scores.lead(self.totals, spec) > 0), self.groups)
            found["win_interval"] = estimates.wilson(found["win_rate"], count).tolist()
        return {"episodes": len(returns), "steps": self.steps} | found


class Engine(contextlib.ExitStack):
    """Plays matches of so many episodes.

    Args:
        at_once: The number of games in play. By default it suits the game and the device.
        seats: Those that the agent takes in turn; by default all. The opponent has the others.
        opening_moves: How many are random, or a book of `[K, moves]`.

    Attributes:
        render: Once `moments` has begun, draws its first game.
        situation: Once `moments` has begun, its positions and moves.
    """

    def __init__(
        self,
        game: Game,
        episodes: int,
        *,
        max_steps: int = MAX_EPISODE_STEPS,
        at_once: int = 0,
        seats: Sequence[int] = (),
        opening_moves: int | np.ndarray | None = None,
    ) -> None:
        super().__init__()
        self._game, self._episodes, self._max_steps = game, int(episodes), max_steps
        self._at_once, self._opening_moves = at_once, opening_moves
        self._seats, self._pools = tuple(seats or range(game.spec.players)), dict[str, Pool]()
        self._programs = dict[str, Any]()
        self.callback(self.close_pools)

    def play(
        self, agent: Contestant, opponent: Contestant, seed: int, **options: Any
    ) -> tuple[np.ndarray, int]:
        """Each episode's totals with the agent first, and the steps that they took; see `start`."""
        return self.read(jax.device_get(self.start(agent, opponent, seed, **options)))

    def match(
        self, agent: Contestant, opponent: Contestant, seed: int, progress: bool = False
    ) -> Match:
        """If it only repeats one game in each seat, it is played again from varied openings."""
        sides = [resolved(side, self._game) for side in (agent, opponent)]
        for moves in (self._opening_moves, VARIED):
            varied = moves is VARIED
            results = self.start(sides[0], sides[1], seed, progress=progress, varied=varied)
            queue = (results := jax.device_get(results)).queue
            if not queue.repeats or moves is not None or not is_open(self._game):
                break
        openings = Openings.of(self._game, sides, queue, moves, seed)
        turn, seat = np.divmod(np.arange(queue.episodes), len(queue.waiting))
        groups = seat if queue.repeats else turn if openings else np.arange(queue.episodes)
        totals, steps = self.read(results)
        return Match(totals, groups, steps)

    def start(
        self,
        agent: Contestant,
        opponent: Contestant,
        seed: int,
        *,
        episodes: int = 0,
        progress: bool = False,
        varied: bool = False,
    ) -> Results:
        """Plays the match, or only its first `episodes`. The results may still be on the device."""
        sides = [resolved(side, self._game) for side in (agent, opponent)]
        episodes, moves = episodes or self._episodes, VARIED if varied else self._opening_moves
        variant, game = self._variant(*sides)
        pure = [
            in_jax(side, game, seed_for(seed, i))
            for i, side in enumerate(sides[: game.spec.players])
        ]
        if isinstance(game, JaxGame) and None not in pure:
            # The last games of a match leave places idle, which on a CPU still cost their step.
            few = self._episodes // 256 * 16 if jax.default_backend() == "cpu" else self._episodes
            queue = self._queue(game, episodes, min(max(few, 16), _MAX_JAX_GAMES))
            given = pure, queue, Openings.of(game, sides, queue, moves, seed), self._max_steps
            with explained("The game or a player crashed"):
                return self._program(variant, game)(*given, np.uint32(seed))
        totals = scores.zeros(episodes, game.spec)
        with tqdm(total=episodes, unit="episode", disable=not progress) as bar:
            for moment, before, queue in self._moments(sides, seed, 0.0, episodes, moves):
                ended = [*moment.ended]
                totals[before.episode[ended]] = queue.totals[ended]
                bar.update(len(ended))
        return Results(totals, queue)

    def read(self, results: Results) -> tuple[np.ndarray, int]:
        """What `play` gives, from results on the host."""
        totals, queue = results
        scores.check(self._game, *queue.health, self._max_steps)
        seats = queue.seats[np.arange(queue.episodes) % len(queue.waiting)]
        players = totals.shape[1] // scores.groups(self._game.spec)
        totals = scores.from_seat(totals[: len(seats)].astype(float), seats, players)
        if players < self._game.spec.players:  # the opponent is inside the game
            totals = np.stack([totals, -totals], axis=-1).reshape(len(totals), -1)
        return totals, int(queue.steps.sum(dtype=int))

    def summary(self, agent: Contestant, opponent: Contestant, seed: int, progress: bool) -> dict:
        """The agent's results in a match, with their 95% intervals."""
        return _timed(lambda: self.match(agent, opponent, seed, progress), self._game.spec)

    def moments(
        self, agent: Contestant, opponent: Contestant, seed: int, noise: float = 0.0
    ) -> Iterator[Moment]:
        """All the episodes, in which a share `noise` of the agent's actions is random.

        The agent takes the seats in turn, and the opponent all the others. The same seed plays
        the same match.
        """
        sides = [resolved(side, self._game) for side in (agent, opponent)]
        played = self._moments(sides, seed, noise, self._episodes, self._opening_moves)
        with contextlib.closing(played):
            yield from (moment for moment, *_ in played)

    def _moments(
        self,
        contestants: Sequence[Contestant],
        seed: int,
        noise: float,
        episodes: int,
        opening_moves: int | np.ndarray | None,
    ) -> Generator[tuple[Moment, Queue, Queue]]:
        variant, game = self._variant(*contestants)
        # Many episodes of a JAX game, such as hands of poker, go faster in a larger batch.
        many = min(self._episodes // 1024 * 64, _MAX_JAX_GAMES) * isinstance(game, JaxGame)
        queue = self._queue(game, episodes, max(MAX_GAMES_AT_ONCE, many))
        seats, count, rng = queue.seats, game.spec.players, np.random.default_rng([seed, 1])
        pool = self._open(variant, game, len(seats), seed)
        openings = Openings.of(game, contestants, queue, opening_moves, seed)
        places = (np.arange(count) - seats[:, None]) % count  # 0 is the agent's
        with contextlib.ExitStack() as cleanup, explained("The game crashed"):
            moves, counts = [list[int]() for _ in seats], queue.unfinished
            self.situation = situation = Situation(
                game, pool, moves, counts, cleanup, counts, queue.episode
            )
            sides = [
                players.seat(
                    side, (seats + i) % count, (max(count, 2) * seed + i) % 2**32, situation
                )
                for i, side in enumerate([contestants[0]] + [contestants[1]] * (count - 1))
            ]
            recast = pool.recast if isinstance(pool, TakesCast) else lambda _: None
            recast(cast_of(contestants, queue, count))
            step, played = pool.reset(), game.spec.blank_action(*places.shape)
            while True:
                before, (queue, ends) = queue, queue.after(step, played)
                scores.check(game, *queue.health, self._max_steps)
                ended = {
                    index: scores.from_seat(queue.totals[index], seats[index], count)
                    for index in np.flatnonzero(ends).tolist()
                }
                openings, opening = openings.after(step) if openings else (None, 0 * ends > 0)
                situation.unfinished, situation.episode = queue.unfinished, before.episode
                situation.open = situation.unfinished & ~step.last & ~opening
                chosen = [choose(step) for choose in sides]
                played = meant = jax.tree.map(
                    lambda *x: np.choose(places.T, [*map(np.transpose, x)]).T, *chosen
                )
                if openings and opening.any():
                    played = _where(opening[:, None], openings.drawn(step, queue.episode), meant)
                if noise:
                    slips = (places == 0) & (rng.random(places.shape) < noise)
                    played = _where(slips, random_action(step, rng, game.spec), played)
                ratings = (
                    sides[0].ratings[places == 0] if isinstance(sides[0], Rated) else seats * np.nan
                )
                yield (
                    Moment(step, meant, played, seats, before.unfinished, ended, ratings),
                    before,
                    queue,
                )
                if not queue.unfinished.any():
                    return
                situation.note(step, played)
                if ended:
                    recast(cast_of(contestants, queue, count))
                step = situation.settled(step_unfinished(pool, played, queue.unfinished))

    def _program(self, variant: str, game: Game) -> Callable[..., Results]:
        if variant not in self._programs:
            # Matches of other lengths share a program if it has room for their episodes.
            capacity = max(2 ** (self._episodes - 1).bit_length(), _LEAST_CAPACITY)
            self._programs[variant] = compiled(play_all, game, capacity)
        return self._programs[variant]

    def _queue(self, game: Game, episodes: int, usual: int) -> Queue:
        most = getattr(game, "at_once", None)  # for a game that is costly to open
        most = most if type(most) is int and most > 0 else self._episodes
        count = min(self._episodes, self._at_once or usual, most)
        return Queue.start(game.spec, episodes, count, self._seats)

    def _variant(self, agent: Contestant, opponent: Contestant) -> tuple[str, Game]:
        """A game may have a variant for its bot, which is inside it or needs to be shown more."""
        if opponent == SCRIPTED and isinstance(self._game, HasSolo):
            return "solo", self._game.solo
        if agent == SCRIPTED and hasattr(fuller := getattr(self._game, "for_bot", ""), "spec"):
            return "for_bot", fuller  # type: ignore[return-value]
        return "", self._game

    def _open(self, variant: str, game: Game, count: int, seed: int) -> Pool:
        if isinstance(pool := self._pools.pop(variant, None), JaxPool):
            pool.reseed(seed)
        else:
            if pool:
                pool.close()
            pool = open_pool(game, count, seed)
        self._pools[variant], self.render = pool, pool.render
        return pool

    def close_pools(self) -> None:
        while self._pools:
            self._pools.popitem()[1].close()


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
    players who would otherwise repeat their games. An agent that was trained to see its previous
    action, or to repeat actions, does so here too.

    Returns:
        `mean_return` with its 95% `interval`, and where a game has a winner, `win_rate` with its
        `win_interval`, `draw_rate` and `loss_rate`.
    """
    if episodes < 1 or seed < 0 or (opening_moves or 0) < 0:
        raise UserError("episodes must be at least 1, and seed and opening_moves at least 0.")
    game = _fitted(game, agent, opponent)
    if not is_bot(agent) and not is_bot(opponent):
        with Engine(game, episodes, opening_moves=opening_moves) as engine:
            return engine.summary(agent, opponent, seed, progress=False)

    def seat_by_seat() -> Match:
        """One bot can follow only one game at a time. The seats share their seed and openings."""
        found = []
        for seat, share in enumerate(np.array_split(range(episodes), game.spec.players)[:episodes]):
            options: dict[str, Any] = {"seats": [seat], "opening_moves": opening_moves}
            with Engine(game, len(share), at_once=1, **options) as engine:
                found.append(engine.match(agent, opponent, seed))
        totals, groups, steps = zip(*found, strict=True)
        return Match(np.concatenate(totals), np.concatenate(groups), sum(steps))

    return _timed(seat_by_seat, game.spec)


def _fitted(game: Game, *sides: Contestant) -> Game:
    """The game as the agents among the sides were trained on it."""
    seated = [side for side in sides[: game.spec.players] if isinstance(side, Agent)]
    game = agent_files.game_for(game, seated[0].spec) if seated else game
    for agent in seated:
        agent_files.check_given(agent, game.spec)
    return game


def try_out(game: Game, contestants: Iterable[Contestant]) -> None:
    """Has each make a first move, so that one who cannot play is found before any long work."""
    with Engine(game, 1, opening_moves=0) as engine:
        for each in contestants:
            if not isinstance(each, Agent | None) and not players.is_scripted(each):
                next(engine.moments(each, None, 0))


def _timed(match: Callable[[], Match], spec: Spec) -> dict[str, Any]:
    start, found = time.monotonic(), match().summary(spec)
    return found | {"steps_per_second": found["steps"] / (time.monotonic() - start)}


def film(
    game: Game, agent: Contestant, opponent: Contestant, *, seed: int, steps: range
) -> Iterator[np.ndarray]:
    """Pictures of a game with the agent in the first seat; none if the game cannot draw.

    It stops at the first end of an episode from `steps.start` on, or else at `steps.stop`. A game
    with a winner shows each end for a second.
    """
    with Engine(game, steps.stop, max_steps=steps.stop, at_once=1) as engine:
        for index, moment in zip(
            range(steps.stop), engine.moments(agent, opponent, seed), strict=False
        ):
            if (picture := engine.render()) is None:
                return
            pause = bool(moment.ended) * game.spec.has_winner * round(game.spec.steps_per_second)
            yield from [picture] * (1 + pause)
            if moment.ended and index >= steps.start:
                return


def seed_for(*numbers: int) -> int:
    """A seed for one of many matches, which shares no games with the others'."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0]) >> 1


def _where(condition: np.ndarray, first: Action, second: Action) -> Action:
    return jax.tree.map(lambda a, b: np.where(condition.T, a.T, b.T).T, first, second)
