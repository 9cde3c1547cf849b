"""One round of a league: plan, play and learn, let the scheme advance, and evaluate."""

import concurrent.futures
import contextlib
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

import league
from agents import Agent, LearnerState, make_network
from agents.acting import ActorState
from agents.networks.network import Params
from agents.networks.sharding import sharded
from agents.teaching import Teacher
from experiments.cluster.devices import Devices
from experiments.evaluation.scores import outline
from experiments.loops.settings import make_learner
from experiments.neural import cells
from experiments.neural.arena import Arena
from experiments.neural.bouts import Bouts
from experiments.neural.lessons import Learnt, Lesson, learn
from experiments.neural.lineage import Lineage
from experiments.neural.roster import Frozen
from experiments.neural.settings import Settings
from experiments.training.keys import split_in_three
from games import JaxGame
from games.contract import Cast, Game
from league.matchmaking import generator

type Metrics = dict[str, float]


class State(NamedTuple):
    """What a checkpoint holds, beside the roster.

    Attributes:
        learners: One for each of the league's.
        bouts: Who is playing whom in training.
        learning: `[G, 2]`, which seats of those bouts yield training data.
        actor: The games in progress; None where they cannot be stored.
        steps: Of training.
        evaluation_steps: Simulated for evaluation, idle tables included.
        teacher: With `--teacher_weight`, the agent of `--init_from`.
    """

    league: league.League
    lineage: Lineage
    learners: tuple[LearnerState, ...]
    bouts: Bouts
    learning: np.ndarray
    actor: ActorState | None
    key: jax.Array
    steps: int
    evaluation_steps: int
    teacher: Teacher | None


class NeuralOracle(contextlib.ExitStack):
    """Carries out a scheme with the shared learner.

    Args:
        config: Resolved settings.
        first: Gives the network. With `--init_from`, new players start as its copies.
    """

    def __init__(self, config: Settings, game: Game, first: Agent, roster: Frozen) -> None:
        super().__init__()
        assert config.unroll_length, "the settings have been resolved"
        self._config, self._game, self._first, self._roster = config, game, first, roster
        self._scheme, self._network = config.scheme(), make_network(game.spec, first.architecture)
        self._devices = devices = Devices(config.num_envs, "num_envs")
        self._learner = make_learner(config, sharded(self._network, devices.mesh))
        sizes = config.tables, config.num_envs, config.unroll_length
        self._arena = self.enter_context(Arena(game, self._network, *sizes, devices))
        self._thread = self.enter_context(concurrent.futures.ThreadPoolExecutor(1))

    def blank(self, key: jax.Array) -> State:
        """A state of the right form, to be restored from a checkpoint or passed to `found`."""
        config, (state, _) = self._config, self._scheme.init(symmetric=not self._config.per_seat)
        key, games_key = jax.random.split(key)
        memory = self._network.initial_memory(2 * config.num_envs)
        return State(
            league=state,
            lineage=Lineage.empty(),
            learners=(self._learner.init(self._first.params),) * len(state.opponents),
            bouts=Bouts.idle(config.tables, config.num_envs),
            learning=np.zeros((config.tables, 2), bool),
            actor=self._arena.open("training", games_key) if self.stores_games else None,
            key=key,
            steps=0,
            evaluation_steps=0,
            teacher=Teacher(self._first.params, memory) if config.teacher_weight else None,
        )

    @property
    def stores_games(self) -> bool:
        return isinstance(self._game, JaxGame)

    def found(self, state: State) -> State:
        """Gives the first players their parameters."""
        return self.carry_out(state, self._scheme.init(symmetric=not self._config.per_seat)[1])

    def round(self, state: State) -> tuple[State, Metrics]:
        """The metrics are the mean over the learners in the round's last iteration."""
        if state.actor is None:  # emulators start afresh
            actor = self._arena.open("training", jax.random.fold_in(state.key, 2**31))
            bouts = Bouts.idle(self._config.tables, self._config.num_envs)
            state = state._replace(actor=actor, bouts=bouts)
        learners, teacher = self._devices.replicate((state.learners, state.teacher))
        state = state._replace(learners=learners, teacher=teacher)
        state, metrics = self._train(state._replace(league=self._scheme.plan(state.league)))
        key, advance_key, evaluation_key = split_in_three(state.key)
        advanced, orders = self._scheme.advance(state.league, advance_key)
        state = self.carry_out(state._replace(league=advanced, key=key), orders)
        return self._evaluate(state, evaluation_key), metrics

    def params_of(self, state: State, player: int) -> Params:
        live = player < len(state.learners)
        return state.learners[player].params if live else self._roster.get(int(player))

    def champion(self, state: State) -> Agent:
        """The agent to take away, with a network for each seat if the league has two sides."""
        sides = range(1 + self._config.per_seat)
        players = (self._scheme.champion(state.league, side) for side in sides)
        first, *second = (
            self._devices.local(self.params_of(state, state.lineage.grown_up(state.league, player)))
            for player in players
        )
        race = self._race(state, self._scheme.champion(state.league))
        return dataclasses.replace(
            self._first, params=first, second_seat=next(iter(second), None), race=race
        )

    def _cast(self, state: State) -> Cast:
        """`[N]`, for each player. As in AlphaStar, only the main agents follow strategies."""
        players = state.league.players
        races = players.race if players.race.any() else np.full_like(players.race, self._first.race)
        return Cast(races.astype(np.int32), players.role == league.Role.MAIN)

    def _race(self, state: State, player: int) -> int:
        return int(self._cast(state).race[player])

    def _train(self, state: State) -> tuple[State, Metrics]:
        """Unless it is synchronous, one unroll is played while the one before is learnt from."""

        def after(state: State, pending: concurrent.futures.Future[Learnt]) -> State:
            learners, teacher, _ = pending.result()
            return state._replace(learners=learners, teacher=teacher)

        config, pending = self._config, None
        for _ in range(config.round_iterations):
            key, match_key, learn_key = split_in_three(state.key)
            state, lesson = self._play(state._replace(key=key), match_key)
            if pending:
                state = after(state, pending)
            pending = self._thread.submit(
                learn, config, self._learner, state.learners, state.teacher, lesson, learn_key
            )
            if self._devices.mesh:  # all devices must get their work in the same order
                concurrent.futures.wait([pending])
            if config.synchronous:
                state = after(state, pending)
            if state.steps >= config.total_steps:
                break
        assert pending
        return after(state, pending), pending.result().metrics

    def _play(self, state: State, key: jax.Array) -> tuple[State, Lesson]:
        """One unroll at all the tables, and which of its columns belong to each learner."""
        assert state.actor
        restart = state.bouts.over
        state = self._seat(state, np.flatnonzero(restart), key) if restart.any() else state
        seats = state.bouts.players
        players = [[self.params_of(state, player) for player in table] for table in seats.tolist()]
        assert state.actor
        cast = self._cast(state).at(seats)
        actor, unroll = self._arena.play("training", state.actor, players, restart, cast)
        bouts, results = state.bouts.score(played := outline(unroll.steps), self._game.spec)

        per_table = self._config.num_envs // self._config.tables
        owner = np.where(state.learning, seats, -1).repeat(per_table, axis=0).ravel()
        columns = [np.flatnonzero(owner == learner) for learner in range(len(state.learners))]
        lengths = played.valid[1:].sum(axis=0)
        learnt = np.array([lengths[own].sum() for own in columns])
        recorded = league.record(state.league, *results)
        state = state._replace(
            league=league.trained(recorded, np.arange(len(learnt)), learnt),
            lineage=state.lineage.trained(learnt),
            bouts=bouts,
            actor=actor,
            steps=state.steps + int(lengths.sum()) // 2,
        )
        return state, Lesson(unroll, columns, state.league.learners.entropy.tolist(), state.steps)

    def _seat(self, state: State, tables: np.ndarray, key: jax.Array) -> State:
        """Each table has its own learner, which draws an opponent, and a seat if it has none."""
        home, away, away_learns = league.match(state.league, key, tables % len(state.learners))
        second = state.league.players.side[home] > 0
        if state.league.symmetric:
            second = generator(jax.random.fold_in(key, 1)).random(len(tables)) < 0.5

        def by_seat(*pair: np.ndarray) -> np.ndarray:
            return np.where(second, pair[::-1], pair).T

        learning = state.learning.copy()
        learning[tables] = by_seat(np.ones_like(away_learns), away_learns)
        bouts = state.bouts.seat(tables, by_seat(home, away), quota=1)
        return state._replace(bouts=bouts, learning=learning)

    def carry_out(self, state: State, orders: Sequence[league.Order]) -> State:
        """Gives players the parameters that the scheme has ordered."""
        for order in orders:
            key, new_key, _ = split_in_three(state.key)
            if order.sources:
                members = (jax.device_get(self.params_of(state, i)) for i in order.sources)
                params = jax.device_put(league.soup(members, order.weights))
            else:
                params = self._new(state, order.player, new_key)
            learners = list(state.learners)
            if order.player < len(learners):
                learners[order.player] = self._learner.init(params)
            else:
                self._roster.add(order.player, params, state.steps, self._race(state, order.player))
            state = state._replace(
                learners=tuple(learners),
                lineage=state.lineage.after(order, state.steps),
                bouts=state.bouts.call_off([order.player]),
                key=key,
            )
        return state

    def _new(self, state: State, player: int, key: jax.Array) -> Params:
        if not self._config.init_from:
            return self._network.init(key)
        side = state.league.players.side
        if not state.steps:
            return self._first.params_in(side[player])
        # The agent of --init_from lives on as each side's first frozen player.
        return self._roster.get(int((state.league.frozen & (side == side[player])).argmax()))

    def _evaluate(self, state: State, key: jax.Array) -> State:
        budget = self._config.evaluation_share * state.steps - state.evaluation_steps
        if budget <= 0 or not len(pairs := cells.most_needed(self._scheme, state.league)):
            return state
        filled, spent = cells.fill(
            state.league,
            pairs,
            self._arena,
            self._game.spec,
            lambda player: self.params_of(state, player),
            key,
            games=self._config.evaluation_games,
            budget=budget,
            cast=self._cast(state),
        )
        return state._replace(league=filled, evaluation_steps=state.evaluation_steps + spent)
