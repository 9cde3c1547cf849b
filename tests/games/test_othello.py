"""Othello's bits, with OpenSpiel as the oracle, and the torso that is built on them."""

import jax
import numpy as np
import pyspiel
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agents
import games
from games.othello import bitboards
from games.othello.bitboards import Bits
from tests.recordings import random_othello


def discs(state, player):
    return np.reshape(state.observation_tensor(player), (3, 64))[1:] > 0


@jax.jit
def tried(own, other):
    own, other = Bits.of(own[None]), Bits.of(other[None])
    moves = bitboards.moves(own, other).each(34)
    own, other = jax.tree.map(lambda x: x[:, None], (own, other))
    return moves.last()[0], bitboards.flips(moves, own, other).cells()[0]


@given(st.integers(0, 10**6), st.integers(0, 58))
def test_the_moves_and_what_they_turn(seed, ply):
    state = pyspiel.load_game("othello").new_initial_state()
    for move in random_othello(seed)[0][:-1][:ply]:
        state.apply_action(move)
    own, other = discs(state, player := state.current_player())
    cells, turned = map(np.asarray, tried(own, other))
    assert cells[cells >= 0].tolist() == [move for move in state.legal_actions() if move < 64]
    for cell, found in zip(cells[cells >= 0], turned, strict=False):
        np.testing.assert_array_equal(found, other & discs(state.child(cell), player)[0])


@given(st.integers(0, 63))
def test_neighbours_do_not_wrap_around(cell):
    places = np.array(np.divmod(np.arange(64), 8))
    near = abs(places - places[:, cell, None]).max(axis=0) <= 1
    np.testing.assert_array_equal(bitboards.around(Bits.of(np.arange(64) == cell)).cells(), near)


def test_the_torso_refuses_another_game():
    with pytest.raises(ValueError, match="needs --game=pgx_othello"):
        agents.make_network(games.make("connect_four").spec, agents.Architecture(torso="mobility"))
