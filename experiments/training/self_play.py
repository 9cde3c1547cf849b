"""A league of networks: the scheme plans, the device plays a round, and the scheme advances."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

import league
from agents import Agent, LearnerState, Population
from agents.keys import split_in_three
from agents.learner import is_traced
from agents.networks.network import Params, with_opening
from agents.networks.seating import put, stack, take
from experiments.cluster import hosts
from experiments.cluster.devices import Devices
from experiments.errors import RunError, UserError
from experiments.evaluation import scores
from experiments.evaluation.matches import MAX_EPISODE_STEPS
from experiments.evaluation.players import Contestant
from experiments.training.actors import Actors, JaxActors
from experiments.training.arena import Arena, Plan, Round, Running, Tally
from experiments.training.game_trainer import GameTrainer
from experiments.training.league_state import State
from experiments.training.payoffs import Payoffs
from experiments.training.trainer import ON_STEPS, Metrics, Schedule, settled
from games import registry
from league.lineage import Lineage
from league.matchmaking import favour_fixed
from league.populations import established, lags, most_needed

MAX_PLAYERS = 2000


@dataclasses.dataclass(frozen=True, eq=False)
class SelfPlay(GameTrainer[State]):
    """Trains a population on a game for two, as a scheme directs. A step is one game's.

    With more seats the scheme must be `league.SelfPlay`, whose one network then plays them all.

    The scheme runs in NumPy between two calls of `round`. On a JAX game the same state gives the
    same next state. On a host game the trainer owns the emulators until `close`.

    Attributes:
        scheme: Decides who plays whom, and who is frozen or restarted.
        num_envs: The number of games in play at once.
        unroll_length: The steps of each game between two rounds of learning.
        epochs: The passes over each batch.
        minibatches: A gradient step takes `num_envs · (1 + replay_ratio) / minibatches` unrolls
            of one player, so a learner with more data takes more steps.
        synchronous: If false, each unroll is played while the one before is learnt from.
        pairings: The most pairs of a learner and a frozen opponent that a round draws from the
            plan. Each learner has an equal part of them, and at least one.
        per_seat: Whether each seat has a population of its own.
        round_iterations: The unrolls in one `step`, after which the scheme advances.
        evaluation_games: The games that fill one cell of the payoff table.
        evaluation_share: The most evaluation steps for each step of training.
        count_evaluation: Whether those steps count among the run's, for a fair comparison.
        max_episode_steps: A longer episode is an error.
        fixed_players: Outside players, such as bots, that join the league as frozen members.
            Anything will do that `evaluation.play` takes. The games then step from Python.
        fixed_share: This share of a main agent's matches is against them, whatever the scheme.
        averaged: Whether `population` is the average policy, and not the equilibrium. It is also
            the average while the payoff table has not reached the newer half of the players.
        entropy_schedule: If given, its value multiplies each learner's `entropy` setting.
        stop_at: A `step` ends early once so many steps have been taken in all.
    """

    _: dataclasses.KW_ONLY
    scheme: league.Scheme
    num_envs: int = 192
    unroll_length: int = 16
    epochs: int = 1
    minibatches: int = 4
    synchronous: bool = True
    pairings: int | None = None
    per_seat: bool = False
    round_iterations: int = 8
    evaluation_games: int = 32
    evaluation_share: float = 0.25
    count_evaluation: bool = False
    max_episode_steps: int = MAX_EPISODE_STEPS
    fixed_players: Sequence[Contestant] = ()
    fixed_share: float = 0.5
    averaged: bool = False
    entropy_schedule: Schedule | None = None
    stop_at: float = math.inf

    transient = ("frozen",)
    growing = ("league", "lineage", "drawn")

    def __post_init__(self) -> None:
        self._check_positive(
            "num_envs", "unroll_length", "epochs", "minibatches", "round_iterations"
        )
        name, seats = self.name, self.game.spec.players
        if seats > 2 and (self.per_seat or type(self.scheme) is not league.SelfPlay):
            raise UserError(
                f"This scheme needs a game for two, and {name} has {seats} seats. One network can "
                "play them all: use --method=self_play, without --per_seat."
            )
        if seats == 1:
            hint = f" Try --game={other}." if (other := registry.for_two(name)) != name else ""
            raise UserError(f"A league needs a game for two, and {name} has one seat.{hint}")
        if self.fixed_players and (seats > 2 or self.search or self.opening_moves):
            raise UserError("Fixed players need a game for two, without search or opening moves.")
        if self._relay and self.game.spec.bounds:
            self.game.spec.require_plain("A relay")
        self._check_game(seats * self._games)

    def init(self, key: jax.Array) -> State:
        """A new league, with its first players."""
        self.close()
        founded, orders = self.scheme.init(symmetric=not self.per_seat)
        key, games_key, _ = split_in_three(key)
        state = State(
            league=founded,
            lineage=Lineage.empty(),
            learners=None,  # type: ignore[arg-type]
            frozen=(),
            replay=self._new_replay(self.learners),
            actor=self._actors.start(games_key, seated=True, hands_over=bool(self._relay)),
            running=Running.none(self._games, self.game.spec),
            drawn=founded.opponents,
            key=np.asarray(jax.random.key_data(key)),
            steps=0,
            trained=np.zeros(self.learners, int),
            evaluation_steps=0,
        )
        params = self._parameters(state, orders)
        each = [
            self._learner.init(params[i], self._seats * self._games) for i in range(self.learners)
        ]
        state = self._with_frozen(state._replace(learners=stack(each)), orders, params)
        return state.admit(len(self.fixed_players))

    def step(self, state: State) -> tuple[State, Metrics]:
        """Plans, plays a `round`, lets the scheme advance, and fills the payoff table."""
        return self._step(self._with_own_replay(state))

    def iterate(self, state: State) -> Iterator[tuple[State, Metrics]]:
        state, metrics = self.step(state)
        while True:
            yield state, metrics
            state, metrics = self._step(state)

    def arena(self, state: State) -> Arena:
        """The device's part of the state, with the scheme's plan, in arrays of fixed shapes."""
        state = self._planned(state)
        return self._arena(state, self._plan(state))

    def round(self, arena: Arena) -> tuple[Arena, Metrics]:
        """Seats, plays, learns and tallies `round_iterations` unrolls.

        On a JAX game it is pure, and works under `jit`, `scan` and `vmap`. The metrics are means
        over its updates, and under `learner_0/` and so on, over those of each learner.
        """
        return self._round(arena) if is_traced(arena) else self._run(self._with_own_replay(arena))

    def steps(self, state: State) -> int:
        return int(state.steps + self.count_evaluation * state.evaluation_steps)

    def agent(self, state: State) -> Agent:
        """The scheme's champion, with a network for each seat if the league has two sides.

        Under `league.Relay` it is a population of openings, which the main agent finishes.
        """
        if self._relay:
            return self._relayed(state)
        champions = [self.scheme.champion(state.league, side) for side in range(1 + self.per_seat)]
        first, *second = (
            self.player(state, state.lineage.most_trained(state.league, champion))
            for champion in champions
        )
        return dataclasses.replace(first, second_seat=second[0].params if second else None)

    def population(self, state: State) -> Agent:
        """The frozen players' equilibrium or average, as an agent that draws one for each episode.

        Of several races it has the champion's alone, and it has no fixed player. With no frozen
        player, or with more than two seats, it is the champion.
        """
        champion, race = self.agent(state), state.league.players.race
        mixture = self.mixture(state, race == race[self.scheme.champion(state.league)])
        if self._relay or self._seats > 2 or not mixture.any():  # the payoff table is for two
            return champion
        side = state.league.players.side
        return Population.of_league(champion, lambda n: self.player(state, n).params, mixture, side)

    def mixture(self, state: State, among: np.ndarray | bool = True) -> np.ndarray:
        """`[N]`: each player's share of its side's population."""
        if self._relay:
            return self._relay.mixture(state.league)
        if self.averaged or lags(state.league, known := established(state.league)):
            return league.average(state.league, state.league.frozen & among)
        return league.equilibrium(state.league, known & among)

    def player(self, state: State, number: int) -> Agent:
        """One of the league's players. The learners come first."""
        params, race = state.params_of(number), int(state.cast(self._race).race[number])
        params = self.devices.local(params) if number < self.learners else jax.device_put(params)
        return Agent.of(self.game.spec, self.network, params, race=race)

    def results(self, state: State) -> Metrics:
        return {"players": len(state.league.frozen), "evaluation_steps": state.evaluation_steps}

    def carry_out(self, state: State, orders: Sequence[league.Order]) -> State:
        """Gives players the parameters that a scheme has ordered."""
        params, learners, running = self._parameters(state, orders), state.learners, state.running
        for player in sorted(params.keys() & range(self.learners)):
            learners = self._restart(learners, np.int32(player), params[player])
            running = running._replace(void=running.void | (running.players == player).any(axis=1))
        return self._with_frozen(state._replace(learners=learners, running=running), orders, params)

    def close(self) -> None:
        super().close()
        self._payoffs.close()

    @functools.cached_property
    def learners(self) -> int:
        """How many the scheme trains at once, on all sides."""
        return len(self.scheme.init(symmetric=not self.per_seat)[0].opponents)

    @property
    def _seats(self) -> int:
        return self.game.spec.players

    @property
    def _relay(self) -> league.Relay | None:
        return self.scheme if isinstance(self.scheme, league.Relay) else None

    def _relayed(self, state: State) -> Agent:
        assert self._relay
        finishers, side = self._relay.finishers(state.league), state.league.players.side
        network = with_opening(self.network, self._relay.opening_steps)
        like = Agent.of(self.game.spec, network, None, race=self._race)

        def both(opener: int) -> Params:
            opening, rest = (self.player(state, n).params for n in (opener, finishers[opener]))
            return {"opening": opening, "rest": rest}

        return Population.of_league(like, both, self.mixture(state), side)

    @property
    def _pairings(self) -> int:
        return max((self.pairings or 12) // self.learners, 1) * self.learners

    @property
    def _games(self) -> int:
        return max(self.num_envs, 1 + self.per_seat)

    @functools.cached_property
    def devices(self) -> Devices:
        return Devices(self._games, "num_envs")

    @functools.cached_property
    def _guests(self) -> dict[int, Contestant]:
        """Each side has all the fixed players, who follow the scheme's first."""
        first = len(self.scheme.init(symmetric=not self.per_seat)[0].frozen)
        return dict(zip(itertools.count(first), [*self.fixed_players] * (1 + self.per_seat)))

    @functools.cached_property
    def _actors(self) -> Actors:
        return self._make_actors(self._games, self.unroll_length, guests=self._guests)

    @functools.cached_property
    def _round(self) -> Round:
        return Round(
            actors=self._actors,
            learner=self._learner,
            iterations=self.round_iterations,
            synchronous=self.synchronous,
            epochs=self.epochs,
            size=max((1 + self.replay_ratio) * self._games // self.minibatches, 1),
            batch_from=self._batch_from,
            rate=self._rate,
        )

    @functools.cached_property
    def _program(self) -> Callable[..., tuple[Arena, Metrics]]:
        def round(arena: Arena, replay: Any) -> tuple[Arena, Metrics]:
            arena, metrics = self._round(arena._replace(replay=replay))
            return arena._replace(plan=None), metrics  # type: ignore[arg-type]

        return jax.jit(round, donate_argnums=1)

    @functools.cached_property
    def _payoffs(self) -> Payoffs:
        return Payoffs(
            game=self.game,
            network=self.network,
            games=self.evaluation_games,
            size=self._pairings,
            max_steps=self.max_episode_steps,
            per_seat=self.per_seat,
            race=self._race,
            guests=self._guests,
            local=self.devices.local,
        )

    def _step(self, state: State) -> tuple[State, Metrics]:
        """It uses up the replay buffer."""
        if len(state.league.frozen) > MAX_PLAYERS:
            raise RunError(f"The league has outgrown the limit of {MAX_PLAYERS:,} players.")
        state = self._planned(state)
        plan = self._plan(state)
        arena, metrics = self._run(self._arena(state, plan))
        running, tally, metrics = jax.device_get(
            hosts.gather((arena.running, arena.tally, metrics))
        )
        scores.check(self.game, tally.is_finite, tally.longest, self.max_episode_steps)
        state = state._replace(learners=arena.learners, replay=arena.replay, actor=arena.actor)
        state = state._replace(running=running).record(tally, plan.players)
        own = self._of_learners(state)
        ON_STEPS.get()(self.steps(state))

        advanced, orders = self.scheme.advance(state.league, state.key_for(3))
        state = self.carry_out(state._replace(league=advanced), orders)
        state = self._evaluate(state, tally.steps / max(tally.episodes, 1))
        if not hosts.agree(state.league):
            raise RunError("The hosts' leagues have come apart. Do their libraries differ?")
        figures = settled(metrics) | {"steps": self.steps(state)} | self.results(state)
        figures |= {name: float(x) / (tally.episodes or math.nan) for name, x in tally.info.items()}
        figures |= own | self.scheme.metrics(state.league)
        return state._replace(key=state.key_for(0)), figures

    def _planned(self, state: State) -> State:
        planned = favour_fixed(self.scheme.plan(state.league), self.fixed_share)
        return state._replace(league=planned).draw(self._pairings)

    def _plan(self, state: State) -> Plan:
        plan = state.plan(self._pairings, self._race)
        plan = state.relayed(plan, self._relay) if self._relay else plan
        if self.entropy_schedule is None:
            return plan
        entropy = float(self.entropy_schedule(1.0 * self.steps(state))) * plan.settings["entropy"]
        return plan._replace(settings=plan.settings | {"entropy": entropy})

    def _arena(self, state: State, plan: Plan) -> Arena:
        split = self.devices.split
        remaining = np.int32(min(self.stop_at - self.steps(state), 2**31 - 1))
        tally = Tally.empty(self.learners, len(plan.players), self.game.spec)
        key = jax.random.wrap_key_data(state.key_for(2))
        rest = state.running, plan, tally, np.float32(self.steps(state)), remaining, key
        return Arena(
            split(state.learners, None),
            split(state.replay, 1),
            split(state.actor, 0) if isinstance(self._actors, JaxActors) else state.actor,
            *split(rest, None) if self.devices.mesh else jax.device_put(rest),
        )

    def _run(self, arena: Arena) -> tuple[Arena, Metrics]:
        """It uses up the replay buffer."""
        if not self._compiles:
            return self._round(arena)
        after, metrics = self._program(arena._replace(replay=None), arena.replay)
        return after._replace(plan=arena.plan), metrics

    def _of_learners(self, state: State) -> Metrics:
        """Each one's steps in the run, and the share and the settings that it has played with."""
        shares = state.league.shares / state.league.shares.sum()
        each = {f"settings/{name}": x for name, x in state.league.settings.items()}
        each |= {"steps": state.trained, "share": shares}
        return {
            f"learner_{i}/{k}": x[i].item() for i in range(self.learners) for k, x in each.items()
        }

    def _parameters(self, state: State, orders: Sequence[league.Order]) -> dict[int, Params]:
        """On the host, those of each player that the orders name, once all are carried out."""
        made, side = dict[int, Params](), state.league.players.side
        live = functools.cache(lambda: jax.device_get(hosts.gather(state.learners.params)))

        def params_of(player: int) -> Params:
            if player in made:
                return made[player]
            return take(live(), player) if player < self.learners else state.params_of(player)

        for index, (player, sources, weights) in enumerate(orders):
            firsts = np.flatnonzero(state.league.frozen & (side == side[player]))
            if sources:
                made[player] = league.soup(map(params_of, sources), weights)
            elif self.init_from and state.frozen:  # it lives on as each side's first snapshot
                made[player] = params_of(firsts[0])
            else:
                key = jax.random.wrap_key_data(state.key_for(5 + index))
                made[player] = jax.device_get(self._first_params(key, side[player]))
        return made

    def _with_frozen(
        self, state: State, orders: Sequence[league.Order], params: dict[int, Params]
    ) -> State:
        lineage = state.lineage
        for order in orders:
            lineage = lineage.after(order, self.steps(state))
        new = tuple(params[player] for player in sorted(params) if player >= self.learners)
        return state._replace(frozen=state.frozen + new, lineage=lineage)

    @functools.partial(jax.jit, static_argnums=0)
    def _restart(self, learners: LearnerState, index: jax.Array, params: Params) -> LearnerState:
        new = self._learner.restart(take(learners, index), params)
        return put(learners, index, new)

    def _evaluate(self, state: State, length: float) -> State:
        """Plays as many pairs as the budget allows, if their episodes have about this length."""
        budget = self.evaluation_share * state.steps - state.evaluation_steps
        if self.count_evaluation:
            budget = min(budget, self.stop_at - self.steps(state))
        if budget <= 0 or self._seats > 2 or self._relay:  # whose payoffs come from training
            return state
        if not len(pairs := most_needed(self.scheme, state.league)):
            return state
        return self._payoffs.fill(
            state, pairs[: math.ceil(budget / (length * self.evaluation_games))]
        )
