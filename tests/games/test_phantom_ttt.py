"""Phantom tic-tac-toe against OpenSpiel's, and its exact judge against published counts."""

import jax
import numpy as np
import pyspiel
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agents
import games
from experiments import evaluation
from experiments.errors import UserError
from games.adapters.open_spiel_reading import Reading

GAME, KEY = games.make("phantom_ttt"), jax.random.key(0)
STEP, READING = jax.jit(GAME.step), Reading(pyspiel.load_game("phantom_ttt"))


@given(st.randoms(use_true_random=False))
def test_every_step_is_open_spiels(rng):
    assert GAME.spec == READING.spec
    (state, ours), theirs, reward = GAME.init(KEY), READING.spiel.new_initial_state(), None
    while True:
        jax.tree.map(np.testing.assert_array_equal, ours, READING.time_step(theirs, reward))
        if theirs.is_terminal():
            break
        action = np.int32([rng.choice(each) for each in READING.options(theirs)])
        READING.play(theirs, action)
        (state, ours), reward = STEP(state, {"action": action}, KEY), theirs.returns()


def test_a_person_is_shown_only_the_stones_that_they_have_found():
    state, _ = GAME.init(KEY)
    for action in ([4, 0], [0, 0], [8, 0], [0, 4]):
        state, _ = STEP(state, {"action": np.int32(action)}, KEY)
    assert GAME.describe(state, 1).split() == [*"o...x...."]
    assert GAME.describe(state, None).split() == [*"o...x...x"]


@pytest.fixture(scope="module")
def judge():
    return evaluation.NashConv(GAME)


@pytest.mark.long
def test_the_judge_has_the_published_counts_and_the_figure_of_uniform_play(judge):
    form = judge.form
    assert sum(len(seat.legal) for seat in form.seats) == 5_990_669
    fitting = [[np.diff(each.indptr).astype(int) for each in seat] for seat in form.fits]
    assert sum(map(np.dot, *fitting)) == 9_829_101_024
    uniform = [seat.legal / seat.legal.sum(axis=1, keepdims=True) for seat in form.seats]
    plans = [form.plan(seat, policy) for seat, policy in enumerate(uniform)]
    assert form.nash_conv(plans) / 2 == pytest.approx(0.788732, abs=1e-6)


@pytest.mark.long
def test_the_judge_shows_a_network_what_the_game_does(judge):
    network = agents.make_network(GAME.spec, agents.Architecture(width=4))
    params = jax.tree.map(lambda x: x * (100 if x.shape[-1:] == (9,) else 2), network.init(KEY))
    agent = agents.Agent.of(GAME.spec, network, params)
    exact = judge.form.value(judge.plans(agent), 0)
    with evaluation.matches.Engine(GAME, 40_000, seats=[0]) as engine:
        assert engine.play(agent, agent, 0)[0][:, 0].mean() == pytest.approx(exact, abs=0.015)
    assert abs(exact - 0.297) > 0.03, "uniform play would show nothing"
    watching = agents.make_network(GAME.spec, agents.Architecture(width=4, lstm=2))
    with pytest.raises(UserError, match="memory"):
        judge(agents.Agent.of(GAME.spec, watching, None))
