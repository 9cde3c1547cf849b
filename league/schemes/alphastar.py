"""AlphaStar's league.

Vinyals et al., "Grandmaster level in StarCraft II using multi-agent reinforcement learning".
Where its text and its pseudocode differ, the defaults follow the text.
"""

import dataclasses

import jax
import numpy as np

from league.matchmaking import generator
from league.schemes.base import Scheme, require
from league.solvers import WEIGHTINGS, pfsp
from league.state import Changed, League, Order, Role, restart, snapshot, spread


@dataclasses.dataclass(frozen=True, kw_only=True)
class SnapshotRule:
    """When a learner of one role is frozen, in steps since its last snapshot.

    Attributes:
        min_steps: Never before this.
        timeout: At this in any case, and before it once the learner beats all its targets.
        reset_chance: Of going back to its race's first parameters after the snapshot.
    """

    min_steps: float
    timeout: float
    reset_chance: float

    def __post_init__(self) -> None:
        require(0 <= self.min_steps <= self.timeout, "min_steps must be from 0 to the timeout.")
        require(0 <= self.reset_chance <= 1, "reset_chance must be from 0 to 1.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class AlphaStar(Scheme):
    """Each race has main agents, main exploiters and league exploiters.

    Attributes:
        races: Each starts from parameters of its own, of which a frozen copy joins the league.
        main_agents: Per race.
        main_exploiters: Per race.
        league_exploiters: Per race.
        main_share: The share of all games that the main agents get. By default every learner
            gets as many.
        exploiters_from_main: Whether an exploiter that is reset starts from its race's main agent,
            and so needs fewer steps to catch up, as in Han et al., "TStarBot-X".
        main_rule: Its targets are all the frozen players.
        main_exploiter_rule: Its targets are the live main agents.
        league_exploiter_rule: Its targets are all the frozen players.
        beaten_above: The win rate above which a target is beaten.
        league_share: Of a main agent's matches, against all the frozen players.
        verification_share: Of its matches, against those it may have forgotten how to beat.
            The rest are against the live main agents.
        exploited_below: The win rate below which it returns to the frozen main exploiters.
        forgotten_below: The win rate below which it returns to past main agents.
        outmatched_at: At or below this win rate it trades a live main agent for its snapshots.
        curriculum_below: Below this win rate a main exploiter may do the same,
        curriculum_chance: with this chance.
        league_exploiter_weighting: Of its PFSP.
    """

    races: int = 3
    main_agents: int = 1
    main_exploiters: int = 1
    league_exploiters: int = 2
    main_share: float | None = None
    exploiters_from_main: bool = False

    main_rule: SnapshotRule = SnapshotRule(min_steps=2e9, timeout=2e9, reset_chance=0)
    main_exploiter_rule: SnapshotRule = SnapshotRule(min_steps=0, timeout=4e9, reset_chance=1)
    league_exploiter_rule: SnapshotRule = SnapshotRule(min_steps=0, timeout=2e9, reset_chance=0.25)
    beaten_above: float = 0.7

    league_share: float = 0.5
    verification_share: float = 0.15
    exploited_below: float = 0.3
    forgotten_below: float = 0.7
    outmatched_at: float = 0.3
    curriculum_below: float = 0.2
    curriculum_chance: float = 0.5
    league_exploiter_weighting: str = "hard"

    def __post_init__(self) -> None:
        require(min(self.races, self.main_agents) > 0, "races and main_agents must be positive.")
        require(min(self.main_exploiters, self.league_exploiters) >= 0, "A count is negative.")
        require(self.main_share is None or 0 < self.main_share < 1, "main_share is from 0 to 1.")
        shares = (self.league_share, self.verification_share)
        require(min(shares) >= 0 and sum(shares) <= 1, "The two shares must sum to at most 1.")
        require(0 <= self.curriculum_chance <= 1, "curriculum_chance must be from 0 to 1.")
        weighting = self.league_exploiter_weighting
        require(weighting in WEIGHTINGS, f"The weighting must be in {list(WEIGHTINGS)}.")

    def init(self, *, symmetric: bool = True) -> Changed:
        counts = (self.main_agents, self.main_exploiters, self.league_exploiters)
        team = [Role(role) for role, count in enumerate(counts) for _ in range(count)]
        races = [race for race in range(self.races) for _ in team]
        state, _ = self._founded(team * self.races, races, symmetric)
        orders = [Order(int(first)) for first in np.flatnonzero(state.frozen)]
        for learner in range(len(state.opponents)):
            orders.append(Order(learner, (_first_of_race(state, learner),), (1.0,)))
        mains = state.players.role[~state.frozen] == Role.MAIN
        if self.main_share and not mains.all():
            odds = self.main_share / (1 - self.main_share) * (~mains).sum() / mains.sum()
            state = state._replace(shares=np.where(mains, odds, 1.0))
        return state, orders

    def plan(self, state: League) -> League:
        choose = (self._main, self._main_exploiter, self._league_exploiter)
        views = (_View(state, *each) for each in enumerate(state.table.learner_win_rates()))
        return state._replace(opponents=np.stack([choose[view.role](view) for view in views]))

    def advance(self, state: League, key: jax.Array) -> Changed:
        rules = (self.main_rule, self.main_exploiter_rule, self.league_exploiter_rule)
        views = [_View(state, *each) for each in enumerate(state.table.learner_win_rates())]
        orders = []
        for view, draw in zip(views, generator(key).random(len(views)), strict=True):
            rule, learner = rules[view.role], view.learner
            targets = view.live_mains if view.role == Role.MAIN_EXPLOITER else view.frozen
            beats_all = view.rates[targets].min() > self.beaten_above
            steps = state.learners.steps[learner]
            if steps > 0 and steps >= rule.min_steps and (beats_all or steps >= rule.timeout):
                state, order = snapshot(state, learner, with_results=False)
                orders.append(order)
                if draw < rule.reset_chance:
                    start = spread(state, self._start(state, learner), 1.0)
                    state, order = restart(state, learner, start)
                    orders.append(order)
        return state, orders

    def champion(self, state: League, side: int = 0) -> int:
        """The first race's main agent."""
        return int(state.learners_of(side)[0])

    def _start(self, state: League, learner: int) -> int:
        first = _first_of_race(state, learner)
        is_cheap = self.exploiters_from_main and state.players.role[learner] != Role.MAIN
        return int(state.players.learner[first]) if is_cheap else first

    def _main(self, view: "_View") -> np.ndarray:
        self_play_share = 1 - self.league_share - self.verification_share
        per_main = [
            self.verification_share * self._verification(view, main)
            + self_play_share * self._self_play(view, main)
            for main in view.live_mains
        ]
        return self.league_share * view.pfsp(view.frozen, "hard") + np.mean(per_main, axis=0)

    def _verification(self, view: "_View", main: int) -> np.ndarray:
        exploiters = view.frozen[view.state.players.role[view.frozen] == Role.MAIN_EXPLOITER]
        if (view.rates[exploiters] < self.exploited_below).any():
            return view.pfsp(exploiters, "hard")
        # Win rates should fall from old snapshots to new ones. Those up to the last rise do not.
        past = view.state.snapshots_of(main)
        rises = np.flatnonzero(np.diff(view.rates[past]) > 0)
        suspects = past[: rises[-1] + 2] if len(rises) else past[:0]
        if (view.rates[suspects] < self.forgotten_below).any():
            return view.pfsp(suspects, "hard")
        return self._self_play(view, main)

    def _self_play(self, view: "_View", main: int) -> np.ndarray:
        return view.only(main) if view.rates[main] > self.outmatched_at else view.curriculum(main)

    def _main_exploiter(self, view: "_View") -> np.ndarray:
        def against(main: int) -> np.ndarray:
            chance = self.curriculum_chance * (view.rates[main] < self.curriculum_below)
            return chance * view.curriculum(main) + (1 - chance) * view.only(main)

        return np.mean([against(main) for main in view.live_mains], axis=0)

    def _league_exploiter(self, view: "_View") -> np.ndarray:
        return view.pfsp(view.frozen, self.league_exploiter_weighting)


class _View:
    """The league as one learner sees it, with `[N]` mixtures over parts of it."""

    def __init__(self, state: League, learner: int, rates: np.ndarray) -> None:
        self.state, self.learner, self.role = state, learner, state.players.role[learner]
        self.rates = rates.round(12)  # so that 7 wins in 10 are neither above nor below 0.7
        rivals, frozen = state.rivals(learner), state.frozen
        self.frozen = np.flatnonzero(rivals & frozen)
        self.live_mains = np.flatnonzero(
            rivals & ~frozen & (state.players.role == Role.MAIN)
        ).tolist()

    def only(self, player: int) -> np.ndarray:
        return spread(self.state, player, 1.0)

    def pfsp(self, players: np.ndarray, weighting: str) -> np.ndarray:
        return spread(self.state, players, pfsp(self.rates[players], weighting))

    def curriculum(self, main: int) -> np.ndarray:
        """Those past selves of a main agent that are near the learner's own level."""
        past = self.state.snapshots_of(main)
        first = np.array([_first_of_race(self.state, main)])
        return self.pfsp(past if len(past) else first, "variance")


def _first_of_race(state: League, learner: int) -> int:
    """The frozen player that holds the parameters from which a learner began."""
    race, side = state.players.race, state.players.side
    return int((state.frozen & (race == race[learner]) & (side == side[learner])).argmax())
