"""A league's round as one pure function: seat, play, learn and tally, for many unrolls.

It sees K players. The first L are the learners, and the rest are a roster of frozen ones. Game n
belongs to a learner, which has seat n mod 2 and draws an opponent anew for each episode, since
an opponent who stayed for some time would get more episodes if its episodes were short.
"""

import collections
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from agents import Learner, LearnerState, Unroll
from agents.acting import Handover, Record, Seating
from agents.keys import split_in_three
from agents.learner import Member, is_traced, minibatches
from agents.networks.network import Params
from agents.networks.seating import put, take, take_in_one_call
from agents.replay import Replay
from agents.unroll import only
from experiments.evaluation import scores
from experiments.training.actors import Actors, Request
from experiments.training.trainer import ON_STEPS, Metrics
from games.contract import Array, Cast, Spec


class Plan(NamedTuple):
    """What the scheme wants of a round.

    Attributes:
        roster: `[K − L, ...]`, the frozen players' parameters.
        players: `[K]`, the numbers in the league. An empty place has −1.
        fixed: `[K]`, who comes from outside and has no parameters.
        cast: `[K]`.
        opponents: `[L, K]`, the chances.
        shares: `[2, L]`, of the games whose learner has the first seat, and of the others.
        learns_away: `[L]`, who also learns from other learners' games.
        bonus: `[L]`, the weights of entropy that add to the objective's.
        settings: `{name: [L]}`.
        handover: If players only open their episodes, who finishes them.
        openers: `[L, K]`, the chances of those who then open in each learner's place.
    """

    roster: Params
    players: Array
    fixed: Array
    cast: Cast
    opponents: Array
    shares: Array
    learns_away: Array
    bonus: Array
    settings: dict[str, Array]
    handover: Handover | None = None
    openers: Array = None


class Running(NamedTuple):
    """The episodes in N games.

    Attributes:
        players: `[N, P]`, or −1 before the first.
        totals: See `scores`.
        lengths: `[N]`.
        void: `[N]`, whether a player has been restarted, so that the result says nothing.
    """

    players: Array
    totals: Array
    lengths: Array
    void: Array

    @classmethod
    def none(cls, games: int, spec: Spec) -> "Running":
        nobody, zeros = np.full((games, spec.players), -1, np.int32), np.zeros(games, np.int32)
        return cls(nobody, np.float32(scores.zeros(games, spec)), zeros, zeros > 0)


class Tally(NamedTuple):
    """What has happened since the arena was made.

    Attributes:
        results: `[3, K, K]`, the wins, draws and losses of the first seat against the second.
        trained: `[L]`, the transitions that each learner has learnt from.
        steps: Of all the games.
        episodes: That have ended.
        longest: The most steps that one has had.
        is_finite: Whether every reward was.
        info: The first seat's sums of the game's further figures, over the episodes that ended.
    """

    results: Array
    trained: Array
    steps: Array
    episodes: Array
    longest: Array
    is_finite: Array
    info: dict[str, Array]

    @classmethod
    def empty(cls, learners: int, players: int, spec: Spec) -> "Tally":
        info = scores.info(np.float32(scores.zeros(1, spec)[0]), spec)
        results, zero = np.zeros((3, players, players), np.float32), np.int32(0)
        return cls(results, np.zeros(learners, np.int32), zero, zero, zero, np.True_, info)


class Arena(NamedTuple):
    """The device's part of a league, in arrays of fixed shapes.

    Attributes:
        learners: Stacked.
        actor: The games in progress.
        before: The run's steps when the arena was made.
        remaining: A round ends early once the tally has so many steps.
    """

    learners: LearnerState
    replay: Replay | None
    actor: Any
    running: Running
    plan: Plan
    tally: Tally
    before: Array
    remaining: Array
    key: jax.Array


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Round:
    """Under a trace it is one loop on the device. Otherwise it drives the same parts from Python.

    Attributes:
        iterations: The unrolls in a round.
        synchronous: If false, each unroll is played while the one before is learnt from.
        size: The columns in a minibatch.
        batch_from: Adds replay and symmetries to an unroll.
        rate: The schedule's factor at some steps, and the same as metrics.
    """

    actors: Actors
    learner: Learner
    iterations: int
    synchronous: bool
    epochs: int
    size: int
    batch_from: Callable[..., tuple[Replay | None, Unroll]]
    rate: Callable[[Any], tuple[Any, Metrics]]

    def __call__(self, arena: Arena) -> tuple[Arena, Metrics]:
        arena = arena._replace(key=split_in_three(arena.key)[0])
        loop = self._on_device if is_traced(arena) else self._from_python
        arena, sums = loop(arena)
        steps = arena.before + arena.tally.steps
        return arena, {"steps": steps} | _means(sums) | self.rate(steps)[1]

    def _on_device(self, arena: Arena) -> tuple[Arena, Metrics]:
        @jax.jit
        def play(arena: Arena) -> tuple[Arena, Unroll]:
            return self._launch(arena)()

        @jax.jit
        def learn(arena: Arena, unroll: Unroll) -> tuple[Arena, Metrics]:
            def one(arena: Arena, index: Array) -> tuple[Arena, Metrics]:
                return self._learn(arena, unroll, index)

            return jax.lax.scan(one, arena, jnp.arange(len(arena.plan.opponents)))

        def goes_on(count: Array, arena: Arena) -> Array:
            return (count == 0) | (
                (count < self.iterations) & (arena.tally.steps < arena.remaining)
            )

        def in_turn(now: Any) -> Any:
            count, _, arena, _, sums = now
            arena, new = learn(*play(arena))
            return count + 1, goes_on(count + 1, arena), arena, None, optax.tree.add(sums, new)

        def side_by_side(now: Any) -> Any:
            """The first pass has nothing to learn from, and the last nothing to play."""
            count, _, arena, unroll, sums = now
            plays = goes_on(count, arena)
            played, following = jax.lax.cond(
                plays, play, lambda arena: (arena, blank), arena._replace(replay=None)
            )
            arena, new = learn(arena, unroll)
            return count + 1, plays, _joined(played, arena), following, optax.tree.add(sums, new)

        blank = optax.tree.zeros_like(jax.eval_shape(play, arena._replace(replay=None))[1])
        sums = optax.tree.zeros_like(jax.eval_shape(learn, arena, blank)[1])
        body, unroll = (in_turn, None) if self.synchronous else (side_by_side, blank)
        return jax.lax.while_loop(lambda now: now[1], body, (0, True, arena, unroll, sums))[2::2]

    def _from_python(self, arena: Arena) -> tuple[Arena, Metrics]:
        history, learners = list[tuple[int, Metrics]](), len(arena.plan.opponents)
        unroll: Any = None

        def learn(arena: Arena) -> Arena:
            for index in range(learners if unroll else 0):
                arena, sums = self._learn(arena, unroll, np.int32(index))
                history.append((index, sums))
            return arena

        for _ in range(self.iterations):
            arena = learn(arena) if self.synchronous else arena
            playing = self._launch(arena)
            arena = arena if self.synchronous else learn(arena)
            played, unroll = playing()
            arena = _joined(played, arena)
            ON_STEPS.get()(int(arena.before) + (steps := int(arena.tally.steps)))
            if steps >= int(arena.remaining):
                break
        arena = learn(arena)
        sums = collections.defaultdict[str, np.ndarray](lambda: np.zeros(learners))
        for index, new in jax.device_get(history):
            for name, value in new.items():
                sums[name][index] += value
        return arena, dict(sums)

    @functools.partial(jax.jit, static_argnums=0)
    def _seat(self, plan: Plan, key: jax.Array, steps: Array) -> Seating:
        """For the unroll after so many steps. Pairs of games go to the learners for a whole round.

        That is by systematic sampling, so the shares hold closely.
        """
        games, actor = jnp.arange(self.actors.games), self.actors.actor
        home_key, away_key = jax.random.split(jax.random.fold_in(key, np.uint32(2**32 - 1)))
        quantiles = (games // 2 + jax.random.uniform(home_key)) / -(-len(games) // 2)
        home = _draw(plan.shares[games % 2], quantiles)
        away_key, shape = jax.random.fold_in(away_key, steps), (actor.length, len(games))
        away = _draw(plan.opponents[home], jax.random.uniform(away_key, shape))
        if plan.handover:
            quantiles = jax.random.uniform(jax.random.fold_in(away_key, 1), shape)
            home = _draw(plan.openers[home], quantiles)
        is_home = jnp.arange(actor.game.spec.players) == games[:, None] % 2
        places = jnp.where(is_home, home[..., None], away[..., None])
        members = jnp.where(plan.fixed, -1, plan.players)
        return Seating(members, plan.players[places], plan.cast.at(places), plan.handover)

    def _launch(self, arena: Arena) -> Callable[[], tuple[Arena, Unroll]]:
        params = members_of(arena.learners.params, arena.plan.roster)
        seating = self._seat(arena.plan, arena.key, arena.tally.steps)
        playing = self.actors.launch(arena.actor, Request(params, seating=seating))

        def result() -> tuple[Arena, Unroll]:
            actor, unroll, record, _ = playing()
            running, tally = self._tally(arena.running, arena.tally, arena.plan.players, record)
            return arena._replace(actor=actor, running=running, tally=tally), unroll

        return result

    @functools.partial(jax.jit, static_argnums=0)
    def _tally(
        self, running: Running, tally: Tally, members: Array, record: Record
    ) -> tuple[Running, Tally]:
        def count(before: Any, row: Any) -> Any:
            (lengths, void), (first, moved) = before, row
            after = jnp.where(first, 0, lengths) + moved, void & ~first
            return after, after

        steps, totals = record.steps, scores.follow(running.totals, record)
        _, (lengths, void) = jax.lax.scan(count, running[2:], (record.first, steps.valid))
        spec = self.actors.actor.game.spec
        outcome, counts = scores.outcome(totals, spec), steps.last & ~void
        ended = (totals * steps.last[..., None]).sum(axis=(0, 1))
        shares = jnp.stack([outcome.clip(min=0), 1 - abs(outcome), (-outcome).clip(min=0)])
        seated = [record.players[:-1, :, seat, None] == members for seat in (0, 1)]
        results = jnp.einsum(
            "rtn,tni,tnj->rij", shares * counts, *map(jnp.float32, seated), precision="highest"
        )
        return Running(record.players[-1], totals[-1], lengths[-1], void[-1]), tally._replace(
            results=tally.results + results,
            steps=tally.steps + steps.valid.sum(),
            episodes=tally.episodes + steps.last.sum(),
            longest=jnp.maximum(tally.longest, lengths.max()),
            is_finite=tally.is_finite & jnp.isfinite(totals).all(),
            info=optax.tree.add(tally.info, scores.info(ended, spec)),
        )

    def _learn(self, arena: Arena, unroll: Unroll, index: Array) -> tuple[Arena, Metrics]:
        """One learner's updates on its own transitions, and their metrics' sums."""
        key = jax.random.fold_in(arena.key, arena.tally.trained.sum())
        plan, steps = arena.plan, arena.before + arena.tally.steps
        replay, batch, order, count, trained = self._own(arena.replay, plan, unroll, index, key)
        if not is_traced(count) and not count:
            return arena._replace(replay=replay), {}
        params = members_of(arena.learners.params, plan.roster)
        opens = plan.handover and plan.handover.finisher[index] != index
        member = Member(index, plan.settings, params, plan.players, opens)
        rate = self.rate(steps)[0] * plan.settings["learning_rate"][index]
        bonus = plan.bonus[index] * plan.settings["entropy"][index]
        learner = self.learner.begin(take_in_one_call(arena.learners, index), steps)
        learner, metrics = self.learner.learn(learner, batch, order, rate, bonus, count, member)
        learners, tally, sums = _enter(
            arena.learners, arena.tally, index, learner, trained, count, metrics
        )
        return arena._replace(learners=learners, replay=replay, tally=tally), sums

    @functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
    def _own(
        self, replay: Replay | None, plan: Plan, unroll: Unroll, index: Array, key: jax.Array
    ) -> tuple[Any, ...]:
        """The buffer, the batch, its minibatches, how many of them count, and the transitions."""
        game, seat = np.divmod(np.arange(unroll.mask.shape[1]), self.actors.actor.game.spec.players)
        learns = (seat == game % 2) | (unroll.player == unroll.opponent) | plan.learns_away[index]
        unroll = only(unroll, learns & (unroll.player == index))
        own = unroll.mask.any(axis=0)
        replay, batch = self.batch_from(replay, unroll, key, own, index)
        own = jnp.tile(own, batch.mask.shape[1] // len(own))
        order = minibatches(jax.random.fold_in(key, 2), own, self.size, self.epochs)
        return replay, batch, order, -(-self.epochs * own.sum() // self.size), unroll.mask.sum()


@jax.jit
def members_of(learners: Params, roster: Params) -> Params:
    """`[K, ...]`, the learners' parameters and then the frozen players'."""
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), learners, roster)


@jax.jit
def _enter(
    learners: LearnerState,
    tally: Tally,
    index: Array,
    learner: LearnerState,
    trained: Array,
    count: Array,
    metrics: Metrics,
) -> tuple[LearnerState, Tally, Metrics]:
    """A learner that had nothing to learn from stays as it was."""
    learner = optax.tree.where(count > 0, learner, take(learners, index))
    learners = put(learners, index, learner)
    sums = {name: jnp.where(count > 0, count * x, 0) for name, x in metrics.items()}
    tally = tally._replace(trained=tally.trained.at[index].add(trained))
    return learners, tally, sums | {"updates": count}


def _joined(played: Arena, learnt: Arena) -> Arena:
    """What playing has changed in one arena, and learning in another."""
    tally = played.tally._replace(trained=learnt.tally.trained)
    return learnt._replace(actor=played.actor, running=played.running, tally=tally)


def _draw(chances: Array, quantiles: Array) -> jax.Array:
    """For `[N, K]` chances and `[..., N]` quantiles. Rounding never picks a chance of 0."""
    bounds = chances.cumsum(axis=1)
    reached = (bounds >= quantiles[..., None].clip(max=1) * bounds[:, -1:]) & (chances > 0)
    return reached.argmax(axis=-1)


def _means(sums: Metrics) -> Metrics:
    """Over all the round's updates, and over each learner's. Without any, its figures are NaN."""
    sums = dict(sums)
    if (updates := sums.pop("updates", None)) is None:
        return {}
    means = {name: x.sum() / updates.sum().clip(1) for name, x in sums.items()}
    counts = updates.__array_namespace__().where(updates > 0, updates, np.nan)
    each = {name: x / counts for name, x in sums.items()}
    return means | {f"learner_{i}/{k}": x[i] for i in range(len(updates)) for k, x in each.items()}
