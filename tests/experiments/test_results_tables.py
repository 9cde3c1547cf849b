import csv
import io
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import league
from experiments.data.tables import game, sheets
from experiments.errors import UserError
from tests.experiments import tournaments
from tests.experiments.tournaments import FORMATS, GAMES


def load(content, name="table.csv", **options):
    """In text, ` / ` ends a line."""
    if isinstance(content, str):
        content = FORMATS.get(name, FORMATS["comma.csv"])(list(csv.reader(content.split(" / "))))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / name).write_bytes(content)
        return game.load(path, **options)


@pytest.mark.parametrize("layout", tournaments.layouts(*tournaments.tournament(0, 3)))
@settings(max_examples=10, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 9999),
    size=st.integers(3, 6),
    numbered=st.booleans(),
    name=st.sampled_from([*FORMATS]),
)
def test_one_tournament_reads_the_same_in_every_layout(layout, seed, size, numbered, name):
    names, wins, draws = tournaments.tournament(seed, size, numbered)
    loaded = load(FORMATS[name](tournaments.layouts(names, wins, draws)[layout]), name)
    assert loaded.symmetric
    assert sorted(loaded.rows) == sorted(names)
    order = np.ix_(*[[loaded.rows.index(name) for name in names]] * 2)
    np.testing.assert_allclose(loaded.payoff[order], (wins - wins.T) / GAMES, atol=1e-12)
    counted = layout.startswith(("points", "matches", "pairs, wins", "pairs, record"))
    np.testing.assert_array_equal(loaded.games, (GAMES if counted else 1) * (1 - np.eye(size)))


@pytest.mark.parametrize("name", ["comma.csv", "page.md", "book.xlsx"])
@pytest.mark.parametrize(
    ("text", "payoffs"),  # of A against B, A against C and B against C
    [
        (",A,B,C / A,0,.7,.8 / B,.3,0,.6 / C,.2,.4,0", [0.4, 0.6, 0.2]),
        (",A,B,C / A,1,.7,.8 / B,.3,1,.6 / C,.2,.4,1", [0.4, 0.6, 0.2]),
        (",A,B,C / A,0,31,8 / B,19,0,27 / C,2,3,0", [0.24, 0.6, 0.8]),
        (",A,B,C / A,5,7,4 / B,3,5,6 / C,6,4,5", [0.4, -0.2, 0.2]),
        (",A,B,C,Elo / A,.5,.7,.8,1600 / B,.3,.5,.6,1500 / C,.2,.4,.5,1400", [0.4, 0.6, 0.2]),
        (",A,B,C / A,,.7,.8 / B,,,.6 / C,,,", [0.4, 0.6, 0.2]),
        (",name,A,B,C / 0,A,.5,.7,.8 / 1,B,.3,.5,.6 / 2,C,.2,.4,.5", [0.4, 0.6, 0.2]),
        (",A,B,C / A,-,60%,70% / B,25%,-,50% / C,20%,30%,-", [0.35, 0.5, 0.2]),
        ("No.,Name,1,2,3,Total / 1,A,*,1,½,1½ / 2,B,0,*,1,1 / 3,C,½,0,*,½", [1, 0, 1]),
        ("home,away,home_wins,away_wins / A,B,7,3 / A,C,8,2 / B,C,6,4", [0.4, 0.6, 0.2]),
        ("white,black,result / A,B,1-0 / B,C,1/2-1/2 / C,A,0-1", [1, 1, 0]),
        ("A,B,1-0 / B,C,½-½ / C,A,0-1", [1, 1, 0]),
        ("result,black,white / 1-0,B,A / 1/2-1/2,C,B / 0-1,A,C", [1, 1, 0]),
        ("A,B,A / B,C,draw / C,A,A", [1, 1, 0]),
        ("A,B,win / B,C,draw / C,A,loss", [1, 1, 0]),
        ("loser,winner / B,A / C,B / A,C / C,A", [1, 0, 1]),
    ],
)
def test_tables_as_people_type_them(text, payoffs, name):
    loaded = load(text, name)
    assert (loaded.rows, loaded.symmetric) == (("A", "B", "C"), True)
    np.testing.assert_allclose(loaded.payoff[np.triu_indices(3, 1)], payoffs, atol=1e-12)


def test_wins_out_of_ten_have_one_equilibrium():
    loaded = load(",A,B,C / A,5,7,4 / B,3,5,6 / C,6,4,5")
    np.testing.assert_allclose(league.nash(loaded.payoff)[0], [0.25, 0.25, 0.5])


def test_what_is_left_out_or_filled_in_is_noted():
    assert "'Overall'" in load(",A,B,Overall / A,.5,.7,.7 / B,.3,.5,.3").notes[0]
    spelt = load("home,away,winner / Zoë,Ann,Ann / Zoe\u0308,ANN,ANN")
    assert spelt.rows == ("Zoë", "Ann", "ANN")
    assert "'ANN'" in spelt.notes[1]
    unplayed = load("white,black,result / A,B,1-0 / B,C,1-0")
    assert "never met" in unplayed.notes[-1]
    assert unplayed.games.tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    ("text", "flag", "readings"),  # each reading gives the first cell off the diagonal
    [
        (",A,B,C / A,-,60,70 / B,20,-,50 / C,20,30,-", "scale", {"wins": 0.5, "percent": 0.4}),
        ("0,30,8 / 10,0,27 / 2,3,0", "scale", {"wins": 0.5, "payoff": 30}),
        (",A,B,C / A,,70,80 / B,,,60 / C,,,", "scale", {"percent": 0.4, "payoff": 70}),
        (",A,B,C / A,0,.7,.8 / B,,0,.6 / C,,,0", "scale", {"win_rate": 0.4, "payoff": 0.7}),
        ("A,B,3,1 / B,C,2,2 / A,C,0,1", "scale", {"wins": 0.5, "score": 1}),
        ("home,away,result / A,B,3-1 / B,C,2-2", "scale", {"wins": 0.5, "score": 1}),
        (",A,B,C / A,.5,.6,.7 / B,.2,.5,.5 / C,.2,.3,.5", "populations", {1: 0.4, 2: 0.2}),
        (",A,B,C / A,0,.7,.8 / B,.5,0,.6 / C,.2,.4,0", "populations", {1: 0.2, 2: 0.4}),
        (",A,B,Stärke / A,0,-2,9 / B,4,0,7", "populations", {1: -3, 2: -2}),
        ("1,2,.7 / 1,3,.8 / 2,3,.6 / 2,1,.3", "columns", {("1", "2"): 0.4}),
        ("p1,p2,x,y,z / A,B,5,.7,9 / B,C,5,.6,9", "columns", {("p1", "p2", "y"): 0.4}),
    ],
)
def test_two_readings_are_refused_and_a_flag_decides(text, flag, readings):
    with pytest.raises(UserError, match=f"--{flag}"):
        load(text)
    for value, payoff in readings.items():
        assert load(text, **{flag: value}).payoff[0, 1] == pytest.approx(payoff)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("white,black,result / A,B,1-0 / B,C,* / C,A,0-1", "line 3 "),
        ("white,black,result / A,B,1-0 / ,C,1-0 / C,A,0-1", "line 3 "),
        ("home,away,winner / A,B,A / B,C,Q", "line 3 "),
        ("home,away,winner / A,B,1 / B,C,0", "line 2 "),
        ("home,away,home_wins,away_wins / A,B,7,3 / A,C,-8,2", "line 3 "),
        ("home,away,home_wins,away_wins / A,B,1.700,300 / A,C,8,2", "line 2 "),
        ("home,away,away_win / A,B,1 / B,C,0", "--columns"),
        ("home,away / A,B / B,C", "--columns"),
        (",A,B,C / A,0,.7,.8 / B,0,0,.6 / C,0,0,0", "other half must be blank"),
        (",A,B,C / A,.5,.7,.8 / B,.3,.5,.6", "only a column"),
    ],
)
def test_a_bad_result_is_explained(text, message):
    with pytest.raises(UserError, match=message):
        load(text)


def test_tuples_of_mean_returns_in_both_seats():
    means = np.random.default_rng(0).normal(size=(4, 4)).round(3) * 100
    lines = [
        repr((f"bot'{i}" if i else "a", f"bot'{j}" if j else "a", x.item()))
        for (i, j), x in np.ndenumerate(means)
    ]
    loaded = load("\n".join(lines).encode())
    assert loaded.rows == ("a", "bot'1", "bot'2", "bot'3")
    np.testing.assert_allclose(loaded.payoff, (means - means.T) / 2)


def test_the_published_results(published):
    bots = game.load(published.parent / "results" / "bot_table_file.txt")
    means = bots.payoff.mean(axis=1)
    assert (len(means), bots.rows[means.argmax()]) == (43, "greenberg")
    assert means.max() == pytest.approx(288.2, abs=0.05)
    path = published.parent / "results" / "soccer.txt"
    np.testing.assert_allclose(game.load(path).payoff, 2 * np.loadtxt(path) - 1, atol=1e-7)


def test_a_workbook_with_two_sheets_needs_a_key():
    book, file = openpyxl.load_workbook(io.BytesIO(tournaments.workbook([[1, -2]]))), io.BytesIO()
    book["Unused"].append([3, -4])
    book.save(file)
    with pytest.raises(UserError, match="Set --key"):
        load(file.getvalue())
    assert load(file.getvalue(), key="Unused").payoff.tolist() == [[3, -4]]


def test_lists_over_the_limits_are_refused(monkeypatch):
    with pytest.raises(UserError, match="5,000"):
        load("".join(f"p{i},p{i + 1},1-0\n" for i in range(5000)).encode())
    with pytest.raises(UserError, match="1,000,000 lines"):
        load(b"A,B,1\n" * 1_001_000)
    monkeypatch.setattr(sheets, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="unpacks to over"):
        load("1,2 / 3,4", "book.xlsx")
