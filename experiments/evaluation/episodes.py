"""Which game plays which episode of a match, and all of a match as one pure function."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from agents.networks.seating import take, where
from experiments.evaluation import scores
from experiments.evaluation.jax_players import JaxPlayer, Members, Turn
from experiments.evaluation.openings import Openings
from games.capabilities import HasRaces
from games.contract import Action, Array, Cast, JaxGame, Spec, TimeStep, init_batch, step_batch

_PRIME = np.uint32(2_654_435_761)


class Queue(NamedTuple):
    """N games, each of which takes the next episode when it has finished one. NumPy or JAX.

    Every episode that starts is played to its end, because the first to finish are the short ones.
    Of S seats that the agent takes in turn, episode e and game n have those at e mod S and n mod S.

    Attributes:
        episodes: How many the match has.
        waiting: `[S]`, the next episode for each of those seats.
        seats: `[N]`, the agent's.
        episode: `[N]`, each game's. None is left for a game whose number is too large.
        totals: Of each game's latest episode; see `scores`.
        lengths: `[N]`, the steps of that episode.
        steps: `[N]`, those of all its episodes.
        trace: `[N]`, a hash of that episode's actions, rewards and some of its observations.
        first: `[N]`, the same of its first episode.
        varies: `[N]`, whether any of its episodes has had another.
    """

    episodes: Array
    waiting: Array
    seats: Array
    episode: Array
    totals: Array
    lengths: Array
    steps: Array
    trace: Array
    first: Array
    varies: Array

    @classmethod
    def start(cls, spec: Spec, episodes: int, count: int, seats: Sequence[int]) -> "Queue":
        games, turns = np.arange(count), np.arange(min(len(seats), count))
        waiting, own = count + (turns - count) % len(turns), np.take(seats, games % len(turns))
        totals, none, blank = scores.zeros(count, spec), 0 * games, np.zeros(count, np.uint32)
        seated = episodes, waiting, own % spec.players, games
        return cls(*seated, totals, none, none, blank, blank, none > 0)

    @property
    def repeats(self) -> bool:
        """Once it has ended: whether each seat has seen only one game, over and over."""
        played, turns = self.first[: self.episodes], len(self.waiting)
        is_alike = (played == np.resize(played[:turns], len(played))).all()
        return bool(is_alike and not self.varies.any() and self.episodes > turns)

    @property
    def unfinished(self) -> Array:
        return self.episode < self.episodes

    @property
    def health(self) -> tuple[Array, Array]:
        """Whether all the totals are finite, and the length of the longest episode."""
        return (abs(self.totals) < np.inf).all(), self.lengths.max()

    def after(self, step: TimeStep, action: Action) -> tuple["Queue", Array]:
        """After an action and its step: the next state, and `[N]`, where an episode has ended."""
        xp, turns, counts = step.reward.__array_namespace__(), len(self.waiting), self.unfinished
        ended, moved = step.last & counts, step.valid & counts
        turn = np.arange(len(ended)) % turns
        taken = ended[:, None] & (turn[:, None] == np.arange(turns))
        following = self.waiting[turn] + turns * (taken * (taken.cumsum(axis=0) - 1)).sum(axis=1)
        trace = (_PRIME * self.trace + _hash(step, action)) * moved
        first = xp.where(ended & (self.episode < len(ended)), trace, self.first)
        return self._replace(
            trace=trace,
            first=first,
            varies=self.varies | (ended & (trace != first)),
            waiting=self.waiting + turns * taken.sum(axis=0),
            episode=xp.where(ended, following, self.episode),
            totals=scores.tally(self.totals, step._replace(valid=moved)),
            lengths=(self.lengths + 1) * moved,
            steps=self.steps + moved,
        ), ended


def _hash(step: TimeStep, action: Action) -> Array:
    """`[N]`. Of each part, it reads the first few numbers."""
    parts = jax.tree.leaves((action, step.reward, step.observation))
    numbers = [x.reshape(len(x), -1)[:, :32].astype(np.float32).view(np.uint32) for x in parts]
    words = step.reward.__array_namespace__().hstack(numbers)
    weights = _PRIME ** np.arange(words.shape[1], dtype=np.uint32)
    return ((words ^ (words >> 16)) * weights).sum(axis=1, dtype=np.uint32) + 1


class Results(NamedTuple):
    """Each episode's `totals` by seat, and the queue as the match left it."""

    totals: Array
    queue: Queue


def cast_of(sides: Sequence[Any], queue: Queue, players: int) -> Cast:
    """`[N, P]`, for each game's episode. The agent alone is guided."""
    own = queue.seats[:, None] == np.arange(players)
    xp, races = own.__array_namespace__(), [getattr(side, "race", -1) for side in sides]
    for index, side in enumerate(sides):
        if isinstance(side, Members):
            races[index] = side.race[side.run_of(queue.episode)][:, None]
    return Cast(xp.where(own, races[0], races[-1]).astype(np.int32), own)


def play_all(
    game: JaxGame,
    capacity: int,
    sides: Sequence[JaxPlayer],
    queue: Queue,
    openings: Openings | None,
    max_steps: Array,
    seed: Array,
) -> Results:
    """A match of up to `capacity` episodes. It stops at one that is too long or pays NaN."""
    players, count = game.spec.players, len(queue.seats)
    places = (jnp.arange(players) - queue.seats[:, None]) % players  # 0 is the agent's
    seated = [sides[min(place, 1)] for place in range(players)]

    def play(now: Any) -> Any:
        (totals, queue), state, step, memories, openings, key = now
        key, step_key, *keys = jax.random.split(key, 2 + players)
        turns = [
            Turn(step, (queue.seats + i) % players, queue.episode, queue.unfinished)
            for i in range(players)
        ]
        acted = map(lambda side, *given: side.act(game, *given), seated, turns, memories, keys)
        chosen, memories = zip(*acted, strict=True)
        action = jax.tree.map(lambda *x: jax.vmap(take)(jnp.stack(x, 1), places), *chosen)
        if openings:
            openings, opening = openings.after(step)
            action = where(opening, openings.drawn(step, queue.episode), action)
        if isinstance(game, HasRaces):
            state = jax.vmap(game.recast)(state, cast_of(sides, queue, players))
        state, step = step_batch(game, state, step.last, action, step_key)
        after, ended = queue.after(step, action)
        totals = totals.at[jnp.where(ended, queue.episode, capacity)].set(after.totals, mode="drop")
        return Results(totals, after), state, step, memories, openings, key

    def goes_on(now: Any) -> jax.Array:
        is_finite, longest = now[0].queue.health
        return now[0].queue.unfinished.any() & is_finite & (longest <= max_steps)

    key, start_key = jax.random.split(jax.random.key(seed))
    state, step = init_batch(game, start_key, count)
    if isinstance(game, HasRaces):  # the first step then restarts them with their cast
        step = step._replace(truncated=jnp.ones(count, bool))
    results = Results(jnp.zeros((capacity, queue.totals.shape[1])), queue)
    memories = tuple(side.start(count) for side in seated)
    return jax.lax.while_loop(goes_on, play, (results, state, step, memories, openings, key))[0]
