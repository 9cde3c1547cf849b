"""A league of networks: plan, play and learn, let the scheme advance, and evaluate."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import jax
import numpy as np

import league
from agents import Agent, Population, Unroll
from agents.keys import split_in_three
from agents.learner import minibatches
from agents.networks.network import Params
from experiments.cluster import hosts
from experiments.cluster.devices import Devices, share
from experiments.errors import RunError, UserError
from experiments.evaluation.matches import MAX_EPISODE_STEPS
from experiments.evaluation.players import Contestant
from experiments.training.actors import Actors, Request
from experiments.training.fixed_players import guests_of
from experiments.training.game_trainer import GameTrainer
from experiments.training.league_state import State
from experiments.training.pairings import Pairings, by_seat, fill
from experiments.training.trainer import ON_STEPS, Metrics
from games import JaxGame
from league.lineage import Lineage
from league.matchmaking import favour_fixed
from league.populations import established, lags, most_needed

MAX_PLAYERS = 2000


@dataclasses.dataclass(frozen=True, eq=False)
class SelfPlay(GameTrainer[State]):
    """Trains a population on a game for two, as a scheme directs. A step is one game's.

    With more seats the scheme must be `league.SelfPlay`, whose one network then plays them all.

    The scheme runs in NumPy between compiled calls. On a JAX game the same state gives the same
    next state. On a host game the trainer owns the emulators until `close`.

    Attributes:
        scheme: Decides who plays whom, and who is frozen or restarted.
        num_envs: The number of games in play at once. It is rounded down to a multiple of
            `pairings`.
        unroll_length: The steps of each game between two rounds of learning.
        epochs: The passes over each batch.
        minibatches: A gradient step takes `num_envs · (1 + replay_ratio) / minibatches` unrolls
            of one player, so a learner with more data takes more steps.
        synchronous: If false, each unroll is played while the one before is learnt from.
        pairings: The pairs of players that share the games, a multiple of the scheme's learners.
            By default it is up to 16.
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
    stop_at: float = math.inf

    transient = ("frozen", "replays")
    growing = ("league", "lineage")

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
            hint = " Try --game=ice_hockey_2p." if "hockey" in name.lower() else ""
            raise UserError(f"A league needs a game for two, and {name} has one seat.{hint}")
        if self.pairings and self.pairings % self.learners:
            raise UserError(
                f"pairings={self.pairings} must be a multiple of the league's {self.learners} "
                "learners, so that all play equally often."
            )
        if self.fixed_players and (seats > 2 or self.search or self.opening_moves):
            raise UserError("Fixed players need a game for two, without search or opening moves.")
        if self.fixed_players or not isinstance(self.game, JaxGame):
            share(self._pairings, "pairings")
        self._check_game(seats * self._games)

    def init(self, key: jax.Array) -> State:
        """A new league, with its first players."""
        self.close()
        founded, orders = self.scheme.init(symmetric=not self.per_seat)
        key, games_key, _ = split_in_three(key)
        pairings = Pairings.idle(self.game, self._pairings, self._games)
        state = State(
            league=founded,
            lineage=Lineage.empty(),
            learners=(None,) * len(founded.opponents),  # type: ignore[arg-type]
            frozen=(),
            replays=tuple(self._new_replay(self._actors) for _ in founded.opponents),
            pairings=pairings,
            learning=np.zeros(pairings.players.shape, bool),
            actor=self._actors.start(games_key),
            key=key,
            steps=0,
            evaluation_steps=0,
        )
        return self.carry_out(state, orders).admit(len(self.fixed_players))

    def step(self, state: State) -> tuple[State, Metrics]:
        """One round. The losses are the mean over the learners in its last unroll."""
        if len(state.league.frozen) > MAX_PLAYERS:
            raise RunError(f"The league has outgrown the limit of {MAX_PLAYERS:,} players.")
        learners, replays = self.devices.replicate(state.learners), state.replays
        state = state._replace(replays=self.devices.split(replays, 1))
        planned = favour_fixed(self.scheme.plan(state.league), self.fixed_share)
        state, metrics = self._train(state._replace(league=planned, learners=learners))
        key, advance_key, evaluation_key = split_in_three(state.key)
        advanced, orders = self.scheme.advance(state.league, advance_key)
        state = self.carry_out(state._replace(league=advanced, key=key), orders)
        state = self._evaluate(state, evaluation_key)
        if not hosts.agree(state.league):
            raise RunError("The hosts' leagues have come apart. Do their libraries differ?")
        return state, {"steps": self.steps(state)} | self.results(state) | metrics

    def steps(self, state: State) -> int:
        return int(state.steps + self.count_evaluation * state.evaluation_steps)

    def agent(self, state: State) -> Agent:
        """The scheme's champion, with a network for each seat if the league has two sides."""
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
        if self._seats > 2 or not mixture.any():  # the payoff table is for two
            return champion
        side = state.league.players.side
        return Population.of_league(champion, lambda n: self.player(state, n).params, mixture, side)

    def mixture(self, state: State, among: np.ndarray | bool = True) -> np.ndarray:
        """`[N]`: each player's share of its side's population."""
        if self.averaged or lags(state.league, known := established(state.league)):
            return league.average(state.league, state.league.frozen & among)
        return league.equilibrium(state.league, known & among)

    def player(self, state: State, number: int) -> Agent:
        """One of the league's players. The learners come first."""
        params, race = state.params_of(number), int(state.cast(self._race).race[number])
        return Agent.of(self.game.spec, self.network, self.devices.local(params), race=race)

    def results(self, state: State) -> Metrics:
        return {"players": len(state.league.frozen), "evaluation_steps": state.evaluation_steps}

    def carry_out(self, state: State, orders: Sequence[league.Order]) -> State:
        """Gives players the parameters that a scheme has ordered."""
        for order in orders:
            key, new_key, _ = split_in_three(state.key)
            if order.sources:
                members = (jax.device_get(state.params_of(i)) for i in order.sources)
                params = jax.device_put(league.soup(members, order.weights))
            else:
                params = self._new(state, order.player, new_key)
            learners, frozen, player = list(state.learners), state.frozen, order.player
            if player >= len(learners):
                frozen += (params,)
            elif learners[player] is None:
                learners[player] = self._learner.init(params, self._seats * self._games)
            else:
                learners[player] = self._learner.restart(learners[player], params)
            state = state._replace(
                learners=tuple(learners),
                frozen=frozen,
                lineage=state.lineage.after(order, self.steps(state)),
                pairings=state.pairings.call_off(player),
                key=key,
            )
        return state

    def close(self) -> None:
        self._actors.close()
        self._evaluators.close()

    @functools.cached_property
    def learners(self) -> int:
        """How many the scheme trains at once, on all sides."""
        return len(self.scheme.init(symmetric=not self.per_seat)[0].opponents)

    @property
    def _seats(self) -> int:
        return self.game.spec.players

    @property
    def _pairings(self) -> int:
        options = range(
            self.learners, max(min(16, self.num_envs), self.learners) + 1, self.learners
        )
        return self.pairings or max(options, key=lambda count: (self.num_envs % count == 0, count))

    @property
    def _games(self) -> int:
        return max(self.num_envs // self._pairings, 1) * self._pairings

    @functools.cached_property
    def devices(self) -> Devices:
        return Devices(self._games, "num_envs")

    @functools.cached_property
    def _actors(self) -> Actors:
        guests = {"with_guests": True} if self.fixed_players else {}
        return self._make_actors(self._games, self.unroll_length, pairings=self._pairings, **guests)

    @functools.cached_property
    def _evaluators(self) -> Actors:
        """Evaluation must not disturb the emulators of training."""
        return self._actors if type(self._actors) is Actors else dataclasses.replace(self._actors)

    def _new(self, state: State, player: int, key: jax.Array) -> Params:
        side = state.league.players.side
        firsts = np.flatnonzero(side[len(state.learners) :][: len(state.frozen)] == side[player])
        if self.init_from and len(firsts):  # that agent lives on as each side's first snapshot
            return state.params_of(len(state.learners) + firsts[0])
        return self._first_params(key, side[player])

    def _request(self, state: State, players: np.ndarray, restart: np.ndarray) -> Request:
        # Any parameters will do in the seat of a fixed player, who overrules them.
        seated = by_seat(players * ~state.league.fixed[players], self._seats).tolist()
        params = [[state.params_of(player) for player in pairing] for pairing in seated]
        guests = guests_of(state.league, players, self.fixed_players)
        return Request(params, None, restart, state.cast(self._race).at(players), guests)

    def _train(self, state: State) -> tuple[State, Metrics]:
        learn = None  # from the unroll before
        for _ in range(self.round_iterations):
            if learn and self.synchronous:
                state = learn(state)[0]
            key, match_key, order_key = split_in_three(state.key)
            restart = state.pairings.over
            state = state._replace(key=key).seat(np.flatnonzero(restart), match_key)
            request = self._request(state, state.pairings.players, restart)
            playing = self._actors.launch(state.actor, request)
            if learn and not self.synchronous:
                state = learn(state)[0]
            state = state.record(played := playing(), self.game, self.max_episode_steps)
            ON_STEPS.get()(self.steps(state))
            owners = state.owners(self._seats)
            learn = functools.partial(self._learn, played.unroll, owners, order_key)
            if self.steps(state) >= self.stop_at:
                break
        assert learn
        return learn(state)

    def _learn(
        self, unroll: Unroll, owners: np.ndarray, key: jax.Array, state: State
    ) -> tuple[State, Metrics]:
        """Each learner takes its own columns, with the entropy bonus that the scheme gives it."""
        copies, outcomes = 1 + self.replay_ratio, []
        size = max(copies * self._games // self.minibatches, 1)
        rate, logged = self._rate(self.steps(state))
        for index, (learner, buffer) in enumerate(zip(state.learners, state.replays, strict=True)):
            own, bonus = owners == index, float(state.league.learners.entropy[index])
            buffer, batch = self._batch_from(buffer, unroll, key, own)
            own = np.tile(own, copies)
            order = minibatches(key, own, size, self.epochs)
            count = math.ceil(self.epochs * own.sum() / size)
            learner = self._learner.begin(learner, 1.0 * state.steps)
            learnt = self._learner.learn(learner, batch, order, rate, bonus, count)
            outcomes.append((*learnt, buffer))
        learners, each, replays = zip(*outcomes, strict=True)
        metrics = jax.tree.map(lambda *values: float(np.mean(values)), *each)
        return state._replace(learners=learners, replays=replays), metrics | logged

    def _evaluate(self, state: State, key: jax.Array) -> State:
        budget = self.evaluation_share * state.steps - state.evaluation_steps
        if self.count_evaluation:
            budget = min(budget, self.stop_at - self.steps(state))
        if budget <= 0 or not len(pairs := most_needed(self.scheme, state.league)):
            return state
        filled, spent = fill(
            state.league,
            pairs,
            self._evaluators,
            functools.partial(self._request, state),
            key,
            games=self.evaluation_games,
            budget=budget,
            max_steps=self.max_episode_steps,
        )
        return state._replace(league=filled, evaluation_steps=state.evaluation_steps + spent)
