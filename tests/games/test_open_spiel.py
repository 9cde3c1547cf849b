"""OpenSpiel's games, with OpenSpiel itself as the judge."""

import functools

import jax
import numpy as np
import pyspiel
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from open_spiel.python.algorithms import exploitability

import games
from agents import Agent, Architecture, Population, make_network
from experiments import evaluation, export
from games import GameError, JaxGame
from games.capabilities import TakesTurns
from games.conformance import random_action

SMALL = [
    "leduc_poker",
    "kuhn_poker(players=3)",
    "goofspiel(num_cards=3)",
    "liars_dice(dice_sides=2)",
]
LARGE = ["connect_four", "blackjack", "oshi_zumo", "hearts", "negotiation"]


@functools.cache
def pool_of(name):
    return games.open_pool(games.make(f"open_spiel/{name}"), 1, 0)


def opinionated(game, seeds, lstm=0):
    network = make_network(game.spec, Architecture(width=8, lstm=lstm))
    rng, shapes = np.random.default_rng(0), jax.eval_shape(network.init, jax.random.key(0))
    params = jax.tree.map(lambda x: np.float32(rng.normal(0, 0.6, (seeds, *x.shape))), shapes)
    if seeds == 1:
        return Agent.of(game.spec, network, jax.tree.map(lambda x: x[0], params))
    return Population.of(game.spec, network, params, weights=rng.dirichlet([1] * seeds, 2))


@pytest.mark.parametrize("name", [SMALL[1], SMALL[2], *LARGE])
def test_a_game_keeps_the_contract_in_jax_if_it_is_small(name):
    game = games.make(f"open_spiel/{name}")
    assert isinstance(game, JaxGame) == (name in SMALL)
    assert isinstance(game, TakesTurns) == (name not in (SMALL[2], "oshi_zumo"))
    assert games.check(game, steps=70) > 0


@settings(max_examples=25)
@given(st.sampled_from(SMALL + LARGE[:3]), st.integers(0, 1000))
def test_an_episode_shows_and_pays_what_openspiel_does(name, seed):
    game, pool, rng = games.make(f"open_spiel/{name}"), pool_of(name), np.random.default_rng(seed)
    step, totals = pool.reset(), 0
    while not step.last[0]:
        state = game.spiel_state(pool.position(0))
        for seat in range(game.spec.players):
            legal = [] if state.is_terminal() else state.legal_actions(seat)
            assert np.flatnonzero(step.legal["action"][0, seat]).tolist() == (legal or [0])
            board, hidden = step.observation["board"][0, seat], "poker" in name or "dice" in name
            tensor = state.information_state_tensor if hidden else state.observation_tensor
            assert (np.moveaxis(board, -1, 0).ravel() == np.float32(tensor(seat))).all()
        step = pool.step(random_action(step, rng))
        totals += step.reward[0]
    assert totals.tolist() == game.spiel_state(pool.position(0)).returns()


def test_chance_falls_as_often_as_it_should():
    game = games.make("open_spiel/kuhn_poker")
    cards = games.open_pool(game, 6000, 0).reset().observation["board"][..., 2:5].argmax(axis=-1)
    deals, counts = np.unique(cards, axis=0, return_counts=True)
    assert (deals[:, 0] != deals[:, 1]).all()
    assert counts == pytest.approx([1000] * 6, abs=100)


@pytest.mark.parametrize(
    ("name", "members", "lstm"),
    [("leduc_poker", 1, 0), ("liars_dice(dice_sides=3)", 3, 0), ("kuhn_poker(players=3)", 1, 3)],
)
@pytest.mark.long
def test_nash_conv_equals_openspiels_for_the_exported_policy(name, members, lstm):
    game, spiel = games.make(f"open_spiel/{name}"), pyspiel.load_game(name)
    agent = opinionated(game, members, lstm)
    theirs = exploitability.nash_conv(spiel, export.open_spiel_policy(agent, spiel))
    assert evaluation.NashConv(game)(agent) == pytest.approx(theirs, abs=1e-5)


def test_nash_conv_of_simultaneous_moves_is_that_of_the_matrix():
    game, spiel = games.make("open_spiel/matrix_bos"), pyspiel.load_matrix_game("matrix_bos")
    agent, state = opinionated(game, 1), spiel.new_initial_state()
    policy = export.open_spiel_policy(agent, spiel)
    row, column = (np.array([*policy.action_probabilities(state, p).values()]) for p in (0, 1))
    gains = spiel.row_utilities() @ column, row @ spiel.col_utilities()
    expected = gains[0].max() - row @ gains[0] + gains[1].max() - gains[1] @ column
    assert evaluation.NashConv(game)(agent) == pytest.approx(expected)
    bots = [export.open_spiel_bot(agent, spiel, player) for player in (0, 1)]
    assert len(pyspiel.evaluate_bots(state, bots, 0)) == 2
    with pytest.raises(Exception, match="simultaneous, name one"):
        export.open_spiel_bot(agent, spiel).step(spiel.new_initial_state())


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("leduc_pocker", "Did you mean open_spiel/leduc_poker"),
        ("leduc_poker(player=3)", "Unknown parameter 'player'"),
        ("repeated_game", "Missing parameter"),
        ("cribbage", "no tensor"),
        ("mfg_crowd_modelling", "mean-field"),
    ],
)
def test_a_refusal_gives_its_reason_once(name, cause, capfd):
    with pytest.raises(GameError, match=cause):
        games.make(f"open_spiel/{name}")
    assert not capfd.readouterr().err


def test_a_factory_may_return_a_game_of_openspiel_or_pgx():
    for factory, name in [
        ("spiel_kuhn", "open_spiel/kuhn_poker"),
        ("pgx_tic_tac_toe", "tic_tac_toe"),
    ]:
        assert games.make(f"tests.turn_games:{factory}").spec == games.make(name).spec
