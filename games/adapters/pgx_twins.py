"""The games that both pgx and OpenSpiel have, and how their moves correspond."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from games.adapters import pgx_notation
from games.adapters.open_spiel_reading import pyspiel


def reopened(state: Any) -> Any:
    """The state itself, or a game of chess that has ended set up again without its past.

    pgx tells a position after a pawn's double step from its repetitions, so it may play on.
    """
    if state.is_terminal() and state.get_game().get_type().short_name == "chess":
        return state.get_game().new_initial_state(str(state))
    return state


def lan(state: Any, action: int, chess960: bool = False) -> str:
    """A move of OpenSpiel's chess as UCI writes it."""
    return pyspiel().chess.action_to_move(action, board := state.board()).to_lan(chess960, board)


class Twin:
    """A game whose moves have the same numbers in both, and which has no chance."""

    def __init__(self, name: str) -> None:
        self.name = name

    @functools.cached_property
    def spiel(self) -> Any:
        return pyspiel().load_game(self.name)

    def player(self, seat: int) -> int:
        return seat

    def move(self, state: Any, action: int) -> int:
        return action

    def spiel_state(self, position: Any, moves: Sequence[int]) -> Any:
        """It stays at its end if pgx plays on, as pgx's Othello does with two passes."""
        state = self.spiel.new_initial_state()
        for move in moves:
            self._deal(state, position)
            if not (now := reopened(state)).is_terminal():
                state.apply_action(self._action(now, move))
        self._deal(state, position)
        return state

    def start(self, game: Any, state: Any) -> tuple[Any, Any]:
        """The first state and step of the pgx game that leads to OpenSpiel's state."""
        return game.init(jax.random.key(0))

    def _action(self, state: Any, move: int) -> int:
        return move

    def _deal(self, state: Any, position: Any) -> None:
        """Plays any chance events as they fell in the pgx game."""


class _Chess(Twin):
    """OpenSpiel calls White player 1, and numbers the moves in its own way."""

    def player(self, seat: int) -> int:
        return 1 - seat

    def move(self, state: Any, action: int) -> int:
        return self._names(state).index(lan(state, action).removesuffix("q"))

    def _action(self, state: Any, move: int) -> int:
        name = self._names(state)[move]
        return next(a for a in state.legal_actions() if lan(state, a).removesuffix("q") == name)

    def _names(self, state: Any) -> list[str]:
        return pgx_notation.chess_moves("chess", self.player(state.current_player()))


class _Poker(Twin):
    """pgx's cards have a rank, and OpenSpiel's one of so many `suits` too."""

    def __init__(self, name: str, moves: tuple[int, ...], suits: int) -> None:
        super().__init__(name)
        self._moves, self._suits = moves, suits

    def move(self, state: Any, action: int) -> int:
        return self._moves[action]

    def start(self, game: Any, state: Any) -> tuple[Any, Any]:
        ranks = [each.action // self._suits for each in state.full_history() if each.player < 0]
        return game.dealt(ranks)

    def _action(self, state: Any, move: int) -> int:
        return self._moves.index(move)

    def _deal(self, state: Any, position: Any) -> None:
        cards = np.asarray(position.game._cards)
        ranks = [*np.roll(cards[:2], int(position.opener)), *cards[2:]]
        while state.is_chance_node():
            rank = ranks[sum(each.player < 0 for each in state.full_history())]
            state.apply_action(next(a for a in state.legal_actions() if a // self._suits == rank))


TWINS = {
    "chess": _Chess("chess"),
    "connect_four": Twin("connect_four"),
    "go_9x9": Twin("go(board_size=9,komi=7.5)"),
    "go_19x19": Twin("go(board_size=19,komi=7.5)"),
    "hex": Twin("hex(swap=True)"),
    "kuhn_poker": _Poker("kuhn_poker", moves=(1, 0), suits=1),
    "leduc_holdem": _Poker("leduc_poker", moves=(2, 0, 1), suits=2),
    "othello": Twin("othello"),
    "tic_tac_toe": Twin("tic_tac_toe"),
}
"""By pgx's id."""


def twin_of(env: Any) -> Twin | None:
    """The twin of a `pgx.Env`, with its size and its komi."""
    if env.id.startswith("go_"):
        go = env._game
        rules = f"komi={float(go.komi)},max_game_length={go.max_termination_steps}"
        return Twin(f"go(board_size={go.size},{rules})")
    return Twin(f"hex(swap=True,board_size={env.size})") if env.id == "hex" else TWINS.get(env.id)
