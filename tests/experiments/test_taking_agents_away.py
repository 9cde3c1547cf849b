"""Stored agents that are asked for a move, here and where Scrimmage is not installed."""

import json
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import agents
import games
from agents import acting
from experiments import export, runs
from experiments.runs import agent_files, onnx_export
from experiments.runs.specs import GameSettings
from tests.games.test_poker import opinionated
from tests.toy_games import Lock

pytestmark = pytest.mark.long

KEY = jax.random.key(0)
RELEASED = Path(__file__).with_name("released") / "14b2056"


def blank(spec, batch):
    return jax.tree.map(lambda x: np.ones((batch, *x.shape), x.dtype), spec.observation)


def population(weights):
    members = [opinionated("kuhn_poker", seed, lstm=4) for seed in range(3)]
    params = jax.tree.map(lambda *leaves: np.stack(leaves), *(m.params for m in members))
    return agents.Population.of(
        members[0].spec, members[0].network, params, weights=np.array(weights)
    ), members


def test_an_agent_gives_the_chances_that_its_actor_had_step_after_step():
    game = games.make("catch")
    network = agents.make_network(
        game.spec, agents.Architecture(width=8, lstm=4, critic="separate")
    )
    params = jax.tree.map(lambda x: x + jax.random.normal(KEY, x.shape), network.init(KEY))
    actor = acting.Actor(network, game, 5)
    unroll = actor.play(params, actor.start_jax(3, KEY))[1]
    agent = agents.Agent.of(game.spec, network, params)
    memory, policy = agent.initial_memory(3, KEY), jax.jit(agent.policy)
    for seen, logits in zip(unroll.steps.observation[:-1], unroll.logits["action"], strict=True):
        chances, memory = policy(seen, memory)
        np.testing.assert_allclose(chances["action"], np.exp(logits), atol=1e-5)


@pytest.mark.parametrize("epsilon", [None, 0.3])
def test_actions_are_legal_and_follow_the_policy(epsilon):
    network = agents.make_network(Lock.spec, agents.Architecture(width=8, critic="opponent"))
    params = jax.tree.map(lambda x: x + 0.3 * jax.random.normal(KEY, x.shape), network.init(KEY))
    agent = agents.Agent.of(Lock.spec, network, params, epsilon=epsilon)
    seen, memory = blank(Lock.spec, 4000), agent.initial_memory(4000, KEY)
    legal = {"a": np.tile([True, True, False, True], (4000, 1))}
    chances, _ = agent.policy(seen, memory, legal)
    sampled, greedy = (agent.act(seen, memory, KEY, legal, greedy=g)[0] for g in (False, True))
    assert chances["a"][0, 2] == 0
    for head, size in Lock.spec.actions.items():
        shares = np.bincount(sampled[head], minlength=size) / 4000
        assert shares == pytest.approx(np.asarray(chances[head][0]), abs=0.03)
        assert (greedy[head] == chances[head].argmax(axis=1)).all()
    with pytest.raises(ValueError, match="batch of observations of shape"):
        agent.act(jax.tree.map(lambda x: x[0], seen), memory, KEY)


@pytest.mark.parametrize("seat", [0, 1])
def test_a_population_keeps_the_member_that_it_drew_for_the_seat(seat):
    agent, members = population(weights := [[0.25, 0, 0.75], [0, 1, 0]])
    seen, memory = blank(agent.spec, 2000), agent.initial_memory(2000, KEY)
    own, drawn = [member.initial_memory(2000) for member in members], []
    for _ in range(2):
        chances, memory = jax.jit(agent.policy)(seen, memory, None, seat)
        each, own = zip(
            *(m.policy(seen, x) for m, x in zip(members, own, strict=True)), strict=True
        )
        drawn.append(
            [np.isclose(chances["action"], x["action"], atol=1e-5).all(axis=1) for x in each]
        )
    np.testing.assert_array_equal(*drawn)
    assert np.mean(drawn[0], axis=1) == pytest.approx(weights[seat], abs=0.03)


@pytest.mark.parametrize(("name", "part"), [("", "final_policy"), ("population", "nash_mixture")])
def test_a_matrix_games_agent_is_its_mixed_strategy(name, part):
    stored = json.loads((RELEASED / "blotto/agent/strategy.json").read_text())
    chances, _ = runs.load_agent(RELEASED / "blotto" / name).policy(np.zeros(1), (), seat=1)
    assert np.asarray(chances["action"][0]) == pytest.approx(stored["column"][part], abs=1e-6)


# Scrimmage's packages and Flax cannot be imported here.
ELSEWHERE = """
import importlib, json, os, sys
for name in ("agents", "experiments", "games", "league", "losses", "flax"):
    sys.modules[name] = None
import jax, numpy as np
for folder in sys.argv[1:]:
    sys.path.insert(0, folder)
    sys.modules.pop("exported_agent", None)
    agent, key = importlib.import_module("exported_agent"), jax.random.key(0)
    shapes = json.load(open(folder + "/export.json"))["spec"]["observation"]
    seen = jax.tree.map(lambda x: np.ones((3, *x[1:])), shapes, is_leaf=lambda x: type(x) is list)
    action, memory = agent.act(seen, agent.initial_memory(3, key), key, seat=1)
    chances, _ = agent.policy(seen, memory, seat=1)
    print(json.dumps(jax.tree.map(lambda x: x.tolist(), [action, chances])))
"""


def test_an_exported_agent_plays_the_same_without_scrimmage(tmp_path):
    mixed, _ = population([[1, 0, 0], [0, 0, 1]])
    agent_files.save(tmp_path / "mixed", mixed, GameSettings("kuhn_poker"), 0)
    names = [tmp_path / "mixed", RELEASED / "kuhn", "ministar_zerg"]
    folders = [
        export.run(export.Config(agent=name, workdir=tmp_path / str(i), onnx=False))["workdir"]
        for i, name in enumerate(names)
    ]
    lines = subprocess.check_output([sys.executable, "-c", ELSEWHERE, *folders], cwd=tmp_path)
    for name, line in zip(names, lines.splitlines(), strict=True):
        agent, (action, chances) = runs.load_agent(name), json.loads(line)
        seen, memory = blank(agent.spec, 3), agent.initial_memory(3, KEY)
        expected, _ = agent.policy(seen, agent.policy(seen, memory, seat=1)[1], seat=1)
        for head, size in agent.spec.actions.items():
            np.testing.assert_allclose(chances[head], expected[head], atol=1e-5)
            assert len(action[head]) == 3
            assert {*np.ravel(action[head])} <= {*range(size)}


def test_the_heads_for_orders_convert_to_onnx():
    assert onnx_export.convert(runs.load_agent("microrts"))  # which compares it with the agent


def test_onnxruntime_follows_an_agent_through_a_game(tmp_path, capsys):
    import onnxruntime

    export.run(export.Config(agent="roshambo", workdir=tmp_path))
    session, agent = (
        onnxruntime.InferenceSession(tmp_path / "agent.onnx"),
        runs.load_agent("roshambo"),
    )
    pool, memory = games.open_pool(games.make("roshambo"), 1, 0), agent.initial_memory(1)
    given = {x.name: np.zeros(x.shape, np.float32) for x in session.get_inputs()}
    given |= {"seat": np.zeros((), np.int32), "legal.action": np.ones((1, 3), bool)}
    pool.reset()
    for throw in range(4):
        seen = {
            k: x[:, 0]
            for k, x in pool.step({"action": np.int32([[0, throw % 2]])}).observation.items()
        }
        given |= {f"observation.{part}": x for part, x in seen.items()}
        found = dict(
            zip((x.name for x in session.get_outputs()), session.run(None, given), strict=True)
        )
        given |= {name.removeprefix("next_"): x for name, x in found.items() if "memory" in name}
        chances, memory = agent.policy(seen, memory)
        np.testing.assert_allclose(found["policy.action"], chances["action"], atol=1e-5)
    assert str(Path(export.__file__).parent).encode() not in (tmp_path / "agent.onnx").read_bytes()

    summary = export.run(export.Config(agent="ice_hockey_pixels", workdir=tmp_path / "other"))
    assert "onnx" not in summary
    assert "The torso glimpses gets no ONNX model" in capsys.readouterr().err
