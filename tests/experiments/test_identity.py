"""A result belongs to its experiment: another one is refused, and the same one resumes."""

import argparse
import dataclasses
import functools
import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import flax
import jax
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agents
import games
import league
from experiments import reinforce, training
from experiments.errors import UserError
from experiments.flags import inputs, parsing
from experiments.runs import fingerprint
from games.catch.game import Catch
from tests.experiments.runs import contents

CATCH, KEY = games.make("catch"), jax.random.key(0)
RELEASED = Path(__file__).with_name("released")
LOSS = """
import agents, helper

def loss():
    def objective(output, unroll, reference):
        value, metrics = agents.PPO()(output, unroll, reference)
        return helper.weighted(value), metrics
    return objective
"""
HELPER = "SIGN = 1\ndef weighted(x):\n    return SIGN * x\n"


def weighted(weight):
    def objective(output, unroll, reference):
        loss, metrics = agents.PPO()(output, unroll, reference)
        return weight * loss, metrics

    return objective


class Other(Catch):
    def step(self, state, action, key):
        state, step = super().step(state, action, key)
        return state, step._replace(reward=-step.reward)


def trainer(game=CATCH, width=4, **changes):
    network = agents.make_network(game.spec, agents.Architecture(width=width))
    parts = {"network": network, "objective": weighted(1), "optimiser": optax.adam(3e-3)}
    return training.Reinforce(game, **parts | changes, num_envs=4)


def run(own, workdir, key=KEY, **more):
    return training.run(own, own.init(key), 200, workdir=workdir, progress=False, **more)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    run(trainer(), folder := tmp_path_factory.mktemp("stored"))
    return folder


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"optimiser": optax.adam(0.3)}, "optimiser.* is -?0.3, but was -?0.003"),
        ({"optimiser": optax.sgd(3e-3)}, "optimiser"),
        ({"objective": weighted(-1)}, "objective.weight is -1, but was 1"),
        ({"objective": agents.PPO()}, "objective is PPO"),
        ({"schedule": optax.linear_schedule(1, 0, 9)}, "schedule"),
        ({"game": Other()}, "game is Other, but was catch"),
        ({"width": 5}, "architecture.width is 5"),
    ],
)
def test_another_part_is_refused_by_its_name(stored, changes, named):
    before = contents(stored)
    with pytest.raises(UserError, match=f"{named}.*resume_anyway=True"):
        run(trainer(**changes), stored)
    assert contents(stored) == before


def test_another_key_or_another_runs_state_is_refused(stored):
    own = trainer()
    with pytest.raises(UserError, match="the key has changed"):
        run(own, stored, jax.random.key(1))
    with pytest.raises(UserError, match="never had the given state"):
        training.run(own, own.init(KEY)._replace(steps=64), 200, workdir=stored)


def test_the_same_parts_resume_after_an_upgrade_and_others_when_told_to(
    stored, tmp_path, monkeypatch
):
    shutil.copytree(stored, tmp_path / "copy")
    monkeypatch.setattr(fingerprint, "release", lambda: "@later")
    done = run(trainer(), tmp_path / "copy")
    assert training.run(trainer(), done, 200, workdir=tmp_path / "copy").steps == done.steps
    changed = trainer(optimiser=optax.adam(0.3))
    with pytest.raises(UserError, match="optimiser"):
        run(changed, tmp_path / "copy")
    assert run(changed, tmp_path / "copy", resume_anyway=True).steps == done.steps


def _makers():
    def by_default(x):
        return lambda y, weight=x: weight * y

    def by_class(x):
        return type("Mine", (), {"weight": x, "__module__": __name__})()

    def by_namespace(x):
        config = argparse.Namespace(loss=argparse.Namespace(weight=x))
        return lambda y: config.loss.weight * y

    def by_code(x):
        return eval(f"lambda y: {x} * y", {"__name__": "mine"})

    return [
        *(weighted, by_default, by_class, by_namespace, by_code, optax.adam),
        lambda x: jax.jit(weighted(x)),
        lambda x: functools.partial(weighted(1), reference=x),
        lambda x: agents.TeacherKL(objective=agents.PPO(), weight=1, teacher={"w": np.full(3, x)}),
        lambda x: league.Hierarchy(meta_solver=by_code(x)),
        lambda x: optax.chain(optax.clip_by_global_norm(x), optax.adam(1)),
        lambda x: optax.adam(optax.linear_schedule(1, 0, x)),
        lambda x: [*range(99), x],
        lambda x: by_class(argparse.Namespace(weight=x)),
        lambda x: flax.core.freeze({"w": np.full(3, x)}),
    ]


@pytest.mark.parametrize("make", _makers())
@given(st.integers(1, 3), st.integers(1, 3))
def test_parts_differ_exactly_when_a_number_in_them_does(make, first, second):
    old, new = (fingerprint.of({"part": make(x)}) for x in (first, second))
    assert bool(fingerprint.differences(old, new)) == (first != second)


@pytest.mark.long
def test_another_process_writes_the_same_fingerprint():
    code = (
        "import optax, tests.own_parts as own; from experiments.runs import fingerprint;"
        "print(fingerprint.of({'a': own.Anchored(), 'b': own.Tanh(), 'c': optax.adamw(1), "
        "'d': lambda x: x in {'p', 'q', 'r'}}))"
    )
    root = Path(__file__).parents[2]
    first, second = (subprocess.check_output([sys.executable, "-c", code], cwd=root) for _ in "ab")
    assert first == second


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Writes the user's modules, and forgets their earlier imports."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(loss=LOSS, helper=HELPER):
        for name, text in (("signed", loss), ("helper", helper)):
            (tmp_path / f"{name}.py").write_text(text)
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    yield write
    write()


@pytest.mark.long
def test_a_script_and_a_study_notice_a_change_in_the_users_code(edit, fails, no_reports):
    flags = ["--algorithm=signed:loss", "--width=4", "--total_steps=200", "--clip_seconds=0"]
    config = parsing.parse(reinforce.Config, flags)
    edit()
    first, cached = reinforce.run(config), inputs.of_job(config)
    edit(LOSS.replace("def loss():", "# a remark\n\ndef loss():"))
    assert (reinforce.run(config), inputs.of_job(config)) == (first, cached)
    edit(LOSS + "\ndef unused():\n    pass\n")
    assert reinforce.run(config) == first
    for change in (
        (LOSS.replace("(value)", "(-value)"), HELPER),
        (LOSS, HELPER.replace("1", "-1")),
    ):
        edit(*change)
        assert "--algorithm" in fails(reinforce, *flags)
        assert inputs.of_job(config) != cached
    assert reinforce.run(dataclasses.replace(config, resume_anyway=True)) == first


@pytest.mark.long
def test_a_replaced_first_agent_is_refused_and_a_deleted_one_is_not(stored, tmp_path, no_reports):
    shutil.copytree(stored / "agent", first := tmp_path / "first")
    config = reinforce.Config(init_from=first, total_steps=200, workdir=tmp_path / "run")
    summary = reinforce.run(config := dataclasses.replace(config, clip_seconds=0))
    shutil.copytree(RELEASED / "14b2056/catch/agent", first, dirs_exist_ok=True)
    with pytest.raises(UserError, match=r"--init_from=.*first has changed"):
        reinforce.run(config)
    shutil.rmtree(first)
    assert reinforce.run(config) == summary


def test_demonstrations_of_the_same_lengths_are_told_apart(tmp_path):
    shutil.copytree(RELEASED / "14b2056/catch_demos", demos := tmp_path / "demos")
    network = agents.make_network(CATCH.spec, agents.Architecture(width=4))
    own = training.Imitate(demos, network=network, optimiser=optax.sgd(0.1), batch_size=4)
    run(own, tmp_path / "run")
    with np.load(path := next(demos.glob("episodes/*.npz"))) as episode:
        arrays = dict(episode)
    np.savez(path, **arrays | {"action/action": (arrays["action/action"] + 1) % 3})
    with pytest.raises(UserError, match="demonstrations' content has changed"):
        run(own, tmp_path / "run")
