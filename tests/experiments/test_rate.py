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
from experiments.reports import heat_maps, spreadsheet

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


def test_mistakes_are_refused_before_anything_is_written(tmp_path, fails, monkeypatch):
    def message(path, *flags):
        return fails(rate, f"--results={path}", f"--workdir={tmp_path}", *flags)

    assert "--results" in message("")
    assert "overwrite" in message(results(tmp_path, name="ratings.csv"))
    assert "no effect" in message(results(tmp_path), "--games_per_pair=5")
    assert "--populations=1" in message(results(tmp_path, "AB", [[3, -1], [0, 2]]))
    monkeypatch.setattr(rate, "MAX_PLAYERS", 2)
    assert "2 to 2 players" in message(results(tmp_path))
    assert not (tmp_path / "report.html").exists()


def test_only_names_that_a_spreadsheet_would_change_are_guarded(tmp_path):
    changed = ["=1+1", "+A1", "-x", "@a", "'a", "007", "1e5", "1.10", "1-2", "TRUE", "MARCH1", "5%"]
    kept = ["7", "0", "Zoë", "v1.10", "a=b", "May", "3po", 'a;"b"']
    spreadsheet.write(tmp_path / "a.csv", ["name"], [{"name": name} for name in changed + kept])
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
