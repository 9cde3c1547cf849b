"""Several seeds in one run, and how seeds are summed up."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments import reinforce, report
from experiments.evaluation.estimates import estimate
from experiments.runs import agent_files
from tests.experiments.runs import rows, train

pytestmark = pytest.mark.long

REPLAY = ["--algorithm=impala", "--replay_ratio=1", "--replay_capacity=16", "--minibatches=2"]
REPLAY += ["--synchronous"]


def params(path):
    return agent_files.load(path).agent.params


@pytest.fixture(scope="module")
def together(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("seeds")
    return workdir, train(workdir, *REPLAY, "--seed=5", "--seeds=4")


def test_each_seed_learns_what_it_would_alone(together, tmp_path):
    workdir, summary = together
    alone = train(tmp_path, *REPLAY, "--seed=7")
    assert summary["by_seed"][2].items() <= alone.items()
    close = lambda a, b: np.allclose(a, b, atol=1e-5)  # noqa: E731
    for seed, same in ((7, True), (6, False)):
        each = jax.tree.map(close, params(workdir / f"agent/seed_{seed}"), params(tmp_path))
        assert jax.tree.all(each) == same


def test_the_summary_and_the_report_estimate_over_the_seeds(together, tmp_path):
    workdir, summary = together
    returns = sorted(seed["mean_return"] for seed in summary["by_seed"])
    found = summary["estimates"]["mean_return"]
    assert found["iqm"] == summary["mean_return"] == pytest.approx(np.mean(returns[1:3]))
    assert returns[0] <= found["low"] < found["high"] <= returns[-1]
    [compared] = report.run(report.Config(runs=[workdir], workdir=tmp_path))["estimates"].values()
    assert compared["mean_return"] == found
    assert "interquartile mean" in (tmp_path / "report.html").read_text()


def test_the_seeds_resume_together(together, capsys):
    before = rows(together[0])
    train(together[0], *REPLAY, "--seed=5", "--seeds=4", "--total_steps=400")
    assert "Resuming" in capsys.readouterr().err
    assert rows(together[0])[: len(before)] == before != rows(together[0])


def test_the_step_of_all_seeds_is_compiled_once(tmp_path, caplog):
    with jax.log_compiles():
        train(tmp_path, *REPLAY, "--seed=5", "--seeds=4", "--total_steps=100")
    assert caplog.text.count("Compiling jit(step)") == 1


def test_an_emulator_cannot_have_seeds(fails, tmp_path):
    flags = ["--game=CartPole-v1", "--seeds=2", f"--workdir={tmp_path}"]
    assert "needs a game in JAX" in fails(reinforce, *flags)


@given(st.lists(st.integers(-100, 100), min_size=4, max_size=12), st.randoms())
def test_the_iqm_ignores_order_and_an_outlier(values, rng):
    found, cut = estimate(values), len(values) // 4
    assert found["iqm"] == pytest.approx(np.mean(sorted(values)[cut:-cut]))
    assert min(values) <= found["low"] <= found["iqm"] <= found["high"] <= max(values)
    assert estimate(rng.sample(values, len(values))) == found
    assert estimate([*sorted(values)[:-1], 1e9])["iqm"] == pytest.approx(found["iqm"])


def test_the_interval_of_three_seeds_is_their_range_and_of_many_is_the_normal_one():
    assert estimate([1, 2, 6]) == {"iqm": 3, "low": 1, "high": 6}
    many = estimate(np.random.default_rng(0).normal(size=400))
    # On normal data, the variance of the interquartile mean is 1.195 times that of the mean.
    assert many["high"] - many["low"] == pytest.approx(2 * 1.96 * (1.195 / 400) ** 0.5, rel=0.15)
