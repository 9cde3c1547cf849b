"""pgx's games for two, in which the players take turns."""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from games import extras
from games.contract import Action, Spec, TimeStep

# Without the prefix, two of these would be the names of Atari games.
NAMES = (
    *("animal_shogi", "chess", "connect_four", "gardner_chess", "go_9x9", "go_19x19", "hex"),
    *("kuhn_poker", "leduc_holdem", "pgx_backgammon", "pgx_othello", "shogi", "tic_tac_toe"),
)


class _Rules(NamedTuple):
    deck: tuple[int, ...]
    dealt: int
    moves: int
    stakes: float


POKER = {
    "kuhn_poker": _Rules(deck=(0, 1, 2), dealt=2, moves=3, stakes=2),
    "leduc_holdem": _Rules(deck=(0, 0, 1, 1, 2, 2), dealt=3, moves=8, stakes=13),
}


class State(NamedTuple):
    """pgx's state, its id of the player in the first seat, and the moves so far."""

    game: Any
    opener: jax.Array
    history: jax.Array


def make(name: str) -> "PgxGame":
    return Poker(name) if name in POKER else PgxGame(name.removeprefix("pgx_"))


class PgxGame:
    """The first seat is whoever moves first. A player who waits has one legal action.

    An observation is pgx's `board`, and a `turn`: the seat, and whether it is to move. On a
    board that both can see, a player who waits is shown the mover's view.
    """

    def __init__(self, name: str, *, remembered: int = 0, stakes: float = 0.0) -> None:
        self._env = extras.load("pgx", "pgx").make(name)
        self._remembered = remembered
        state = jax.eval_shape(self._env.init, jax.random.key(0))
        (self._choices,), board = state.legal_action_mask.shape, state.observation
        self.spec = Spec(
            observation={
                "board": jax.ShapeDtypeStruct(board.shape, board.dtype),
                "turn": jax.ShapeDtypeStruct((3 + remembered * self._choices,), bool),
            },
            actions={"action": self._choices},
            players=2,
            has_winner=not stakes,
            steps_per_second=2.0,
            stakes=stakes,
        )

    def init(self, key: jax.Array) -> tuple[State, TimeStep]:
        return self._start(self._env.init(key))

    def step(self, state: State, action: Action, key: jax.Array) -> tuple[State, TimeStep]:
        move = action["action"][state.game.current_player ^ state.opener]
        place = (state.history >= 0).sum()
        history = jnp.where(jnp.arange(len(state.history)) == place, move, state.history)
        state = State(self._env.step(state.game, move, key), state.opener, history)
        return state, self._time_step(state, state.game.rewards[jnp.arange(2) ^ state.opener])

    def _start(self, game: Any) -> tuple[State, TimeStep]:
        # A checkpoint cannot hold an empty array, so there is one place to spare.
        state = State(game, game.current_player, jnp.full(self._remembered + 1, -1, jnp.int32))
        return state, self._time_step(state)

    def _time_step(self, state: State, reward: jax.Array | None = None) -> TimeStep:
        game, players = state.game, jnp.arange(2) ^ state.opener
        to_move = (players == game.current_player)[:, None]
        moves = (state.history[:-1, None] == jnp.arange(self._choices)).ravel()
        observation = {
            "board": jax.vmap(lambda p: self._env.observe(game.replace(current_player=p)))(players),
            "turn": jnp.hstack([jnp.eye(2, dtype=bool), to_move, jnp.tile(moves, (2, 1))]),
        }
        legal = jnp.where(to_move, game.legal_action_mask, jnp.arange(self._choices) == 0)
        return TimeStep.of(
            self.spec,
            observation,
            reward,
            terminated=game.terminated,
            truncated=game.truncated & ~game.terminated,
            legal={"action": legal},
        )


class Poker(PgxGame):
    """`turn` also lists the bets so far, which pgx's observation forgets."""

    def __init__(self, name: str) -> None:
        self._rules = POKER[name]
        super().__init__(name, remembered=self._rules.moves, stakes=self._rules.stakes)

    def openings(self) -> list[tuple[float, State, TimeStep]]:
        """Every deal, after its chance. No other chance enters the game."""
        deals = list(itertools.permutations(self._rules.deck, self._rules.dealt))
        game = self._env.init(jax.random.key(0))
        start = jax.jit(lambda cards: self._start(game.replace(_cards=cards)))
        shares = {deal: deals.count(deal) / len(deals) for deal in sorted(deals)}
        starts = (start(np.array(deal, np.int32)) for deal in shares)
        return [(share, s[0], s[1]) for share, s in zip(shares.values(), starts, strict=True)]
