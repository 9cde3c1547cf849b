"""One study of leagues, on a user's game and with a user's torso, objective and scheme."""

import html

import numpy as np
import pytest

from experiments import evaluate, league_study, report, runs, self_play
from experiments.flags import parsing
from experiments.reports import page, records
from tests.experiments.runs import contents
from tests.experiments.test_own_parts import ALGORITHM, OWN, TORSO
from tests.experiments.test_self_play import TINY

pytestmark = pytest.mark.long

OLDEST = f"{OWN}:Oldest"


def in_process(_, config, path):
    script = self_play if isinstance(config, self_play.Config) else evaluate
    return script.run(parsing.parse(script.Config, [f"--flagfile={path}"], trusts=True))


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    shared = [flag for flag in TINY if not flag.startswith(("--width", "--measurements"))]
    (common := folder / "common.cfg").write_text("\n".join([*shared, TORSO, ALGORITHM]))
    flags = [f"--common={common}", "--games=tests.toy_games:HighCard", "--evaluation_share=0"]
    flags += ["--variant=fsp", f"--variant={OLDEST}", "--seeds=1", "--measurements=4"]
    flags += ["--exploiter_steps=150", "--exploiter_starts=target", "--exploiter_measurements=1"]
    flags += ["--episodes=32", "--bot_episodes=32", "--cross_episodes=32", "--rival_league=fsp"]
    flags += ["--workers=1", f"--workdir={folder}"]
    config = parsing.parse(league_study.Config, flags, trusts=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("experiments.studies.worker.Worker.run", in_process)
        patch.setattr("experiments.reports.page.write", lambda *_: None)
        return folder, config, league_study.run(config)


def test_it_has_every_figure_and_says_whose_each_is(studied):
    folder, _, summary = studied
    [game] = summary["games"].values()
    assert {*game["variants"][OLDEST]} >= {"strength/random", "exploitability", "cross_play", "elo"}
    fsp = game["variants"]["fsp"]
    assert fsp["cross_play"] == [game["win_rates"][0][1]]
    assert fsp["wins_against_random"][0] > 0.6
    assert fsp["relative_population_performance"] == pytest.approx([0.5], abs=0.1)
    assert fsp["lowest_against_past"][0] > 0.4
    [picture] = folder.glob("*-curves.svg")
    for figure in ("champion against random", "champion's exploitability"):
        assert f"{figure} in training" in html.unescape(picture.read_text())
    assert "<th>champion against random</th>" in (folder / "report.html").read_text()


def test_the_same_command_repeats_nothing(studied):
    folder, config, summary = studied
    stored = {path: path.stat().st_mtime_ns for path in contents(folder / "results")}
    assert league_study.run(config) == summary
    assert stored == {path: path.stat().st_mtime_ns for path in stored}


def test_a_report_of_several_runs_draws_their_strength_and_exploitability(studied, tmp_path):
    paths = sorted(studied[0].glob("*-0"))
    assert [np.isfinite(runs.load_metrics(x)["exploitability"]).sum() for x in paths] == [1, 1]
    titles = [axes.get_title() for axes in page._compared(records.read(paths)).figure.axes]
    assert titles[1::2] == [
        "champion's exploitability in training",
        "champion against random in training",
    ]
    report.run(report.Config(runs=paths, workdir=tmp_path))
    assert "Each measurement over the seeds" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("wanted", "taken"), [(1, [10]), (3, [4, 7, 10]), (5, [2, 4, 6, 8, 10]), (20, [*range(1, 11)])]
)
def test_exploiters_are_spread_over_the_measurements(wanted, taken):
    config = self_play.Config(
        total_steps=1000, measurements=10, exploiter_steps=1, exploiter_measurements=wanted
    )
    assert [i for i in range(1, 11) if self_play._is_exploited(config, 100 * i + 7)] == taken


@pytest.mark.parametrize(
    ("across", "cross_play", "exploitability"),
    [(False, [0.75, 0.75], [0.01, 0.01]), (True, [0.5, 0.75], [0.5, 0.01])],
)
def test_cross_play_pairs_one_seed_or_all_and_bounds_exploitability(
    tmp_path, monkeypatch, across, cross_play, exploitability
):
    """Every fsp beats every pfsp, except that seed 0's loses to seed 1's."""

    def rate(first, second):
        if first[-1] == "fsp-0" and second[-1] == "pfsp-1":
            return 0.25
        if first[0] == second[0]:
            return 0.5
        return 0.75 if first[0] == "fsp" else 1 - rate(second, first)

    def run(_, config, __):
        ends = [name.partition("HighCard-")[2] for name in getattr(config, "agents", ())]
        who = [(end[:-2], end) for end in ends]
        rates = [[rate(first, second) for second in who] for first in who]
        return {"win_rate": 0.9, "exploitability": 0.01, "win_rates": rates, "elo": [0] * len(who)}

    monkeypatch.setattr("experiments.studies.worker.Worker.run", run)
    monkeypatch.setattr(league_study, "read", lambda runs: dict.fromkeys(runs, ()))
    monkeypatch.setattr(records, "last_values", lambda *_: {})
    flags = {"games": "tests.toy_games:HighCard", "variants": ["fsp", "pfsp"], "seeds": 2}
    config = league_study.Config(**flags, across_seeds=across, populations=True, workdir=tmp_path)
    monkeypatch.setattr(league_study, "_agent", lambda _, run: run.workdir)
    [game] = league_study.run(config)["games"].values()
    assert game["variants"]["fsp"]["cross_play"] == cross_play
    assert game["variants"]["fsp"]["exploitability"] == exploitability
    heading = "<th>population's wins against random, in fresh games</th>"
    assert heading in html.unescape((tmp_path / "report.html").read_text())
