"""How the states of an OpenSpiel game become observations and legal actions."""

import itertools
import math
from typing import Any

import jax
import numpy as np

from games.conformance import MAX_PLAYERS
from games.contract import GameError, Spec, TimeStep
from games.outside import extras
from games.trees.tree import Node
from games.turn_based import turn


def pyspiel() -> Any:
    return extras.load("pyspiel", "open-spiel", "OpenSpiel")


class Reading:
    """The seats are OpenSpiel's players, and the head `action` has its actions.

    An observation is a `board` and a `turn`. The board is the information state tensor if the game
    hides something and has one, and else the observation tensor, with its planes last. The turn
    tells the seat, and in a sequential game whether it is to move.

    Raises:
        GameError: No agent could play this game. The message says why.
    """

    def __init__(self, spiel: Any) -> None:
        self.spiel, kind, library = spiel, spiel.get_type(), pyspiel()
        kinds, self.players = library.GameType, spiel.num_players()
        if kind.dynamics == kinds.Dynamics.MEAN_FIELD:
            raise GameError("It is a mean-field game, in which a crowd takes the place of players.")
        if self.players > MAX_PLAYERS:
            raise GameError(f"It has {self.players} players, and the limit is {MAX_PLAYERS}.")
        self.sequential = kind.dynamics == kinds.Dynamics.SEQUENTIAL
        self.hides_nothing = kind.information == kinds.Information.PERFECT_INFORMATION
        self.draws_inside = kind.chance_mode == kinds.ChanceMode.SAMPLED_STOCHASTIC
        self.zero_sum = kind.utility == kinds.Utility.ZERO_SUM
        offered = ["information_state", "observation"][:: -1 if self.hides_nothing else 1]
        if not (found := [each for each in offered if getattr(kind, f"provides_{each}_tensor")]):
            raise GameError("It has no tensor of an observation or an information state.")
        self.tensor = f"{found[0]}_tensor"
        self._shape = tuple(getattr(spiel, f"{self.tensor}_shape")())
        layout = getattr(spiel, f"{self.tensor}_layout")()
        self._planes_first = len(self._shape) == 3 and layout == library.TensorLayout.CHW
        self.choices = spiel.num_distinct_actions()

        most = spiel.max_utility()
        stakes = most if self.players == 2 and self.zero_sum and 1 < most < math.inf else 0.0
        board = self._board(np.zeros(self._shape)).shape
        self.spec = Spec(
            observation={
                "board": jax.ShapeDtypeStruct(board, np.float32),
                "turn": jax.ShapeDtypeStruct((self.players + 1,), bool),
            },
            actions={"action": self.choices},
            players=self.players,
            has_winner=self.players > 1 and self.zero_sum and most <= 1,
            steps_per_second=2.0,
            stakes=stakes,
        )

    def time_step(self, state: Any, reward: Any = None) -> TimeStep:
        """Of a state at which chance does not move. Without a reward it is an episode's first."""
        options = self.options(state)
        views = (self._view(self._key(state, seat, each)) for seat, each in enumerate(options))
        observation, legal = jax.tree.map(lambda *leaves: np.stack(leaves), *views)
        zeros = np.zeros(self.players, np.float32)
        return TimeStep(
            observation=observation,
            reward=zeros if reward is None else np.asarray(reward, np.float32),
            # Chance may end a game before any move. It then takes one step that changes nothing.
            terminated=np.bool_(reward is not None and state.is_terminal()),
            truncated=np.False_,
            legal={"action": legal},
            valid=np.bool_(reward is not None),
            potential=zeros,
        )

    def options(self, state: Any) -> list[list[int]]:
        """Each player's legal actions, in order. One who waits has the action 0."""
        mover = state.current_player()
        return [
            (sorted(state.legal_actions(seat)) or [0])
            if seat == mover or state.is_simultaneous_node()
            else [0]
            for seat in range(self.players)
        ]

    def play(self, state: Any, actions: Any) -> None:
        """Applies the `[P]` actions of those who are to move."""
        if state.is_simultaneous_node():
            state.apply_actions([int(action) for action in actions])
        elif not state.is_terminal():
            state.apply_action(int(actions[state.current_player()]))

    def children(self, state: Any) -> list[Any]:
        """The states that can follow, in the order of a `Node`'s."""
        if state.is_chance_node():
            return [state.child(outcome) for outcome, _ in state.chance_outcomes()]
        if state.is_terminal():
            return []
        joint = [*itertools.product(*self.options(state))]
        children = [state.clone() for _ in joint]
        for child, actions in zip(children, joint, strict=True):
            self.play(child, actions)
        return children

    def node(self, state: Any) -> Node:
        if state.is_chance_node():
            chances = [chance for _, chance in state.chance_outcomes()]
            return Node(self.children(state), chances, (), [0.0] * self.players)
        keys = [self._key(state, seat, each) for seat, each in enumerate(self.options(state))]
        views = [(key, lambda key=key: self._view(key)) for key in keys]
        return Node(self.children(state), None, views, state.returns())

    def _key(self, state: Any, seat: int, options: list[int]) -> tuple:
        moves = seat == state.current_player()
        return seat, moves, tuple(getattr(state, self.tensor)(seat)), tuple(options)

    def _view(self, key: tuple) -> tuple[dict[str, np.ndarray], np.ndarray]:
        seat, moves, tensor, options = key
        legal = np.zeros(self.choices, bool)
        legal[list(options)] = True
        seats = turn(np.int32(seat if moves else -1), self.players)
        return {"board": self._board(tensor), "turn": seats[seat]}, legal

    def _board(self, tensor: Any) -> np.ndarray:
        board = np.asarray(tensor, np.float32).reshape(self._shape)
        return np.moveaxis(board, 0, -1) if self._planes_first else board
