import base64
import csv
import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import league
from experiments import rate
from experiments.reports import heat_maps, spreadsheet, standings
from experiments.runs.league_files import SampledLeague

WINS = np.array([[0, 7, 4], [3, 0, 6], [6, 4, 0]])


def results(folder, names="ABC", values=WINS, name="cup.csv"):
    with (folder / name).open("w", encoding="utf-8", newline="") as file:
        rows = ([name, *row] for name, row in zip(names, values, strict=False))
        csv.writer(file).writerows([["", *names], *rows])
    return folder / name


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_ratings_and_cycles_are_in_the_files_the_page_and_the_summary(tmp_path, capsys):
    names = ["=1+1", "<script>", "007"]
    rate.main([f"--results={results(tmp_path, names)}", f"--workdir={tmp_path}"])
    summary = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert [row["name"] for row in summary["ratings"]] == ["=1+1", "007", "<script>"]
    table, fit = rows(tmp_path / "ratings.csv"), league.elo(WINS)
    assert list(table[0]) == ["name", "elo", "low", "high", "nash_weight", "nash_average"]
    assert [row.pop("name") for row in table] == ["'=1+1", "'007", "<script>"]
    expected = np.column_stack([*fit, [0.25, 0.25, 0.5], np.zeros(3)])[[0, 2, 1]]
    np.testing.assert_allclose([[*map(float, row.values())] for row in table], expected, atol=1e-5)
    assert [[*cycle.values()] for cycle in summary["cycles"]] == [[*names, pytest.approx(0.2)]]
    assert rows(tmp_path / "cycles.csv")[0]["third"] == "'007"
    page = (tmp_path / "report.html").read_text()
    assert "=1+1 beats &lt;script&gt;, who beats 007" in page
    assert "<script>" not in page
    assert "data:image/png" in page


def test_without_counts_the_intervals_are_wide_and_say_so(tmp_path):
    path = results(tmp_path, values=WINS / 10)
    unknown = rate.run(rate.Config(results=path, workdir=tmp_path))
    known = rate.run(rate.Config(results=path, workdir=tmp_path, games_per_pair=10))
    assert "--games_per_pair" in unknown["notes"][-1]
    assert known["ratings"][0]["high"] == pytest.approx(league.elo(WINS).high[0])
    assert unknown["ratings"][0]["high"] > 2 * known["ratings"][0]["high"]


def test_large_payoffs_and_groups_that_never_met_are_noted(tmp_path):
    (path := tmp_path / "a.csv").write_text("row,col,payoff\nA,B,40\nC,D,-10\n")
    summary = rate.run(rate.Config(results=path, workdir=tmp_path))
    assert [row["name"] for row in summary["ratings"]] == ["A", "D", "C", "B"]
    assert re.search("payoff, 40, .* 2 groups", " ".join(summary["notes"]))
    assert {row["nash_weight"] for row in summary["ratings"]} == {None}


def rated(folder, heading, lines):
    (folder / "a.csv").write_text("\n".join([heading, *lines]))
    summary = rate.run(rate.Config(results=folder / "a.csv", workdir=folder))
    return summary | {row["name"]: row for row in summary["ratings"]}


def test_the_first_move_is_no_part_of_a_rating(tmp_path):
    lines = ["A,B,1-0"] * 56 + ["A,B,0-1"] * 24 + ["B,A,1-0"] * 14 + ["B,A,0-1"] * 6
    found = rated(tmp_path, "white,black,result", lines)
    assert found["A"]["elo"] == pytest.approx(0, abs=0.5)
    assert found["first_move"]["elo"] == pytest.approx(147, abs=0.5)
    assert found["A"]["nash_weight"] == pytest.approx(0.5)
    found = rated(tmp_path, "home,away,wins,losses", ["A,B,70,30", "A,C,70,30", "B,C,70,30"])
    assert found["A"]["elo"] == pytest.approx(0, abs=3)


@pytest.mark.parametrize(
    ("heading", "lines"),
    [
        ("winner,loser", ["A,B", "A,B", "B,A"]),
        ("player1,player2,score", ["A,B,3-1", "A,B,2-0", "B,A,3-2"]),
        ("agent_a,agent_b,wins,losses", ["A,B,7,3", "B,C,6,4", "C,A,6,4"]),
        ("white,black,result", ["A,B,1-0", "A,B,1-0", "A,B,0-1"]),
    ],
)
def test_an_order_that_tells_nothing_of_the_seats_is_not_fitted(tmp_path, heading, lines):
    found = rated(tmp_path, heading, lines)
    assert found["first_move"] is None
    assert found["A"]["elo"] > found["B"]["elo"] + 20


@pytest.mark.parametrize(
    ("heading", "lines"),
    [
        ("player,opponent,wins,draws,losses", ["A,B,120,800,80"]),
        ("white,black,result", ["A,B,1-0"] * 120 + ["A,B,1/2-1/2"] * 800 + ["A,B,0-1"] * 80),
    ],
)
def test_draws_narrow_the_interval(tmp_path, heading, lines):
    row = rated(tmp_path, heading, lines)["A"]
    assert row["high"] - row["elo"] == pytest.approx(4.8, abs=0.1)


def test_no_figure_takes_a_pair_that_never_met_for_a_draw(tmp_path):
    lines = ["A,B,20,0", "B,C,20,0", "A,C,20,0", "C,D,20,0"]
    found = rated(tmp_path, "player,opponent,wins,losses", lines)
    assert (found["A"]["nash_weight"], found["D"]["nash_weight"]) == (1, 0)
    assert found["cyclicity"] == pytest.approx(1 / 12)  # each side of the triangle is off by 1/3


def test_a_leagues_report_takes_no_unplayed_pair_for_a_draw():
    payoffs, zeros = np.eye(3, k=1) - np.eye(3, k=-1), np.zeros(3, int)
    games = 20 * np.abs(payoffs)
    stored = SampledLeague(payoffs, zeros, zeros, zeros, zeros - 1, np.ones(3) / 3, games, None)
    averages = [float(row["Nash average"]) for row in standings.standings(stored).rows]
    assert averages == pytest.approx([0, -1, -1], abs=0.01)


@pytest.mark.parametrize("name", ["ratings.csv", "cycles.csv", "report.html", "summary.json"])
def test_it_overwrites_its_own_files_and_no_others(tmp_path, fails, name):
    rated(tmp_path, "winner,loser", ["A,B"])
    assert rated(tmp_path, "winner,loser", ["C,D"])["C"]["elo"] > 0
    (tmp_path / name).write_text('{"players": "mine"}')
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert name in fails(rate, f"--results={tmp_path / 'a.csv'}", f"--workdir={tmp_path}")
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_mistakes_are_refused_before_anything_is_written(tmp_path, fails, monkeypatch):
    def message(path, *flags):
        return fails(rate, f"--results={path}", f"--workdir={tmp_path}", *flags)

    assert "--results" in message("")
    assert "no effect" in message(results(tmp_path), "--games_per_pair=5")
    assert "--populations=1" in message(results(tmp_path, "AB", [[3, -1], [0, 2]]))
    monkeypatch.setattr(rate, "MAX_PLAYERS", 2)
    assert "2 to 2 players" in message(results(tmp_path))
    assert not (tmp_path / "report.html").exists()


def test_only_names_that_a_spreadsheet_would_change_are_guarded(tmp_path):
    changed = ["=1+1", "+A1", "-x", "@a", "'a", "007", "1e5", "1.10", "1-2", "TRUE", "MARCH1", "5%"]
    kept = ["7", "0", "Zoë", "v1.10", "a=b", "May", "3po", 'a;"b"']
    content = spreadsheet.of(["name"], [{"name": name} for name in changed + kept])
    (tmp_path / "a.csv").write_bytes(content)
    assert [row["name"] for row in rows(tmp_path / "a.csv")] == [f"'{n}" for n in changed] + kept


@pytest.mark.filterwarnings("error:Glyph")
def test_labels_that_the_font_lacks_are_text_in_the_page_and_files_stay_png(tmp_path):
    names = ["张三", "さくら", "<b>&"]
    rate.run(rate.Config(results=results(tmp_path, names), workdir=tmp_path))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    svg = base64.b64decode(re.search(r'data:image/svg\+xml;base64,([^"]+)', page)[1])
    assert {*names} <= {*ElementTree.fromstring(svg).itertext()}
    assert heat_maps.win_rates("", WINS / 10, names).startswith(b"\x89PNG")


def test_the_table_library_is_not_imported_for_arrays_or_help():
    code = "import sys, experiments.data.tables.game; sys.exit('pandas' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=Path(rate.__file__).parents[1]).returncode
        == 0
    )
