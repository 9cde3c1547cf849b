"""Where a league of networks stands, and what of it goes to the device and comes back."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

import league
from agents import LearnerState
from agents.acting import Handover
from agents.networks.network import Params
from agents.networks.seating import take_in_one_call
from agents.replay import Replay
from experiments.errors import UserError
from experiments.training.arena import Plan, Running, Tally
from games.contract import Array, Cast
from league.lineage import Lineage
from league.matchmaking import shortlist
from league.schemes.relay import Relay


class State(NamedTuple):
    """Where a run stands.

    Attributes:
        learners: Those of the league, stacked.
        frozen: Each frozen player's parameters on the host, or a function that reads them from a
            run folder. A fixed player has none.
        replay: The learners' replay buffers, or None.
        actor: The games in progress. Emulators keep their own state, and this is then a key.
        running: Who plays in those games, and their scores so far.
        drawn: `[L, N]`, the chances of the last round's opponents.
        key: A key's data, on the host.
        steps: Of training.
        trained: `[L]`, the transitions that each learner has learnt from in the whole run.
        evaluation_steps: Of the games that filled the payoff table.
    """

    league: league.League
    lineage: Lineage
    learners: LearnerState
    frozen: tuple[Any, ...]
    replay: Replay | None
    actor: Any
    running: Running
    drawn: np.ndarray
    key: np.ndarray
    steps: int
    trained: np.ndarray
    evaluation_steps: int

    def key_for(self, purpose: int) -> Array:
        """The data of a new key. Purpose 0 is the next state's."""
        return np.random.SeedSequence([*self.key.tolist(), purpose]).generate_state(len(self.key))

    def params_of(self, player: int) -> Params:
        if player < len(self.trained):
            return take_in_one_call(self.learners.params, np.int32(player))
        kept = self.frozen[player - len(self.trained)]
        return kept() if callable(kept) else kept

    def roster(self, players: Sequence[int], size: int) -> tuple[Params, np.ndarray]:
        """These frozen players' parameters, and the numbers of all the members.

        The parameters are `[size, ...]` on the host, filled up with zeros. The numbers are
        `[L + size]`, with the learners first and −1 in an empty place.
        """
        roster = jax.tree.map(
            lambda x: np.zeros((size, *x.shape[1:]), x.dtype), self.learners.params
        )
        for place, player in enumerate(players):
            own = [] if self.league.fixed[player] else jax.tree.leaves(self.params_of(player))
            for stacked, leaf in zip(jax.tree.leaves(roster), own, strict=False):
                stacked[place] = leaf
        numbers = [*range(len(self.trained)), *players, *[-1] * (size - len(players))]
        return roster, np.array(numbers, np.int32)

    def admit(self, count: int) -> "State":
        """Adds so many fixed players to each side."""
        sides = np.unique(self.league.players.side).repeat(count).tolist()
        return self._replace(
            league=functools.reduce(league.admit, sides, self.league),
            lineage=self.lineage.with_fixed(len(sides)),
            frozen=self.frozen + (None,) * len(sides),
        )

    def cast(self, race: int) -> Cast:
        """`[N]`. Without races of their own, all have this one. Only main agents follow a z."""
        players = self.league.players
        races = players.race if players.race.any() else np.full_like(players.race, race)
        return Cast(races.astype(np.int32), players.role == league.Role.MAIN)

    def draw(self, pairings: int) -> "State":
        """Draws the round's frozen opponents from the plan, up to `pairings` in all.

        The roster has room for as many more, who finish their episodes. While it is too full of
        them, as it can be in long games, the last draw stands.
        """
        drawn = shortlist(self.league, self.key_for(1), pairings // len(self.trained))
        if len((new := self._replace(drawn=drawn))._needed()) <= 2 * pairings:
            return new
        return self._replace(
            drawn=np.pad(self.drawn, [(0, 0), (0, drawn.shape[1] - self.drawn.shape[1])])
        )

    def plan(self, pairings: int, race: int) -> Plan:
        """The last draw in fixed shapes. A round without frozen opponents has no roster."""
        state, learners, frozen = self.league, len(self.trained), self._needed().tolist()
        roster, players = self.roster(frozen, 2 * pairings * bool(frozen))
        side = state.players.side[:learners]
        shares = state.shares * ((side == np.arange(2)[:, None]) | state.symmetric)
        if shares.min() < 0 or not (shares.sum(axis=1) > 0).all():
            raise UserError(f"Shares must be at least 0, and not all 0 on a side: {state.shares}.")
        if not (self.drawn.sum(axis=1) > 0)[state.shares > 0].all():
            raise UserError("The scheme's plan leaves a learner without an opponent.")
        return Plan(
            roster=roster,
            players=players,
            fixed=state.fixed[players],
            cast=self.cast(race).at(players),
            opponents=np.float32(self.drawn[:, players] * (players >= 0)),
            shares=np.float32(shares),
            learns_away=state.learners.learns_away,
            bonus=np.float32(state.learners.entropy),
            settings={name: np.float32(x[:learners]) for name, x in state.settings.items()},
        )

    def relayed(self, plan: Plan, scheme: Relay) -> Plan:
        """A main agent's own openings are those that the other seat's main agent is to meet."""
        finisher, openers = scheme.finishers(self.league), np.eye(*plan.opponents.shape)
        openers[::2] = (plan.opponents * ~plan.fixed)[::2][::-1]
        handover = Handover(np.int32(finisher[plan.players]), np.int32(scheme.opening_steps))
        return plan._replace(handover=handover, openers=np.float32(openers))

    def record(self, tally: Tally, players: np.ndarray) -> "State":
        """Enters a round's results, and counts its steps for those who have learnt from them."""
        results = tally.results + tally.results[::-1].swapaxes(1, 2)
        home, away = np.nonzero(np.triu(results.any(axis=0), 1))
        table = self.league.table.add(players[home], players[away], results[:, home, away])
        learners = np.arange(len(self.trained))
        return self._replace(
            league=league.trained(self.league._replace(table=table), learners, tally.trained),
            lineage=self.lineage.trained(tally.trained),
            steps=self.steps + int(tally.steps),
            trained=self.trained + tally.trained,
        )

    def _needed(self) -> np.ndarray:
        """The frozen players who have been drawn, or are still in a game."""
        players = np.union1d(np.flatnonzero(self.drawn.any(axis=0)), self.running.players)
        return players[players >= len(self.trained)]
