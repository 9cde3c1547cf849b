"""pgx's boards beside OpenSpiel's, their symmetries and notation, and PettingZoo's turns."""

import functools

import jax
import numpy as np
import pytest

import games
from games.conformance import random_action
from tests import turn_games

pytestmark = pytest.mark.long


@functools.cache
def compiled(name):
    game = games.make(name)
    return game, jax.jit(game.init)(jax.random.key(0)), jax.jit(game.step)


def replayed(name, moves):
    _, (state, step), advance = compiled(name)
    for move in moves:
        state, step = advance(state, {"action": np.int32([move, move])}, jax.random.key(0))
    return jax.device_get((state, step))


def random_game(name, seed):
    """Each position with its step and the moves that led to it."""
    (_, (state, step), advance), rng, moves = compiled(name), np.random.default_rng(seed), []
    while True:
        yield *jax.device_get((state, step)), [*moves]
        if step.last:
            return
        action = random_action(jax.device_get(step), rng)
        moves.append(int(action["action"][len(moves) % 2]))
        state, step = advance(state, action, jax.random.key(0))


@pytest.mark.parametrize("name", ["connect_four", "pgx_othello", "hex", "go_9x9", "chess"])
def test_a_twin_has_the_same_moves_and_the_same_winner(name):
    game = games.make(name)
    for position, step, moves in random_game(name, seed=1):
        if name == "chess" and len(moves) > 60:
            return
        state, seat = game.twin.spiel_state(position, moves), len(moves) % 2
        if not state.is_terminal():
            legal = np.flatnonzero(step.legal["action"][seat]).tolist()
            assert sorted(game.twin.move(state, a) for a in state.legal_actions()) == legal
            assert state.current_player() == game.twin.player(seat)
            assert len({*game.move_names(position, seat, legal)}) == len(legal)
    assert step.reward.tolist() == [state.player_return(game.twin.player(s)) for s in (0, 1)]


@pytest.mark.parametrize("name", ["connect_four", "hex", "go_9x9"])
def test_a_game_played_under_a_symmetry_ends_alike_on_the_turned_board(name):
    *_, (_, step, moves) = random_game(name, seed=2)
    for cells, order in zip(*games.make(name).symmetries, strict=True):
        _, turned = replayed(name, np.argsort(order)[moves])
        before, after = (x.observation["board"][0].reshape(len(cells), -1) for x in (step, turned))
        assert (after == before[cells]).all()
        assert (turned.reward.tolist(), turned.terminated) == (step.reward.tolist(), True)


def test_a_move_that_repeats_a_position_in_go_is_illegal_and_no_other_is_lost():
    """Black sends two stones into the corner, White takes them, and Black would return one."""
    black, white = [1, 11, 3, 0], [9, 10, 81, 2]
    state, step = replayed(
        "go_9x9", [move for pair in zip(black, white, strict=True) for move in pair]
    )
    by_pgx = np.flatnonzero(state.game.legal_action_mask)
    forbidden = [move for move in by_pgx if not step.legal["action"][0, move]]
    advance = functools.partial(compiled("go_9x9")[2], state, key=jax.random.key(0))
    losing = [move for move in by_pgx if advance({"action": np.int32([move, 0])})[1].terminated]
    assert forbidden == losing == [1]


def test_boards_and_moves_are_written_as_people_know_them():
    game, (state, _) = games.make("connect_four"), replayed("connect_four", [3, 3, 0])
    assert game.describe(state, 1).splitlines()[5:7] == ["    . . . O . . .", "    X . . X . . ."]
    chess, (state, step) = games.make("chess"), replayed("chess", [])
    legal = np.flatnonzero(step.legal["action"][0])
    state, step = replayed("chess", [legal[chess.move_names(state, 0, legal).index("e2e4")]])
    assert " 4  . . . . P . . ." in chess.describe(state, 1)
    assert " 8  r n b q k b n r" in chess.describe(state, 1)
    assert "g8f6" in chess.move_names(state, 1, np.flatnonzero(step.legal["action"][1]))
    poker = games.make("kuhn_poker")
    assert poker.describe(poker.dealt([2, 0])[0], 1).startswith("Seat 0 holds ?")
    assert "Seat 1 holds J" in poker.describe(poker.dealt([2, 0])[0], 1)


@pytest.mark.parametrize("name", ["pettingzoo/classic/tictactoe_v3", "tests.turn_games:Gifts"])
def test_an_aec_environment_keeps_the_contract(name):
    assert games.check(games.make(name), steps=30) > 0


def test_an_aec_environment_that_keeps_a_finished_agent_is_named(monkeypatch):
    monkeypatch.setattr(turn_games.Gifts, "_was_dead_step", lambda *_: None)
    with pytest.raises(games.GameError, match="b is done"):
        games.check(games.make("tests.turn_games:Gifts"), steps=30)


def test_an_aec_environment_pays_everyone_also_when_one_leaves_early():
    game = games.make("tests.turn_games:Gifts")
    pool, totals, movers = games.open_pool(game, 1, 0), 0, []
    step = pool.reset()
    for gift in (0, 1, 1, 1):
        movers.append(game.mover(step)[0])
        step = pool.step({"action": np.full((1, 3), gift)})
        totals += step.reward[0]
    assert (movers, totals.tolist(), step.terminated[0]) == ([0, 1, 2, 0], [2, 1, 4], True)


@pytest.mark.parametrize(
    ("name", "row", "move"),
    [
        ("gardner_chess", " 1  R N B Q K", "b1c3"),
        ("animal_shogi", " 4  B K R", "b3b2"),
        ("shogi", " 8  . B . . . . . R .", "c7c6"),
        ("pgx_othello", " 4  . . . O X . . .", "d3"),
    ],
)
def test_a_first_position_is_set_up_as_in_the_rules(name, row, move):
    game = games.make(name)
    state, step = jax.device_get(jax.jit(game.init)(jax.random.key(0)))
    assert row in game.describe(state, 0).splitlines()
    assert game.svg(state).startswith("<svg")
    assert move in game.move_names(state, 0, np.flatnonzero(step.legal["action"][0]).tolist())
