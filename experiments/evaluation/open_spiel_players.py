"""Our agents as OpenSpiel's policies and bots. Importing this module needs OpenSpiel."""

import dataclasses
import functools
from typing import Any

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
from games import GameError, TimeStep, registry
from games.adapters import open_spiel_games, pgx_games
from games.adapters.open_spiel_reading import Reading
from games.adapters.pgx_twins import TWINS, Twin

_REMEMBERED = 200_000


@dataclasses.dataclass
class _Moment:
    """A step of our game, and the `[P]` moves that followed it, unless it is the latest."""

    step: TimeStep
    moves: list[int] | None = None

    @functools.cached_property
    def views(self) -> list["_View"]:
        return [_View(self.step, seat) for seat in range(len(self.step.reward))]


@dataclasses.dataclass(eq=False)
class _Answer:
    """A member's chances and memory. Its identity stands for all that the member has seen."""

    chances: np.ndarray
    memory: Any


class _Translator:
    """Shows an agent OpenSpiel's states, in the game that it was trained on or in its twin."""

    def __init__(self, agent: Agent, spiel: Any) -> None:
        if not isinstance(spiel, pyspiel.Game):
            raise UserError(f"The game must be a pyspiel.Game, not {spiel!r:.80}.")
        self.spiel, self._reading = spiel, Reading(spiel)
        self._ours: Any = None
        self.twin = Twin(str(spiel))
        self.is_open = self._reading.hides_nothing and self._reading.sequential
        has_strings = spiel.get_type().provides_information_state_string
        self.names_states = has_strings and not self._reading.draws_inside
        self._latest: tuple = ()
        if not difference(agent.spec, self._reading.spec):
            return
        for name, twin in TWINS.items():
            if _identity(twin.spiel) == _identity(spiel):
                self.twin, self._ours = twin, games.make(pgx_games.name_of(name))
        self._ours = self._ours or registry.twin_of(spiel)
        if not self._ours or difference(agent.spec, self._ours.spec):
            twins = ", ".join(twin.name for twin in TWINS.values())
            raise UserError(
                f"This agent was not trained on {spiel}, or on its twin in pgx. The games that "
                f"have such a twin are {twins}."
            )

    @functools.cached_property
    def game(self) -> Any:
        return self._ours or open_spiel_games.adapt(self.spiel, str(self.spiel))

    def seat(self, state: Any, player: int | None) -> tuple[int, int]:
        """OpenSpiel's number of the player who is asked, and our seat for it."""
        if (player := state.current_player() if player is None else player) < 0:
            raise UserError("No one player is to move here. If moves are simultaneous, name one.")
        return player, self.twin.player(player)

    def moments(self, state: Any, whole: bool) -> tuple[Any, list[_Moment]]:
        """The state of our twin, and the `whole` episode so far or at least its latest step."""
        if not self._ours and not whole:
            return None, [_Moment(self._reading.time_step(state))]
        if self._reading.draws_inside:
            raise GameError(f"{self.spiel} hides its chance events, so it cannot be replayed.")
        history, players = state.history(), self.spiel.num_players()
        now, position, moments = self._resumed(state)
        while (known := len(now.history())) < len(history):
            if now.is_chance_node():
                now.apply_action(history[known])
                continue
            if not self._ours:
                moments.append(_Moment(self._reading.time_step(now)))
            if now.is_simultaneous_node():
                now.apply_actions(moves := history[known : known + players])
            else:
                seat, move = self.seat(now, None)[1], self.twin.move(now, history[known])
                moves = [move * (each == seat) for each in range(players)]
                now.apply_action(history[known])
            moments[-1].moves = moves
            if self._ours:
                position, step = _step(self._ours, position, {"action": np.int32(moves)}, self.key)
                moments.append(_Moment(jax.device_get(step)))
                if moments[-1].step.last and not now.is_terminal():
                    raise GameError(f"The agent's own game ends after these {known + 1} moves.")
        self._latest = now, position, moments
        moments = moments if self._ours else [*moments, _Moment(self._reading.time_step(state))]
        return position, moments[0 if whole else -1 :]

    @functools.cached_property
    def key(self) -> jax.Array:
        return jax.random.key(0)

    def _resumed(self, state: Any) -> tuple[Any, Any, list[_Moment]]:
        """The latest replay if it leads to this state and no cards are dealt, or else a new one."""
        latest, self._latest = self._latest, ()
        if latest and not self.spiel.max_chance_outcomes():
            known = latest[0].history()
            if state.history()[: len(known)] == known:
                return latest
        if not self._ours:
            return self.spiel.new_initial_state(), None, []
        position, step = self.twin.start(self._ours, state)
        return self.spiel.new_initial_state(), position, [_Moment(jax.device_get(step))]


@functools.partial(jax.jit, static_argnums=0)
def _step(game: Any, *arguments: Any) -> Any:
    return game.step(*arguments)


class Policy(policy.Policy):
    """A population's members are weighed by their chance of reaching the information state."""

    def __init__(self, agent: Agent, spiel: Any) -> None:
        self._translator = _Translator(agent, spiel)
        super().__init__(spiel, [*range(spiel.num_players())])
        self._members = [agent.split(seat) for seat in self.player_ids]
        self._forgets, self._choices = is_memoryless(agent.network), agent.spec.actions["action"]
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
        reach, chances = weights.copy(), np.zeros((len(weights), self._choices))
        for member in np.flatnonzero(weights).tolist():
            answer = None
            for moment in moments:
                answer = self._answer(
                    seat, member, moment.views[seat], None if self._forgets else answer
                )
                chances[member] = answer.chances
                if moment is not moments[-1] and moment.moves:
                    reach[member] *= answer.chances[moment.moves[seat]]
        mixed = (reach if reach.any() else weights) @ chances
        mixed = mixed[[self._translator.twin.move(state, action) for action in actions]]
        return dict(zip(actions, (mixed / mixed.sum()).tolist(), strict=True))

    def _evaluate(self, seat: int, member: int, view: "_View", earlier: _Answer | None) -> _Answer:
        agent = self._members[seat][member][0]
        memory = earlier.memory if earlier else agent.initial_memory(1)
        seen = view.observation, {"action": view.legal}
        # `agent.policy` spends most of its time on checking and converting its inputs.
        decision, memory = decide_on(
            agent.network, agent.params, *seen, memory, self._translator.key, agent.epsilon
        )
        chances = np.exp(np.asarray(decision.logits["action"], float)[0])
        return _Answer(chances / chances.sum(), memory)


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
