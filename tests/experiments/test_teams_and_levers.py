"""Teams and continuous actions, from training to stored agents."""

import jax
import numpy as np
import pytest
import safetensors.numpy

import agents
import games
from experiments import demonstrate, evaluate, evaluation, imitate, reinforce, runs
from tests.experiments.runs import rows, train

AIM, CREW = "tests.toy_games:Aim", "tests.toy_games:Crew"
SMALL = {"width": 16, "unroll_length": 8, "learning_rate": 3e-3, "clip_seconds": 0}

pytestmark = pytest.mark.usefixtures("no_reports")


def scored(workdir, game):
    return evaluate.run(evaluate.Config(agent=workdir, game=game, episodes=128))


@pytest.mark.long
@pytest.mark.parametrize(
    ("game", "flags"),
    [
        (AIM, {"normalise": True}),
        (AIM, {"algorithm": "impala", "total_steps": 60_000}),
        (CREW, {"lstm": 4}),
    ],
    ids=str,
)
def test_they_are_learnt_from_rewards(tmp_path, game, flags):
    flags = SMALL | {"total_steps": 12_000} | flags
    reinforce.run(reinforce.Config(workdir=tmp_path, game=game, **flags))
    found = scored(tmp_path, game)
    assert found["mean_return"] > 0.85  # random play: 0.5 for the crew, and below 0 for the lever
    if game == CREW:
        assert min(found["info/perfect"], rows(tmp_path)[-1]["info/perfect"]) > 0.7


@pytest.mark.long
@pytest.mark.parametrize("game", [AIM, CREW])
def test_they_are_learnt_from_demonstrations(tmp_path, game):
    flags = {"game": game, "demonstrator": "scripted", "episodes": 64}
    demonstrate.run(demonstrate.Config(workdir=tmp_path / "set", **flags))
    flags = SMALL | {"game": game, "total_steps": 2500, "batch_size": 16, "episodes": 0}
    flags |= {"demonstrations": [tmp_path / "set"], "unroll_length": 1, "learning_rate": 0.02}
    imitate.run(imitate.Config(workdir=tmp_path / "run", **flags))
    assert scored(tmp_path / "run", game)["mean_return"] > 0.85


def test_an_agent_acts_on_its_own_view_and_the_value_reads_the_state():
    spec, key = games.make(CREW).spec, jax.random.key(0)
    network = agents.make_network(spec, agents.Architecture(width=8))
    agent = agents.Agent.of(spec, network, network.init(key))
    seen = {"view": np.zeros((3, 3, 1)), "state": np.zeros((3, 3))}
    seen["view"][1, 2], seen["state"][2] = 1, 1
    decision, _ = agent.assess(seen, agent.initial_memory(3))
    logits = np.asarray(decision.logits["action"])
    assert (logits != logits[0]).any(axis=-1).tolist() == [[0, 0, 0], [0, 0, 1], [0, 0, 0]]
    assert len({*decision.value.tolist()}) == 3


def test_an_objective_without_continuous_actions_says_so(tmp_path, fails):
    argv = f"--game={AIM}", "--algorithm=q_learning", f"--workdir={tmp_path}"
    assert "needs discrete actions" in fails(reinforce, *argv)


@pytest.mark.long
def test_statistics_are_stored_and_an_agent_with_eleven_values_keeps_them(tmp_path):
    train(tmp_path, "--game=Pendulum-v1", "--bins=11", "--actors=1")
    stored = safetensors.numpy.load_file(tmp_path / "agent" / "params.safetensors")
    assert {float(x) > 250 for name, x in stored.items() if name.endswith("count")} == {True}
    game, agent = games.make("Pendulum-v1"), runs.load_agent(tmp_path)
    assert (dict(agent.spec.actions), [*game.spec.bounds]) == ({"action_0": 11}, ["action"])
    assert -2000 < evaluation.play(game, agent, episodes=1)["mean_return"] < 0


def test_a_seat_can_be_scored_alone(fails):
    flags = {"game": "tests.toy_games:Fuse", "agent": "random", "episodes": 4}
    assert [evaluate.run(evaluate.Config(seat=i, **flags))["win_rate"] for i in (0, 1)] == [1, 0]
    assert "no seat 2" in fails(evaluate, "--game=catch", "--agent=random", "--seat=2")
