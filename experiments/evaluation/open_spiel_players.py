"""Our agents as OpenSpiel's policies and bots. Importing this module needs OpenSpiel."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import pyspiel
from open_spiel.python import policy

import games
from agents import Agent
from agents.agent import decide_on
from agents.turn_taking import is_memoryless
from experiments.errors import UserError
from experiments.evaluation.searching import Searching
from experiments.runs.specs import difference
from games import GameError, TimeStep
from games.adapters import open_spiel_games, pgx_games
from games.adapters.open_spiel_reading import Reading
from games.adapters.pgx_twins import TWINS, Twin

_REMEMBERED = 200_000


class _Moment(NamedTuple):
    """A step of our game, and the `[P]` moves that followed it, unless it is the latest."""

    step: TimeStep
    moves: list[int] | None


class _Translator:
    """Shows an agent OpenSpiel's states, in the game that it was trained on or in pgx's twin."""

    def __init__(self, agent: Agent, spiel: Any) -> None:
        if not isinstance(spiel, pyspiel.Game):
            raise UserError(f"The game must be a pyspiel.Game, not {spiel!r:.80}.")
        self.spiel, self._reading, self._pgx = spiel, Reading(spiel), None
        self.twin = Twin(str(spiel))
        self.is_open = self._reading.hides_nothing and self._reading.sequential
        has_strings = spiel.get_type().provides_information_state_string
        self.names_states = has_strings and not self._reading.draws_inside
        if not difference(agent.spec, self._reading.spec):
            return
        for name, twin in TWINS.items():
            if _identity(twin.spiel) == _identity(spiel):
                self.twin, self._pgx = twin, games.make(pgx_games.name_of(name))
        if not self._pgx or difference(agent.spec, self._pgx.spec):
            twins = ", ".join(twin.name for twin in TWINS.values())
            raise UserError(
                f"This agent was not trained on {spiel}, or on its twin in pgx. The games that "
                f"have such a twin are {twins}."
            )

    @functools.cached_property
    def game(self) -> Any:
        return self._pgx or open_spiel_games.adapt(self.spiel, str(self.spiel))

    def seat(self, state: Any, player: int | None) -> tuple[int, int]:
        """OpenSpiel's number of the player who is asked, and our seat for it."""
        if (player := state.current_player() if player is None else player) < 0:
            raise UserError("No one player is to move here. If moves are simultaneous, name one.")
        return player, self.twin.player(player)

    def moments(self, state: Any, whole: bool) -> tuple[Any, list[_Moment]]:
        """The state of a pgx twin, and the `whole` episode so far or at least its latest step."""
        if self._pgx:
            (position, step), moments = self.twin.start(self._pgx, state), []
            for _, moves in self._history(state):
                moments.append(_Moment(step, moves))
                position, step = self._step(
                    position, {"action": np.array(moves, np.int32)}, self.key
                )
            return position, jax.device_get([*moments * whole, _Moment(step, None)])
        if whole and self._reading.draws_inside:
            raise GameError(f"{self.spiel} hides its chance events, so it cannot be replayed.")
        earlier = self._history(state) if whole else ()
        moments = [_Moment(self._reading.time_step(then), moves) for then, moves in earlier]
        return None, [*moments, _Moment(self._reading.time_step(state), None)]

    @functools.cached_property
    def _step(self) -> Any:
        return jax.jit(self.game.step)

    @functools.cached_property
    def key(self) -> jax.Array:
        return jax.random.key(0)

    def _history(self, target: Any) -> Iterator[tuple[Any, list[int]]]:
        """Each earlier state at which a player moved, and our `[P]` moves there."""
        state, history = self.spiel.new_initial_state(), target.history()
        players = self.spiel.num_players()
        while (known := len(state.history())) < len(history):
            if state.is_simultaneous_node():
                yield state, (moves := history[known : known + players])
                state.apply_actions(moves)
                continue
            if not state.is_chance_node():
                seat = self.twin.player(state.current_player())
                move = self.twin.move(state, history[known])
                yield state, [move * (each == seat) for each in range(players)]
            state.apply_action(history[known])


class Policy(policy.Policy):
    """A population's members are weighed by their chance of reaching the information state."""

    def __init__(self, agent: Agent, spiel: Any) -> None:
        self._translator = _Translator(agent, spiel)
        super().__init__(spiel, [*range(spiel.num_players())])
        self._members = [agent.split(seat) for seat in self.player_ids]
        self._forgets = is_memoryless(agent.network)
        self._answer = functools.lru_cache(_REMEMBERED)(self._evaluate)
        self._table: dict[tuple[int, str], dict[int, float]] = {}

    def action_probabilities(self, state: Any, player_id: int | None = None) -> dict[int, float]:
        """OpenSpiel's judges ask in every history, so each information state's answer is kept."""
        if not self._translator.names_states:
            return self.of_members(state, player_id, None)
        player = self._translator.seat(state, player_id)[0]
        if len(self._table) > _REMEMBERED:
            self._table.clear()
        if (known := (player, state.information_state_string(player))) not in self._table:
            self._table[known] = self.of_members(state, player, None)
        return dict(self._table[known])

    def of_members(self, state: Any, player: int | None, drawn: float | None) -> dict[int, float]:
        """The chances of all members together, or of the one at a quantile that was `drawn`."""
        player, seat = self._translator.seat(state, player)
        if not (actions := state.legal_actions(player)):
            return {}
        weights = np.array([weight for _, weight in self._members[seat]])
        if drawn is not None:
            weights = np.eye(len(weights))[(weights.cumsum()[:-1] <= drawn).sum()]
        whole = not self._forgets or int(np.count_nonzero(weights)) > 1
        moments = self._translator.moments(state, whole)[1]
        views = tuple(_View(moment.step, seat) for moment in moments)
        reach, chances = weights.copy(), np.zeros((len(weights), len(views[-1].legal[0])))
        for member in np.flatnonzero(weights).tolist():
            for count, (_, moves) in enumerate(moments, start=1):
                seen = views[count - 1 if self._forgets else 0 : count]
                chances[member] = self._answer(seat, member, seen)[0]
                reach[member] *= chances[member, moves[seat]] if moves else 1
        mixed = (reach if reach.any() else weights) @ chances
        mixed = mixed[[self._translator.twin.move(state, action) for action in actions]]
        return dict(zip(actions, (mixed / mixed.sum()).tolist(), strict=True))

    def _evaluate(self, seat: int, member: int, views: tuple["_View", ...]) -> tuple[Any, Any]:
        agent, earlier = self._members[seat][member][0], views[:-1]
        memory = self._answer(seat, member, earlier)[1] if earlier else agent.initial_memory(1)
        seen = views[-1].observation, {"action": views[-1].legal}
        # `agent.policy` spends most of its time on checking and converting its inputs.
        decision, memory = decide_on(
            agent.network, agent.params, *seen, memory, self._translator.key, agent.epsilon
        )
        chances = np.exp(np.asarray(decision.logits["action"], float)[0])
        return chances / chances.sum(), memory


class Bot(pyspiel.Bot):
    """It reads the whole episode from each state, so it need not be told of other moves."""

    def __init__(
        self, agent: Agent, spiel: Any, player: int | None, simulations: int, seed: int
    ) -> None:
        pyspiel.Bot.__init__(self)
        self._policy, self._player = Policy(agent, spiel), player
        self._translator, self._rng = self._policy._translator, np.random.default_rng(seed)
        self._search = simulations and _searching(self._translator, agent, simulations)
        self.restart()

    def restart(self) -> None:
        """A population draws the member that plays the next episode."""
        self._drawn = self._rng.random()

    def restart_at(self, state: Any) -> None:
        self.restart()

    def player_id(self) -> int | None:
        return self._player

    def step(self, state: Any) -> int:
        player = self._player if state.is_simultaneous_node() else None
        if self._search:
            return self._searched(self._search, state)
        chances = self._policy.of_members(state, player, self._drawn)
        if not chances or self._translator.is_open:  # where chance in its play would gain nothing
            return max(chances, key=chances.__getitem__, default=0)
        return int(self._rng.choice([*chances], p=[*chances.values()]))

    def _searched(self, search: Searching, state: Any) -> int:
        self._translator.seat(state, None)
        memory = search.initial_memory(1, jax.random.key(int(self._drawn * 2**31)))
        position, moments = self._translator.moments(state, whole=bool(jax.tree.leaves(memory)))
        for moment in moments:
            step = jax.tree.map(lambda x: np.asarray(x)[None], moment.step)
            memory = (root := search.evaluate(step, memory)).memory
        # OpenSpiel's rules may forbid a move that the twin's allow.
        ours = {self._translator.twin.move(state, each): each for each in state.legal_actions()}
        allowed = np.isin(np.arange(root.logits.shape[1]), [*ours])
        step = step._replace(legal={"action": step.legal["action"] & allowed})
        position = jax.tree.map(
            lambda x: np.asarray(x)[None],
            position if position is not None else search.game.position(state),
        )
        key = jax.random.key(self._rng.integers(2**31))
        return ours[int(search.move(position, step, root, key)[0])]


class _View:
    """One seat's part of a step, as a batch of one that can be a key."""

    def __init__(self, step: TimeStep, seat: int) -> None:
        both = step.observation, step.legal["action"]
        self.observation, self.legal = own = jax.tree.map(lambda x: x[seat, None], both)
        self._bytes = b"".join(x.tobytes() for x in jax.tree.leaves(own))

    def __hash__(self) -> int:
        return hash(self._bytes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _View) and self._bytes == other._bytes


_SEARCHES: dict[tuple, Searching] = {}


def _searching(translator: _Translator, agent: Agent, simulations: int) -> Searching:
    """Bots of the same agent share their compiled search, since a match may make one a game."""
    key = id(agent), str(translator.spiel), simulations
    if key not in _SEARCHES:
        _SEARCHES.clear()
        _SEARCHES[key] = Searching(translator.game, agent, simulations)
    return _SEARCHES[key]


def _identity(spiel: Any) -> tuple[str, dict[str, Any]]:
    return spiel.get_type().short_name, spiel.get_parameters()
