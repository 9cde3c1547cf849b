"""pgx's games through the adapter, and exact NashConv against OpenSpiel's."""

import functools

import jax
import numpy as np
import pyspiel
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from open_spiel.python import policy as spiel_policy
from open_spiel.python.algorithms import exploitability, policy_aggregator

import games
from agents import Agent, Architecture, Population, make_network, policy
from agents.acting import by_player
from experiments import export
from experiments.evaluation import NashConv
from games.adapters import pgx_games
from games.trees import tree
from tests.agents.unrolls import drawn

SPIEL = {"kuhn_poker": "kuhn_poker", "leduc_holdem": "leduc_poker"}
# OpenSpiel's action to pgx's: pass and bet; fold, call and raise.
TO_PGX = {"kuhn_poker": [1, 0], "leduc_holdem": [2, 0, 1]}


def as_spiel_policy(name, agent):
    """Replays each of OpenSpiel's histories in pgx, and asks the network as an actor does."""
    game, spiel = games.make(name), pyspiel.load_game(SPIEL[name])
    network, key = make_network(agent.spec, agent.architecture), jax.random.key(0)
    table, advance = spiel_policy.TabularPolicy(spiel), jax.jit(game.step)
    openings = {
        tuple(state.game._cards.tolist()): (state, step) for _, state, step in game.openings()
    }
    for index, node in enumerate(table.states):
        history = node.full_history()
        cards = [move.action for move in history if move.player < 0]
        if name == "leduc_holdem":
            cards = [card // 2 for card in [*cards, min(set(range(6)) - set(cards))][:3]]
        if next(iter(openings.values()))[0].opener:
            cards[:2] = cards[1::-1]
        (state, step), memory = openings[tuple(cards)], network.initial_memory(2)
        for move in [*(move.action for move in history if move.player >= 0), None]:
            batch = jax.tree.map(lambda x: np.asarray(x)[None], step)
            decision, memory = decide(network, agent.params, by_player(batch), memory, key)
            if move is not None:
                state, step = advance(state, {"action": np.int32([TO_PGX[name][move]] * 2)}, key)
        chances = np.exp(np.asarray(decision.logits["action"], float))[node.current_player()]
        table.action_probability_array[index] = chances[TO_PGX[name]] / chances.sum()
    return spiel, table


decide = jax.jit(policy.decide, static_argnums=0)


def opinionated(name, seed, lstm=0):
    spec, architecture = games.make(name).spec, Architecture(width=8, lstm=lstm)
    params = drawn(make_network(spec, architecture), 0.6, seed)
    return Agent(spec=spec, architecture=architecture, params=params)


@pytest.mark.parametrize(("name", "lstm"), [("kuhn_poker", 4), ("leduc_holdem", 0)])
@pytest.mark.long
def test_a_populations_nash_conv_equals_openspiels(name, lstm):
    agents = [opinionated(name, seed, lstm) for seed in (0, 1)]
    (spiel, first), (_, second) = (as_spiel_policy(name, agent) for agent in agents)
    nash_conv = NashConv(games.make(name))
    assert nash_conv(agents[0]) == pytest.approx(exploitability.nash_conv(spiel, first), abs=1e-5)

    shares = np.array([[0.3, 0.9], [0.7, 0.1]])  # [member, seat]
    aggregator = policy_aggregator.PolicyAggregator(spiel)
    mixed = aggregator.aggregate([0, 1], [[first, second]] * 2, shares.T.tolist())
    params = jax.tree.map(lambda *leaves: np.stack(leaves), *(agent.params for agent in agents))
    population = Population.of(agents[0].spec, agents[0].network, params, weights=shares.T)
    assert nash_conv(population) == pytest.approx(exploitability.nash_conv(spiel, mixed), abs=1e-5)

    exported = export.open_spiel_policy(population, spiel)
    for state in first.states[:: len(first.states) // 12]:
        expected = mixed.action_probabilities(state)
        assert exported.action_probabilities(state) == pytest.approx(expected, abs=1e-5)


@functools.cache
def kuhn():
    return NashConv(games.make("kuhn_poker"))


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_best_responses_bracket_any_play_and_the_games_value(seed):
    agent = opinionated("kuhn_poker", seed)
    plans, form = kuhn().plans(agent), kuhn().form
    assert form.value(plans, 0) == pytest.approx(-form.value(plans, 1))
    best = [form.value(plans, seat) + form.regret(plans, seat) for seat in (0, 1)]
    for value in (form.value(plans, 0), -1 / 18):
        assert -best[1] - 1e-6 <= value <= best[0] + 1e-6


def test_kuhns_tree_has_five_histories_for_each_of_six_deals():
    assert (tree.from_openings(games.make("kuhn_poker")).children == 0).sum() == 30


@pytest.mark.parametrize("name", pgx_games.NAMES)
@pytest.mark.long
def test_every_pgx_game_has_the_form_of_its_spec(name):
    game = games.make(name)
    _, step = jax.eval_shape(game.init, jax.random.key(0))
    games.conformance.check_shapes(
        game.spec, jax.tree.map(lambda x: np.zeros((1, *x.shape), x.dtype), step), 1
    )
    assert game.spec.players == 2


@pytest.mark.parametrize("seed", range(4))
def test_the_first_seat_moves_first_and_is_paid_for_its_win(seed):
    game, key = games.make("tic_tac_toe"), jax.random.key(seed)
    state, step = jax.jit(game.init)(key)
    for turn, square in enumerate([0, 3, 1, 4, 2]):
        assert step.legal["action"].sum(axis=1).tolist() == np.roll([9 - turn, 1], turn).tolist()
        state, step = jax.jit(game.step)(
            state, {"action": np.roll(np.int32([square, 0]), turn)}, key
        )
    assert (step.reward.tolist(), bool(step.terminated)) == ([1, -1], True)
