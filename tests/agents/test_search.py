"""Search improves a policy, and AlphaZero learns from it."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import agents
import games
from agents.search import Opinion
from experiments import evaluate, evaluation, reinforce, runs, self_play
from experiments.errors import UserError
from experiments.flags import parsing
from tests.turn_games import Nim

pytestmark = pytest.mark.long

STONES = np.array([1, 2, 4, 5, 7, 8])
WINNING = STONES % 3 - 1


def positions(stones):
    return jax.vmap(Nim().at)(jnp.asarray(stones), jnp.arange(len(stones)) % 2)


def test_search_solves_nim_for_a_network_that_knows_nothing():
    def clueless(step, memory):
        legal = step.legal["action"].any(axis=1)
        return Opinion(jnp.where(legal, 0.0, -1e9), jnp.zeros(len(legal)))

    state, step = positions([*STONES, 3, 6])
    search = agents.Search(simulations=200, noise=0)
    found = search(Nim(), clueless, state, step, clueless(step, ()), jax.random.key(0))
    assert found.action["action"][:6].tolist() == WINNING.tolist()
    assert (np.exp(found.logits["action"])[np.arange(6), WINNING] > 0.9).all()
    assert (found.value[:6] > 0.5).all()
    assert (found.value[6:] < -0.5).all()


@pytest.mark.usefixtures("no_reports")
def test_alphazero_learns_nim_under_a_scheme_and_resumes(tmp_path):
    flags = ["--game=tests.turn_games:Nim", "--algorithm=alphazero", "--method=fsp"]
    flags += ["--width=32", "--num_envs=32", "--pairings=2", "--unroll_length=8", "--simulations=4"]
    flags += ["--period=500", "--round_iterations=2", "--replay_capacity=256", "--opening_moves=1"]
    flags += [
        "--clip_seconds=0",
        "--measurements=0",
        "--evaluation_share=0",
        "--learning_rate=0.01",
    ]
    for steps in (4000, 4500):
        argv = [*flags, f"--workdir={tmp_path}", f"--total_steps={steps}"]
        assert self_play.run(parsing.parse(self_play.Config, argv))["steps"] >= steps
    seen = jax.tree.map(
        lambda x: x[np.arange(5), np.arange(5) % 2], positions(STONES[1:])[1].observation
    )
    found, _ = runs.load_agent(tmp_path).assess(seen, ())
    assert found.logits["action"].argmax(axis=1).tolist() == WINNING[1:].tolist()
    assert found.value.min() > 0.3


@pytest.mark.parametrize("kind", ["plain", "recurrent population"])
def test_any_agent_with_a_value_plays_better_with_search(kind):
    architecture = agents.Architecture(width=4, lstm=2 * (kind != "plain"))
    network = agents.make_network(Nim.spec, architecture)
    agent = agents.Agent.of(Nim.spec, network, network.init(jax.random.key(0)))
    if kind != "plain":
        params = jax.tree.map(lambda x: jnp.stack([x, -x]), agent.params)
        agent = agents.Population.of(Nim.spec, network, params, weights=np.full((2, 2), 0.5))
    searching = evaluation.Searching(game := Nim(), agent, 40)
    assert evaluation.play(game, searching, episodes=128)["win_rate"] > 0.7  # at random it is 0.5
    with pytest.raises(UserError, match="Q-learning"):
        evaluation.Searching(game, dataclasses.replace(agent, epsilon=0.1), 4)


@pytest.mark.usefixtures("no_reports")
def test_alphazero_also_learns_a_game_for_one(tmp_path):
    sizes = {"width": 32, "simulations": 8, "unroll_length": 8, "replay_capacity": 128}
    config = reinforce.Config(
        algorithm="alphazero",
        total_steps=6000,
        learning_rate=0.01,
        clip_seconds=0,
        workdir=tmp_path,
        **sizes,
    )
    reinforce.run(config)
    assert evaluation.play(games.make("catch"), runs.load_agent(tmp_path))["mean_return"] > 0.5


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--game=kuhn_poker", "perfect information"),
        ("--game=open_spiel/kuhn_poker", "perfect information"),
        ("--game=tests.toy_games:HighCard", "perfect information"),
        ("--game=open_spiel/connect_four", "runs on the host"),
        ("--game=tic_tac_toe --lstm=4", "without an LSTM"),
        ("--game=tic_tac_toe --simulations=0", "cannot be 0"),
        ("--game=tic_tac_toe --shaping=1", "--shaping has no effect"),
        ("--game=tic_tac_toe --algorithm=ppo --simulations=4", "--simulations has no effect"),
    ],
)
def test_search_is_refused_where_it_would_cheat_or_cannot_work(tmp_path, fails, flags, cause):
    argv = ["--algorithm=alphazero", f"--workdir={tmp_path}", "--width=4", *flags.split()]
    assert cause in fails(self_play, *argv)


def test_evaluation_refuses_to_search_with_hidden_cards_or_without_an_agent(fails):
    released = "tests/experiments/released/14b2056/kuhn"
    assert "perfect information" in fails(evaluate, f"--agent={released}", "--simulations=8")
    assert "stored agent" in fails(evaluate, "--agent=random", "--game=catch", "--simulations=8")
