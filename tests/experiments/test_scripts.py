"""Scores, `evaluate.py`, `report.py`, `benchmark.py`, and everything that is shipped."""

import json
import shutil
import sys

import av
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import games
from experiments import benchmark, evaluate, report
from experiments.benchmarks import comparisons, loss_speed
from experiments.evaluation import scores
from experiments.reports import records
from tests.experiments.runs import records_of, report_of, train
from tests.toy_games import HighCard

pytestmark = pytest.mark.long


@given(
    st.lists(st.tuples(st.integers(-2, 2), st.booleans()), max_size=120), st.sampled_from([1, 4, 9])
)
def test_scores_do_not_depend_on_where_unrolls_are_cut(timeline, length):
    expected, total = [], 0
    for reward, last in timeline:
        total += reward
        if last:
            expected, total = [*expected, total], 0
    board = scores.Scoreboard.empty(1, games.make("catch").spec)
    for steps in records_of(timeline, length, players=1):
        board = jax.jit(scores.Scoreboard.record)(board, steps)
    assert board.episodes == len(expected)
    assert np.asarray(board.recent)[50 - len(expected[-50:]) :, 0].tolist() == expected[-50:]


def test_a_match_is_won_on_its_total_and_a_draw_is_no_win():
    board = scores.Scoreboard.empty(1, HighCard.spec)
    matches = ([1, 1, -1], [1, -1, 0], [-1, -1, 1], [1, 1, -1])
    timeline = [(reward, time == 2) for rewards in matches for time, reward in enumerate(rewards)]
    for steps in records_of(timeline, 4, players=2):
        board = board.record(steps)
    figures = board.figures(HighCard.spec)
    assert (figures["win_rate"], figures["draw_rate"], figures["loss_rate"]) == (0.5, 0.25, 0.25)


def test_two_idle_sides_still_finish_ice_hockey():
    pool = games.open_pool(games.make("ice_hockey"), 1, 0)
    pool.reset()
    assert any(pool.step({"action": np.zeros((1, 1), int)}).terminated[0] for _ in range(6000))


def test_evaluation_gives_the_mean_its_interval_and_a_video(tmp_path):
    config = evaluate.Config(
        agent="random", game="catch", episodes=1000, video=tmp_path / "a.mp4", workdir=tmp_path
    )
    summary = evaluate.run(config)
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    assert (summary["episodes"], summary["steps"], summary["max_return"]) == (1000, 6000, 1)
    low, high = summary["interval"]
    assert low < -0.6 < high
    assert high - low == pytest.approx(2 * 1.96 * 0.8 / 1000**0.5, rel=0.1)
    with av.open(tmp_path / "a.mp4") as video:
        assert len(list(video.decode())) == 7 + 5  # the end stays for a second


def test_evaluation_does_not_favour_short_episodes():
    config = evaluate.Config(agent="random", game="tests.toy_games:Uneven", episodes=64)
    assert evaluate.run(config)["mean_return"] == pytest.approx(10.5, abs=3.5)


def test_a_stored_agent_cannot_make_code_run(tmp_path, fails, monkeypatch):
    train(tmp_path)
    (tmp_path / "planted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("agent/agent.json", "flags.cfg"):
        (tmp_path / name).write_text((tmp_path / name).read_text().replace("catch", "planted:f"))
    assert "add --game=planted:f" in fails(evaluate, f"--agent={tmp_path}")
    report.run(report.Config(workdir=tmp_path))
    assert "planted" not in sys.modules

    before = (tmp_path / "summary.json").read_text()
    summary = evaluate.run(
        evaluate.Config(agent=tmp_path, game="catch", workdir=tmp_path, episodes=1)
    )
    assert summary == json.loads((tmp_path / "evaluate.json").read_text())
    assert (tmp_path / "summary.json").read_text() == before


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ([], "--agent is required"),
        (["--agent=random"], "needs a --game"),
        (["--agent=ice_hocky"], "Did you mean ice_hockey?"),
        (["--agent=randm"], "may also be random, scripted, open_spiel/mcts"),
        (["--agent=ice_hockey", "--observation=ram"], "does not fit"),
        (["--agent=ice_hockey", "--opponent=random"], "one seat"),
        (["--agent=ice_hockey", "--video=a.gif"], ".mp4"),
        (["--agent=random", "--game=tests.toy_games:Lock", "--video=a.mp4"], "draws none"),
        (["--agent=random", "--game=catch", "--max_episode_steps=3"], "outlasted"),
    ],
)
def test_evaluation_explains_a_mistake(fails, argv, message):
    assert message in fails(evaluate, *argv)


def test_a_report_groups_seeds_and_keeps_names_as_text(tmp_path, fails):
    train(tmp_path / "ppo_0")
    for name, old, new in [("ppo_1", "seed=0", "seed=1"), ("<script>$\\x$", "=catch", "=<b>")]:
        flags = shutil.copytree(tmp_path / "ppo_0", tmp_path / name) / "flags.cfg"
        flags.write_text(flags.read_text().replace(old, new))
    runs = sorted(tmp_path.iterdir())
    assert list(records.by_settings(records.read(runs))) == ["<script>$\\x$", "ppo (2 runs)"]
    report.run(report.Config(runs=runs, workdir=tmp_path, plot=tmp_path / "plot.png"))
    page = report_of(tmp_path)
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<b>" not in page
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert "not a run folder" in fails(report, tmp_path)


def test_the_loss_benchmark_times_equal_computations():
    for ours, theirs in loss_speed.cases().values():
        for a, b in zip(jax.tree.leaves(ours()), jax.tree.leaves(theirs()), strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4 * np.abs(b).max())


def test_a_benchmark_gives_ours_over_the_peers(tmp_path, monkeypatch, capsys):
    (few := tmp_path / "few.cfg").write_text("--flagfile=ice_hockey\n--num_envs=4")
    monkeypatch.setitem(
        comparisons._RACES, "envpool", comparisons._RACES["envpool"]._replace(flagfile=few)
    )
    summary = benchmark.run(benchmark.Config(only="envpool", rounds=1, length=0.01))
    assert summary["ratio"] == pytest.approx(summary["ours"] / summary["theirs"])
    name, _, _, ratio, *_ = capsys.readouterr().err.splitlines()[-1].split()
    assert (name, ratio) == ("envpool", f"{summary['ratio']:.2f}")


def test_benchmarks_that_are_interrupted_keep_what_they_measured(tmp_path, monkeypatch, capsys):
    def measure(name, config):
        if name == "league":
            raise KeyboardInterrupt
        return {"ratio": len(name) / 4}

    monkeypatch.setattr(comparisons, "NAMES", ("losses", "envpool", "league"))
    monkeypatch.setattr(comparisons, "measure", measure)
    with pytest.raises(KeyboardInterrupt):
        benchmark.run(benchmark.Config(workdir=str(tmp_path)))
    table = capsys.readouterr().err.splitlines()[-2:]
    assert [row.split() for row in table] == [["losses", "1.50"], ["envpool", "1.75"]]
    assert json.loads((tmp_path / "summary.json").read_text())["envpool"] == {"ratio": 1.75}


def test_the_shipped_agent_gets_diamonds():
    summary = evaluate.run(evaluate.Config(agent="obtain_diamond", episodes=24))
    assert summary["diamond_rate"] > 0
    assert summary["mean_return"] > 450
