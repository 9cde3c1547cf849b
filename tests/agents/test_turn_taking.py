"""Only the player to move is asked, and each reward reaches the move before it."""

import jax
import numpy as np
import optax
import pytest

import agents
import games
from agents import replay, symmetry
from experiments import training
from experiments.training.actors import Request
from games.turn_based import RandomOpenings
from tests.turn_games import HostRelay, Nim, Relay


def small(game, **options):
    return agents.make_network(game.spec, agents.Architecture(width=4, **options))


def played(game, network, unrolls, length=6, count=4):
    parts = {"network": network, "objective": agents.PPO(), "optimiser": optax.sgd(0)}
    actors = training.Reinforce(game, **parts, num_envs=count, unroll_length=length)._actors
    request, actor = Request(network.init(jax.random.key(0))), actors.start(jax.random.key(1))
    for _ in range(unrolls):
        actor, unroll, record, _ = actors.play(actor, request)
        yield jax.device_get((unroll, record))
    actors.close()


@pytest.mark.parametrize(
    "game", [Relay(), HostRelay(), Relay("truncated")], ids=["jax", "host", "time-limit"]
)
def test_a_column_has_each_of_its_players_moves_once_with_all_that_it_is_paid_until_the_next(game):
    transitions, moves, expected, is_cut = 0, 0, {}, getattr(game, "ends_by", "") == "truncated"
    for unroll, record in played(game, small(game), unrolls=40):
        steps, moves = unroll.steps, moves + record.steps.valid.sum()
        for t, column in np.argwhere(unroll.mask.T)[:, ::-1]:
            seen = jax.tree.map(lambda x, at=(t, column): x[at], steps.observation)
            now, length, seat = int(seen["clock"]), int(seen["length"]), seen["turn"][:3].argmax()
            own = [time for time in range(length) if seen["order"][time] == seat]
            then = next((time for time in own if time > now), length)
            assert now == expected.pop(column, own[0])
            assert steps.reward[t + 1, column] == seen["pay"][now:then, seat].sum()
            assert steps.terminated[t + 1, column] == (then == length and not is_cut)
            if then < length or is_cut:
                assert steps.observation["clock"][t + 1, column] == then
                assert steps.observation["turn"][t + 1, column, seat]
            if then < length:
                expected[column] = then
            else:
                assert steps.last[t + 1, column]
            transitions += 1
        # Where a column stops short in the middle of an episode, returns bootstrap.
        stops = unroll.mask[:-1] & ~unroll.mask[1:]
        assert steps.last[1:-1][stops].all()
    assert 0 <= moves - transitions <= 4 * 3  # the last move of each player still waits
    assert transitions > 200


@pytest.mark.long
def test_a_board_game_costs_one_row_for_each_move_and_memory_watches_every_step():
    game = games.make("tic_tac_toe")
    unrolls, records = zip(*played(game, small(game), unrolls=4, length=16), strict=True)
    assert all(record.steps.valid.all() for record in records)
    for unroll in unrolls[1:]:
        assert unroll.mask.shape == (8, 8)
        assert unroll.mask.all()
        assert unroll.steps.observation["turn"][..., 2].all()
    ((watching, _),) = played(Nim(), small(Nim(), lstm=2), unrolls=1, length=16)
    assert watching.mask.shape == (16, 8)
    assert watching.mask.all()


@pytest.mark.long
def test_a_reflected_unroll_is_still_a_legal_game():
    game = games.make("tic_tac_toe")
    ((unroll, _),) = played(game, small(game), unrolls=1, length=16)
    turned = jax.device_get(symmetry.reflect(unroll, game.symmetries, jax.random.key(0)))
    boards = turned.steps.observation["board"].reshape(9, 8, 9, 2)
    assert not np.array_equal(turned.action["action"], unroll.action["action"])
    for t, column in np.argwhere(turned.mask & ~turned.steps.terminated[1:]):
        move, before = turned.action["action"][t, column], unroll.action["action"][t, column]
        assert (turned.legal["action"][t, column] == ~boards[t, column].any(axis=1)).all()
        assert np.flatnonzero(boards[t + 1, column, :, 0] ^ boards[t, column, :, 0]) == [move]
        assert (
            turned.logits["action"][t, column, move] == unroll.logits["action"][t, column, before]
        )


@pytest.mark.long
def test_a_learners_replay_takes_only_its_own_columns():
    network = small(Nim())
    ((unroll, _),) = played(Nim(), network, unrolls=1)
    who = np.zeros((3, 8), np.int32)
    unroll = unroll._replace(value=np.tile(np.arange(8.0), (4, 1)), player=who, opponent=who)
    buffer = replay.empty(Nim.spec, network, 3, capacity=8, learners=2)
    for _ in range(3):
        buffer = jax.jit(replay.add)(buffer, unroll, np.isin(np.arange(8), [1, 4, 6]), learner=1)
    assert buffer.columns.value[0].tolist() == [0] * 8 + [6, 4, 6, 1, 4, 6, 1, 4]
    assert {*replay.mix(buffer, unroll, jax.random.key(0), 4, 1).value[0, 8:].tolist()} == {1, 4, 6}
    assert (buffer.size.tolist(), buffer.cursor.tolist()) == ([0, 8], [0, 1])


def test_random_openings_have_every_length_and_never_end_the_game():
    game = RandomOpenings(games.make("tic_tac_toe"), 8)
    step = games.open_pool(game, 300, 0).reset()
    assert {*step.observation["board"][:, 0].sum(axis=(1, 2, 3))} == {*range(9)}
    assert not (step.last | step.valid).any()
