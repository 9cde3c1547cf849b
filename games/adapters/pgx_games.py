"""pgx's games, in which the players take turns."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from games.adapters import pgx_notation, superko
from games.adapters.pgx_twins import twin_of
from games.capabilities import Symmetries
from games.contract import Action, Spec, TimeStep
from games.outside import extras
from games.people.boards import Board
from games.turn_based import TurnBased, turn

# Without the prefix, two of these would be the names of Atari games.
NAMES = (
    *("animal_shogi", "chess", "connect_four", "gardner_chess", "go_9x9", "go_19x19", "hex"),
    *("kuhn_poker", "leduc_holdem", "pgx_backgammon", "pgx_othello", "shogi", "tic_tac_toe"),
)

_OPEN_BOARDS = (
    *("animal_shogi", "backgammon", "chess", "connect_four", "gardner_chess", "go", "hex"),
    *("othello", "shogi", "tic_tac_toe", "2048"),
)
# Each is some quarter turns of the board, and then a mirroring or none.
_SQUARE = tuple(itertools.product(range(4), (False, True)))
_TURNINGS = {"connect_four": _SQUARE[:2], "hex": _SQUARE[::4]}
_TURNINGS |= dict.fromkeys(("go", "othello", "tic_tac_toe"), _SQUARE)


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


@functools.cache  # so that what is compiled for a game serves all who make it
def make(name: str) -> "PgxGame":
    return adapt(extras.load("pgx", "pgx").make(name.removeprefix("pgx_")))


def name_of(pgx_id: str) -> str:
    return pgx_id if pgx_id in NAMES else f"pgx_{pgx_id}"


def adapt(env: Any) -> "PgxGame":
    """The game of a `pgx.Env`."""
    if env.id in POKER:
        return Poker(env, POKER[env.id])
    return Go(env) if env.id.startswith("go_") else PgxGame(env)


class PgxGame(TurnBased):
    """The first seat is whoever moves first. A player who waits has one legal action.

    An observation is pgx's `board`, and a `turn`: the seat, and whether it is to move. On a
    board that both can see, a player who waits is shown the mover's view.
    """

    def __init__(self, env: Any, *, remembered: int = 0, stakes: float = 0.0) -> None:
        self._env, self._remembered = env, remembered
        state, players = jax.eval_shape(env.init, jax.random.key(0)), env.num_players
        (self._choices,), board = state.legal_action_mask.shape, state.observation
        self.spec = Spec(
            observation={
                "board": jax.ShapeDtypeStruct(board.shape, board.dtype),
                "turn": jax.ShapeDtypeStruct((players + 1 + remembered * self._choices,), bool),
            },
            actions={"action": self._choices},
            players=players,
            has_winner=players > 1 and not stakes,
            steps_per_second=2.0,
            stakes=stakes,
        )
        name = "go" if env.id.startswith("go_") else env.id
        self.perfect_information = name in _OPEN_BOARDS
        if name in _TURNINGS:
            self.symmetries = _symmetries(_TURNINGS[name], board.shape[:2], self._choices)
        if name_of(env.id) in NAMES:  # pgx draws only its own games
            self.svg = _svg
        if twin := twin_of(env):
            self.twin = twin

    def init(self, key: jax.Array) -> tuple[State, TimeStep]:
        return self._start(self._env.init(key))

    def step(self, state: State, action: Action, key: jax.Array) -> tuple[State, TimeStep]:
        move = action["action"][self._seat_to_move(state)]
        place = (state.history >= 0).sum()
        history = jnp.where(jnp.arange(len(state.history)) == place, move, state.history)
        state = State(self._env.step(state.game, move, key), state.opener, history)
        return state, self._time_step(state, state.game.rewards[self._ids(state)])

    def describe(self, position: State, seat: int | None) -> str | None:
        mover = int(self._seat_to_move(position))
        return pgx_notation.describe(self._env.id, position.game, mover, seat)

    def board_for(self, position: State, seat: int) -> Board | None:
        return pgx_notation.board(self._env.id, position.game, int(self._seat_to_move(position)))

    def move_names(self, position: State, seat: int, moves: Sequence[int]) -> list[str]:
        return pgx_notation.move_names(self._env.id, position.game, seat, moves)

    def from_fen(self, fen: str) -> tuple[State, TimeStep]:
        """In chess, the start from a set-up position. White keeps the first seat."""
        from pgx.experimental import chess

        state = State(chess.from_fen(fen), jnp.int32(0), jnp.full(1, -1, jnp.int32))
        return state, self._time_step(state)

    def _start(self, game: Any) -> tuple[State, TimeStep]:
        # A checkpoint cannot hold an empty array, so there is one place to spare.
        state = State(game, game.current_player, jnp.full(self._remembered + 1, -1, jnp.int32))
        return state, self._time_step(state)

    def _ids(self, state: State) -> jax.Array:
        """pgx's id of the player in each seat."""
        return (jnp.arange(self.spec.players) + state.opener) % self.spec.players

    def _seat_to_move(self, state: State) -> jax.Array:
        return (state.game.current_player - state.opener) % self.spec.players

    def _time_step(self, state: State, reward: jax.Array | None = None) -> TimeStep:
        game, players = state.game, self._ids(state)
        seats = turn(self._seat_to_move(state), len(players))
        moves = (state.history[:-1, None] == jnp.arange(self._choices)).ravel()
        observation = {
            "board": jax.vmap(lambda p: self._env.observe(game.replace(current_player=p)))(players),
            "turn": jnp.hstack([seats, jnp.tile(moves, (len(players), 1))]),
        }
        legal = jnp.where(seats[:, -1:], game.legal_action_mask, jnp.arange(self._choices) == 0)
        return TimeStep.of(
            self.spec,
            observation,
            reward,
            terminated=game.terminated,
            truncated=game.truncated & ~game.terminated,
            legal={"action": legal},
        )


class Go(PgxGame):
    """A move that repeats a position is illegal. pgx calls it legal, and then makes it lose."""

    def _time_step(self, state: State, reward: jax.Array | None = None) -> TimeStep:
        step = super()._time_step(state, reward)
        repeats = jnp.append(superko.repeating_moves(state.game._x), False) & ~step.last
        to_move = step.observation["turn"][:, 2:]
        return step._replace(legal={"action": step.legal["action"] & ~(to_move & repeats)})


class Poker(PgxGame):
    """`turn` also lists the bets so far, which pgx's observation forgets."""

    def __init__(self, env: Any, rules: _Rules) -> None:
        self._rules = rules
        super().__init__(env, remembered=rules.moves, stakes=rules.stakes)

    def openings(self) -> list[tuple[float, State, TimeStep]]:
        """Every deal, after its chance. No other chance enters the game."""
        deals = list(itertools.permutations(self._rules.deck, self._rules.dealt))
        shares = {deal: deals.count(deal) / len(deals) for deal in sorted(deals)}
        return [(share, *self.dealt(deal)) for deal, share in shares.items()]

    def dealt(self, cards: Sequence[int]) -> tuple[State, TimeStep]:
        """The start at which the seats have these cards. Any public card comes after them."""
        return self._deal(np.array([*cards, 0][: self._rules.dealt], np.int32))

    @functools.partial(jax.jit, static_argnums=0)
    def _deal(self, cards: jax.Array) -> tuple[State, TimeStep]:
        game = self._env.init(jax.random.key(0))
        by_id = cards.at[:2].set(jnp.roll(cards[:2], game.current_player))
        return self._start(game.replace(_cards=by_id))


def _svg(position: State) -> str:
    return jax.device_put(position.game).to_svg(color_theme="light")


def _symmetries(turnings: tuple, shape: tuple[int, ...], choices: int) -> Symmetries:
    """A move is a column, or a cell. One that comes after the cells, such as a pass, stays."""
    grid = np.arange(np.prod(shape)).reshape(shape)
    turned = [(np.rot90(grid, quarters), mirrored) for quarters, mirrored in turnings]
    cells = np.stack([(np.fliplr(x) if mirrored else x).ravel() for x, mirrored in turned])
    rest = np.tile(np.arange(grid.size, choices), (len(cells), 1))
    return Symmetries(cells, np.hstack([cells[:, :choices], rest]))
