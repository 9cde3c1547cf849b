"""The live report in a real browser, its verdict, and the other loggers."""

import json
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments import reinforce, report
from experiments.reports import charts, curves, live, page, records
from experiments.runs import league_files
from tests.experiments.runs import TINY, rows, train

pytestmark = pytest.mark.all_cores

NAME = '<img src=x onerror="throw 1">&amp;'
POINTS = "() => document.querySelector('.chart')?.data?.at(-1).y.length"


def folder_with(path, logged):
    path.mkdir(exist_ok=True)
    (path / "run.json").write_text('{"format": 1, "script": "training.Reinforce"}')
    (path / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in logged))
    return path


def scores(values):
    return [{"steps": 10 * t, "seconds": t, "mean_return": x} for t, x in enumerate(values, 1)]


@pytest.mark.long
def test_an_open_report_follows_a_run_and_is_whole_after_a_stop(tmp_path, tab, monkeypatch):
    seen, refresh = [], live.LiveReport.refresh

    def watch(self):
        if not seen:
            seen.append(tab((tmp_path / "report.html").as_uri()))
            assert "too early" in seen[0].text_content(".answer")
        if len(logged := rows(tmp_path)) in (4, 6):
            self._due = 0
            refresh(self)
            count = sum("mean_return" in row for row in logged)
            seen[0].wait_for_function(f"{POINTS} === {count}")
            assert "seconds left" in seen[0].text_content("#status")
        if len(logged) == 6:
            raise KeyboardInterrupt

    monkeypatch.setattr(live.LiveReport, "refresh", watch)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, "--game=catch")
    seen[0].get_by_text("The run stopped at step").wait_for()


@pytest.mark.long
def test_a_large_league_gives_a_small_page_in_which_names_stay_text(tmp_path, tab):
    rng, players, key = np.random.default_rng(0), 520, f"strength/{NAME}"
    logged = [{"steps": t, "learner_0/loss": t % 7, "learner_1/loss": 0} for t in range(200_000)]
    for step, row in enumerate(logged[::50_000]):
        row |= dict.fromkeys([key, f"{key}/low", f"{key}/high", "strength/b"], step / 4)
        row |= {"strength/b/low": 0, "strength/b/high": 1}
    payoffs, zeros = np.triu(rng.uniform(-1, 1, (players, players)), 1), np.zeros(players, int)
    orders = np.column_stack([np.arange(players)] * 2 + [zeros, zeros + 1.0])
    stored = payoffs - payoffs.T, zeros, zeros, zeros, zeros, zeros + 1 / players
    stored += np.ones_like(payoffs), orders, np.eye(1, players)
    league_files.save(folder_with(tmp_path, logged), league_files.SampledLeague(*stored))
    report.run(report.Config(runs=[tmp_path]))
    assert (tmp_path / "report.html").stat().st_size < 8e6
    shown = tab((tmp_path / "report.html").as_uri())
    shown.locator(".legendtext", has_text=NAME).wait_for()
    titles = ["Payoffs", "Who trains against whom", "The learners", "Ratings", "Family tree"]
    assert shown.locator("h2").all_text_contents()[:5] == titles
    assert shown.locator(".grid figcaption").all_text_contents() == ["loss"]
    shown.locator(".legendtoggle").first.click()
    shown.wait_for_function("document.querySelector('.chart').data[0].visible === 'legendonly'")
    fetched = shown.evaluate("performance.getEntriesByType('resource').map((x) => x.name)")
    assert all(address.startswith(tmp_path.as_uri()) for address in fetched)


@pytest.mark.long
def test_a_notebook_gets_the_page_once_and_then_its_news(tmp_path, tab, monkeypatch):
    outputs = []

    def display(first, display_id):
        outputs.append(own := [first.data])
        return types.SimpleNamespace(update=lambda new: own.append(new.data))

    monkeypatch.setattr("IPython.display.display", display)
    monkeypatch.setattr("IPython.get_ipython", lambda: types.SimpleNamespace(kernel=None))
    with live.LiveReport(folder_with(tmp_path, []), 100, inline=True) as following:
        for count in (2, 3):
            folder_with(tmp_path, scores(range(count)))
            following._due = following._began = -100
            following.refresh()
    (whole, gone), (_, news, _) = outputs
    (notebook := tab("about:blank")).set_content(whole)
    notebook.frames[1].wait_for_function(f"{POINTS} === 2")
    notebook.evaluate(news.removeprefix("<script>").removesuffix("</script>"))
    notebook.frames[1].wait_for_function(f"{POINTS} === 3")
    assert not gone


@pytest.mark.parametrize(
    ("values", "answer", "since"),
    [
        ([1], "It is too early to tell.", ""),
        (np.arange(40), "Yes.", "it has improved"),
        (np.minimum(np.arange(40), 9), "Yes.", "has not clearly changed"),
        (-np.arange(40), "No.", "got worse"),
        (np.random.default_rng(0).normal(size=40), "Not clearly.", ""),
    ],
)
def test_the_verdict_follows_the_curve(tmp_path, values, answer, since):
    (record,) = records.read([folder_with(tmp_path, scores(map(float, values)))])
    assert curves.verdict(record)[0] == answer
    assert since in curves.verdict(record)[1]


def test_the_time_left_follows_from_the_recent_speed(tmp_path):
    logged = scores(range(10))
    logged[0]["seconds"] = -500  # compiling
    assert "about 90 seconds left" in page.about(
        records.read([folder_with(tmp_path, logged)]), 1000
    )


@given(st.integers(1, 2000))
def test_a_thinned_line_stays_on_the_line(length):
    x = np.arange(length)
    (trace,) = charts.lines("", [charts.Line("", x, 3 * x + 1)]).data
    assert len(trace["x"]) == min(length, charts.MOST_POINTS)
    assert trace["y"] == pytest.approx([3 * x + 1 for x in trace["x"]], rel=1e-5)


@pytest.mark.long
def test_chosen_players_are_replayed(tmp_path):
    train(tmp_path, "--game=tic_tac_toe", "--total_steps=40")
    for _ in range(2):
        report.run(report.Config(runs=[tmp_path], replay=["agent", "random", "agent"]))
    replays = records.read([tmp_path])[0].replays
    assert sorted(replay.title.split()[-1] for replay in replays) == ["agent", "random"]
    assert (tmp_path / "report.html").read_text().count("The seats score") == 2


@pytest.mark.long
def test_a_resumed_run_continues_the_same_run_of_wandb(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for steps in (64, 128):
        train(tmp_path, "--game=catch", "--wandb", f"--total_steps={steps}")
    logs = sorted(Path(tmp_path).glob("wandb/offline-run-*/*.wandb"))
    assert len({log.name for log in logs}) == 1
    content = logs[-1].read_bytes()
    assert b"unroll_length" in content
    assert repr(rows(tmp_path)[-1]["loss"]).encode() in content


def test_a_failing_logger_or_page_does_not_stop_training(tmp_path, monkeypatch, capsys, fails):
    def init(**_):
        config = types.SimpleNamespace(update=lambda *_, **__: None)
        parts = {"config": config, "finish": None, "define_metric": config.update}
        return types.SimpleNamespace(**parts, log=lambda row: 1 / 0)

    monkeypatch.setitem(sys.modules, "wandb", types.SimpleNamespace(init=init))
    monkeypatch.setattr(live, "records", None)
    assert train(tmp_path / "a", "--game=catch", "--wandb")["finished"]
    said = capsys.readouterr().err
    assert (said.count("--wandb failed"), said.count("The report is not current")) == (1, 1)
    monkeypatch.setitem(sys.modules, "wandb", None)
    assert ".[wandb]" in fails(
        reinforce, *TINY, "--game=catch", "--wandb", f"--workdir={tmp_path}/b"
    )
