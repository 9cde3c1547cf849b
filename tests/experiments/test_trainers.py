"""The trainers and the driver, as a researcher calls them from Python."""

import dataclasses
import itertools
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import agents
import games
import league
from experiments import data, evaluate, evaluation, report, runs, training
from experiments.errors import UserError
from experiments.runs import checkpoints
from experiments.training.progress import Progress
from tests.experiments.runs import contents
from tests.own_parts import Anchored, Tanh
from tests.toy_games import HighCard

pytestmark = pytest.mark.long

KEY, CATCH = jax.random.key(0), games.make("catch")
DEMOS = Path(__file__).with_name("released") / "14b2056" / "catch_demos"


def parts(spec, objective, torso="mlp"):
    network = agents.make_network(spec, agents.Architecture(torso=torso, width=32))
    return {"network": network, "objective": objective, "optimiser": optax.adam(3e-3)}


TRAINERS = {
    "reinforce": training.Reinforce(CATCH, **parts(CATCH.spec, agents.PPO()), num_envs=64),
    # Stale play, replay, a schedule and state in the objective are all part of the state.
    "off_policy": training.Reinforce(
        CATCH,
        **parts(CATCH.spec, agents.TargetNetwork(objective=agents.QLearning(), period=3)),
        num_envs=4,
        synchronous=False,
        replay_ratio=1,
        replay_capacity=8,
        epsilon=optax.linear_schedule(1.0, 0.1, 100),
        schedule=optax.linear_schedule(1.0, 0.5, 100),
    ),
    "imitate": training.Imitate(DEMOS, **parts(CATCH.spec, agents.Imitation()), batch_size=8),
    "self_play": training.SelfPlay(
        HighCard(),
        **parts(HighCard.spec, Anchored(), Tanh()),
        scheme=league.Hierarchy(learners=3, start="soup", plateau=league.Plateau(timeout=50)),
        num_envs=16,
        unroll_length=4,
        round_iterations=2,
        synchronous=False,
    ),
}


def leaves(state):
    if hasattr(state, "frozen"):
        state = state._replace(frozen=[each() if callable(each) else each for each in state.frozen])
    is_key = lambda x: isinstance(x, jax.Array) and jnp.issubdtype(x.dtype, jax.dtypes.prng_key)  # noqa: E731
    return [np.asarray(jax.random.key_data(x) if is_key(x) else x) for x in jax.tree.leaves(state)]


def assert_same(ours, theirs, tolerance=0):
    for a, b in zip(leaves(ours), leaves(theirs), strict=True):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


def stepped(trainer, state, count):
    for _ in range(count):
        state, metrics = trainer.step(state)
    return state, metrics


@pytest.mark.parametrize("name", TRAINERS)
def test_the_same_state_gives_the_same_next_state(name):
    trainer = TRAINERS[name]
    start, _ = trainer.step(trainer.init(KEY))
    before = [leaf.copy() for leaf in leaves(start)]
    first, metrics = stepped(trainer, start, 3)
    stepped(trainer, trainer.init(jax.random.key(1)), 1)
    assert_same(stepped(trainer, start, 3), (first, metrics))
    assert_same([*itertools.islice(trainer.iterate(start), 3)][-1], (first, metrics))
    assert_same(start, before)
    assert all(isinstance(value, int | float) for value in metrics.values())
    assert isinstance(trainer.agent(first), agents.Agent)


def test_a_step_works_under_jit_scan_and_vmap():
    trainer, keys = TRAINERS["off_policy"], jax.random.split(KEY, 2)

    def train(key):
        return jax.lax.scan(lambda state, _: trainer.step(state), trainer.init(key), length=2)

    states, metrics = jax.jit(jax.vmap(train))(keys)
    expected = stepped(trainer, trainer.init(keys[1]), 2)
    found = jax.tree.map(lambda x: x[1], states), jax.tree.map(lambda x: x[1, -1], metrics)
    assert_same(found, expected, 1e-4)
    assert trainer.step(found[0])[0].steps > expected[0].steps


def test_the_bar_follows_a_round_in_python_and_only_during_its_own_run(monkeypatch):
    trainer, shown = TRAINERS["self_play"], []
    monkeypatch.setitem(vars(trainer), "_compiles", False)
    monkeypatch.setattr(Progress, "show", lambda _, steps: shown.append(steps))
    state = training.run(trainer, trainer.init(KEY), 1)
    trainer.step(state)
    first, second, after_the_round, after_the_step = shown
    assert 0 < first < second == after_the_round == after_the_step == state.steps


def test_without_a_workdir_a_run_writes_nothing_and_calls_back_with_each_row(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trainer, seen = TRAINERS["reinforce"], []
    state = training.run(trainer, trainer.init(KEY), 40_000, callbacks=[seen.append])
    state = training.run(trainer, state, 100_000, callbacks=[seen.append])
    assert not contents(tmp_path)
    assert 100_000 <= state.steps == seen[-1]["steps"] < 101_024
    assert json.loads(json.dumps(seen, allow_nan=False)) == seen
    assert evaluation.play(CATCH, trainer.agent(state), episodes=100)["mean_return"] > 0.8


@pytest.mark.parametrize("name", ["reinforce", "imitate", "self_play"])
def test_a_resumed_run_is_the_one_that_was_never_stopped(tmp_path, name):
    trainer, seen = TRAINERS[name], []
    whole, _ = stepped(trainer, trainer.init(KEY), 6)
    options = {"workdir": tmp_path, "callbacks": [seen.append]}
    training.run(trainer, trainer.init(KEY), whole.steps // 2, **options)
    assert_same(training.run(trainer, trainer.init(KEY), whole.steps, **options), whole)
    columns = runs.load_metrics(tmp_path)
    assert columns["loss"].tolist() == [row["loss"] for row in seen]
    assert {len(column) for column in columns.values()} == {6}
    assert_same(runs.load_agent(tmp_path, torso=Tanh()).params, trainer.agent(whole).params)


def test_an_error_saves_the_last_good_step_first(tmp_path):
    trainer, seen = TRAINERS["reinforce"], []
    options = {"workdir": tmp_path, "callbacks": [seen.append], "checkpoint_seconds": 1e9}
    with pytest.raises(ZeroDivisionError):
        training.run(
            trainer, trainer.init(KEY), 5000, measure=lambda _: 1 / 0, measurements=2, **options
        )
    assert len(seen) > 1  # the first step is always saved
    assert checkpoints.steps(tmp_path / "checkpoints")[-1] == seen[-1]["steps"]


def test_scripts_open_a_run_from_python_and_other_parts_cannot_resume_it(tmp_path):
    trainer = TRAINERS["reinforce"]
    state = training.run(trainer, trainer.init(KEY), 1, workdir=tmp_path)
    assert evaluate.run(evaluate.Config(agent=tmp_path, episodes=2))["game"] == "catch"
    report.run(report.Config(workdir=tmp_path))
    assert "objective.lambda_" in (tmp_path / "report.html").read_text()
    other = dataclasses.replace(trainer, objective=agents.PPO(epsilon=0.3))
    with pytest.raises(UserError, match=r"objective.epsilon is 0.3, but was 0.2"):
        training.run(other, state, 5000, workdir=tmp_path)


def test_an_objective_keeps_its_own_state_in_each_learner_of_a_league():
    state, _ = stepped(trainer := TRAINERS["self_play"], trainer.init(KEY), 4)
    own, since_restart = state.learners.reference["updates"], state.learners.updates
    assert (own >= since_restart).all()
    assert (own > since_restart).any()


def test_imitation_learns_and_is_measured_on_what_it_has_not_seen():
    trainer, seen = TRAINERS["imitate"], []
    training.run(trainer, trainer.init(KEY), 5000, callbacks=[seen.append], measurements=5)
    losses = [row["held_out_loss"] for row in seen if "held_out_loss" in row]
    assert len(losses) == 5
    assert seen[-1]["loss"] < 0.8 * seen[0]["loss"]
    assert len(data.load_demonstrations(DEMOS).held_out) == 3


def test_a_trainer_owns_the_emulators_of_a_host_game_and_cannot_be_traced():
    game = games.make("tests.toy_games:Counter")
    trainer = training.Reinforce(
        game, **parts(game.spec, agents.PPO()), num_envs=4, unroll_length=2
    )
    state, metrics = stepped(trainer, trainer.init(KEY), 2)
    assert (metrics["episodes"], metrics["mean_return"]) == (4, 3)
    with pytest.raises(UserError, match="Only a step on a JAX game"):
        jax.jit(trainer.step)(state)
    assert_same(stepped(trainer, trainer.init(KEY), 2)[0], state)
    trainer.close()


def test_a_network_of_ones_own_is_trained_stored_and_named_to_load(tmp_path):
    def apply(params, steps, memory):
        x = steps.observation.reshape(*steps.valid.shape, -1) @ params[0]
        return agents.Output({"action": x[..., :3]}, x[..., 3]), memory

    network = agents.Network(
        init=lambda key: [jnp.zeros((35, 4))], apply=apply, initial_memory=lambda _: ()
    )
    trainer = dataclasses.replace(TRAINERS["reinforce"], network=network)
    state = training.run(trainer, trainer.init(KEY), 1, workdir=tmp_path)
    with pytest.raises(UserError, match="network="):
        runs.load_agent(tmp_path)
    assert_same(runs.load_agent(tmp_path, network=network).params, state.learner.params)
    assert np.any(state.learner.params[0])
