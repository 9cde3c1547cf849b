"""The runs that release fa7bc8a wrote score as they did, and go on from all that they stored."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import optax
import pytest

import agents
import games
from experiments import evaluate, reinforce, runs, self_play, training
from experiments.data.demonstrations import store
from experiments.flags import parsing
from experiments.runs import checkpoints, league_files
from experiments.runs.migrations import units
from tests.experiments.runs import contents, rows

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("no_reports")]
RELEASED = Path(__file__).with_name("released") / "fa7bc8a"
STEPS = {
    "catch": 60_128,
    "catch_python": 30_064,
    "kuhn": 406_156,
    "kuhn_league": 401_871,
    "tic_tac_toe": 41_955,
}
PLAYERS = {"kuhn": 7, "kuhn_league": 16, "tic_tac_toe": 2}


@pytest.fixture
def resume(tmp_path, monkeypatch, name):
    """Trains a copy of the run, in `tmp_path`, up to a step. Returns the trainer's last state."""
    shutil.copytree(RELEASED / name, tmp_path, dirs_exist_ok=True)
    states, run = [], training.run

    def watched(*args, **options):
        states.append(run(*args, **options))
        return states[-1]

    monkeypatch.setattr(training, "run", watched)

    def until(steps):
        if name == "catch_python":
            game = games.make("catch")
            trainer = training.Reinforce(
                game,
                network=agents.make_network(game.spec, agents.Architecture(width=16)),
                objective=agents.PPO(),
                optimiser=optax.adam(3e-3),
            )
            return training.run(trainer, trainer.init(jax.random.key(0)), steps, workdir=tmp_path)
        script = self_play if name in (*PLAYERS, "ministar") else reinforce
        flags = [f"--flagfile={tmp_path / 'flags.cfg'}", f"--total_steps={steps}"]
        flags += ["--clip_seconds=0", *["--measurements=0"] * (name in PLAYERS)]
        script.run(parsing.parse(script.Config, flags))
        return states[-1]

    return until


def values_in(state):
    """The bytes of each array, and of each of its rows, since learners may be stacked."""
    leaves = [x for x in jax.tree.leaves(state) if isinstance(x, jax.Array | np.ndarray)]
    arrays = [
        np.asarray(x) for x in leaves if not jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)
    ]
    return {part.tobytes() for x in arrays for part in (x, *np.atleast_1d(x)[:16])}


def assert_same_agent(first, second):
    ours, theirs = (jax.tree.leaves(runs.load_agent(path).params) for path in (first, second))
    jax.tree.map(np.testing.assert_array_equal, ours, theirs)


@pytest.mark.parametrize(
    ("agent", "episodes", "figure", "value", "tolerance"),
    [
        ("catch", 16_000, "mean_return", 0.0, 0.05),
        ("catch_python", 4000, "mean_return", 0.95, 0.03),
        ("kuhn/population", 2, "nash_conv", 0.49406, 1e-5),
        ("kuhn_league/population", 2, "nash_conv", 0.41044, 1e-5),
        ("tic_tac_toe", 4000, "mean_return", 0.22, 0.06),
    ],
)
def test_an_agent_scores_as_it_did(agent, episodes, figure, value, tolerance):
    played = evaluate.run(evaluate.Config(agent=RELEASED / agent, episodes=episodes))
    assert played[figure] == pytest.approx(value, abs=tolerance)


@pytest.mark.parametrize("name", STEPS)
def test_a_run_resumes_with_its_parameters_optimisers_and_players(tmp_path, capsys, resume, name):
    old, step = RELEASED / name, STEPS[name]
    shutil.rmtree(tmp_path / "agent")  # so it can only come back from the checkpoint
    (tmp_path / "population.safetensors").unlink(missing_ok=True)
    found = values_in(resume(step))
    assert f"from step {step:,}" in capsys.readouterr().err

    with np.load(old / "checkpoints" / str(step) / "arrays.npz") as stored:
        learnt = [x for x in stored if x.startswith("learner") and x.split(".")[-1] != "updates"]
        assert any(".nu." in x for x in learnt)
        assert [x for x in learnt if stored[x].tobytes() not in found] == []
    assert_same_agent(tmp_path / "agent", old / "agent")
    if name in PLAYERS:
        now, then = map(league_files.load_sampled, (tmp_path, old))
        assert len(now.side) == PLAYERS[name]
        for field in ("role", "side", "payoffs", "games", "orders"):
            np.testing.assert_allclose(getattr(now, field), getattr(then, field), atol=1e-5)
        assert_same_agent(tmp_path / "population", old / "population")


@pytest.mark.parametrize("name", STEPS)
def test_a_run_is_extended_in_todays_format_and_keeps_its_past(tmp_path, resume, name):
    old, step = RELEASED / name, STEPS[name]
    resume(step + 1)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["finished"]
    assert checkpoints.steps(tmp_path / "checkpoints")[-1] == summary["steps"] > step
    manifest = tmp_path / "checkpoints" / str(summary["steps"]) / "checkpoint.json"
    assert json.loads(manifest.read_text())["format"] == checkpoints.FORMAT
    assert rows(tmp_path)[: len(rows(old))] == rows(old)
    for path, content in contents(old / "players").items():
        if path.suffix == ".safetensors":
            assert (tmp_path / path.relative_to(old)).read_bytes() == content


@pytest.mark.parametrize("name", ["ministar"])
def test_a_league_with_a_head_for_each_unit_keeps_every_number(tmp_path, resume, name):
    shutil.rmtree(tmp_path / "agent")
    found = values_in(resume(60))
    with np.load(RELEASED / name / "checkpoints/60/arrays.npz") as stored:
        learnt = [x for x in stored if x.startswith("learner") and x.split(".")[-1] != "updates"]
        assert [x for x in learnt if stored[x].tobytes() not in found] == []
    assert_same_agent(tmp_path / "agent", RELEASED / name / "agent")
    agent = runs.load_agent(tmp_path)
    seen = jax.tree.map(lambda x: np.ones((1, *x.shape)), agent.spec.observation)
    chances = agent.policy(seen, agent.initial_memory(1))[0]["action"]
    np.testing.assert_allclose(chances[0, 1, :3], [0.112719, 0.085583, 0.075853], atol=1e-5)


def test_demonstrations_with_a_head_for_each_unit_become_a_teams():
    (path,) = store.paths(folder := RELEASED / "ministar_demos")
    (episode,) = store.read(path, store.describe(folder).spec)
    assert episode.action["action"][-3:].tolist() == [[6, 7], [0, 7], [0, 7]]
    assert episode.legal["action"].shape == (23, 2, 8)


def test_the_output_layers_of_units_are_joined_as_a_teams_is_split():
    kernels = np.arange(24).reshape(2, 4, 3)
    old = {f"mu.policy_unit_0{unit}.kernel": kernel for unit, kernel in enumerate(kernels)}
    (new,) = units.upgraded(old, ["mu.policy_action.kernel"]).values()
    np.testing.assert_array_equal((np.ones(4) @ new).reshape(2, 3), np.ones(4) @ kernels)
