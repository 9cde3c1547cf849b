import csv
import gzip
import io
import shlex
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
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
    scale = "win_rate" if layout.startswith("rates") and "triangle" in layout else "auto"
    loaded = load(FORMATS[name](tournaments.layouts(names, wins, draws)[layout]), name, scale=scale)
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
        (",A,B,C / A,.5,.7,.8 / B,,.5,.6 / C,,,.5", [0.4, 0.6, 0.2]),
        (",b,a,c / A,.7,.5,.8 / B,.5,.3,.6 / C,.4,.2,.5", [0.4, 0.6, 0.2]),
        (",A,B,C / A,.5,.7,.6 / B,.3,.5,.4 / C,.4,.6,.5", [0.4, 0.2, -0.2]),
        (",name,A,B,C / 0,A,.5,.7,.8 / 1,B,.3,.5,.6 / 2,C,.2,.4,.5", [0.4, 0.6, 0.2]),
        (",A,B,C / A,-,60%,70% / B,25%,-,50% / C,20%,30%,-", [0.35, 0.5, 0.2]),
        ("No.,Name,1,2,3,Total / 1,A,*,1,½,1½ / 2,B,0,*,1,1 / 3,C,½,0,*,½", [1, 0, 1]),
        ("home,away,home_wins,away_wins / A,B,7,3 / A,C,8,2 / B,C,6,4", [0.4, 0.6, 0.2]),
        ("white,black,result / A,B,1-0 / B,C,1/2-1/2 / C,A,0-1", [1, 1, 0]),
        ("A,B,1-0 / B,C,½-½ / C,A,0-1", [1, 1, 0]),
        ("result,black,white / 1-0,B,A / 1/2-1/2,C,B / 0-1,A,C", [1, 1, 0]),
        ("A,B,A / B,C,draw / C,A,A", [1, 1, 0]),
        ("A,B,win / B,C,draw / C,A,loss", [1, 1, 0]),
        ("white_id,black_id,winner / A,B,white / B,C,draw / C,A,black", [1, 1, 0]),
        ("HomeTeam,AwayTeam,FTHG,FTR,HTR / A,B,2,H,A / B,C,1,D,H / C,A,0,A,D", [1, 1, 0]),
        ("Div,HomeTeam,AwayTeam,End,Referee / E0,A,B,H,Al / E0,B,C,D,Bo / E0,C,A,A,Al", [1, 1, 0]),
        ("model_a,model_b,winner / A,B,model_a / B,C,tie (bothbad) / C,A,model_b", [1, 1, 0]),
        ("player1,player2,winner / A,B,1 / B,C,tie / C,A,2", [1, 1, 0]),
        ("black,white,result / B,A,W+R / C,B,Draw / A,C,B+3.5", [1, 1, 0]),
        ("white,black,result / A,B,* / A,B,1-0 / B,C,draw / C,A,0-1 / C,B,", [1, 1, 0]),
        ("white,black,result / A,B,1-0 / white,black,result / b,C,½-½ / c,a,0-1", [1, 1, 0]),
        (
            "player,opponent,W,D,L / A,B,6,2,2 / A,C,8,0,2 / B,C,2,8,0 / Total,,16,10,4",
            [0.4, 0.6, 0.2],
        ),
        ("team1,team2,toss_winner,winner / A,B,B,A / B,C,B,tie / C,A,C,A", [1, 1, 0]),
        ("p1,p2,winner_p1,winner_p2,winner_tie / A,B,1,0,0 / B,C,0,0,1 / C,A,0,1,0", [1, 1, 0]),
        ("white,black,result / A,B,1:0 / B,C,1/2 / C,A,0:1 / C,B,0.5:0.5", [1, 1, 0]),
        ("winner,loser,draw / A,B,0 / B,C,1 / A,C,0", [1, 1, 0]),
        ("winner,loser,count / A,B,7 / B,A,3 / A,C,1 / B,C,1", [0.4, 1, 1]),
        (
            "draw_size,winner_id,winner_name,loser_id,loser_name,score,w_1stWon / "
            "32,1,A,2,B,6-4 6-3,30 / 32,2,B,3,C,W/O, / 32,3,C,1,A,7-6(5) 6-0,41",
            [1, -1, 1],
        ),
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
    assert (spelt.rows, spelt.games[0, 1]) == (("Zoë", "Ann"), 2)
    assert "Took 'ANN' for 'Ann'." in spelt.notes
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
        (",A,B,C / A,,.2,.4 / B,,,.1 / C,,,", "scale", {"win_rate": -0.6, "payoff": 0.2}),
        ("Tag,Heim,Gast,Tore / Mo,A,B,3:1 / Di,B,C,2:2", "scale", {"wins": 0.5, "score": 1}),
        ("A,B,3,1 / B,C,2,2 / A,C,0,1", "scale", {"wins": 0.5, "score": 1}),
        ("home,away,result / A,B,3-1 / B,C,2-2", "scale", {"wins": 0.5, "score": 1}),
        (",A,B,C / A,.5,.6,.7 / B,.2,.5,.5 / C,.2,.3,.5", "populations", {1: 0.4, 2: 0.2}),
        (",A,B,C / A,0,.7,.8 / B,.5,0,.6 / C,.2,.4,0", "populations", {1: 0.2, 2: 0.4}),
        (",A,B,Stärke / A,0,-2,9 / B,4,0,7", "populations", {1: -3, 2: -2}),
        ("1,2,.7 / 1,3,.8 / 2,3,.6 / 2,1,.3", "columns", {("1", "2"): 0.4}),
        ("p1,p2,x,y,z / A,B,5,.7,9 / B,C,5,-1,9", "columns", {("p1", "p2", "y"): 0.7}),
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
        ("white,black,result / A,B,1-0 / B,C,void / C,A,0-1", "line 3 "),
        ("white,black,result / A,B,*", "no game"),
        ("white,black,result / Boris,BORIS,1-0", "'Boris' meets 'BORIS'"),
        ("home,away,winner / A,B,A / B,C,", "line 3 "),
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


@pytest.mark.parametrize(
    "text",
    [
        "Heim,Gast,Ende / A,B,Gewonnen / B,C,Unentschieden / C,A,Niederlage",
        "home,away,winner / A,B,0 / B,C,-1 / C,A,1",
        "home,away,result / A,B,1 / B,C,X / C,A,2",
        "home,away,winner / A,B,A / B,C, / C,A,A",
        "white,black,result / A,B,1-0 / B,C,½-½ / C,A,0-1 / C,B,it's off",
        'white,black,result / A,B,1-0 / B,C,"even, agreed" / C,A,0-1',
        "home,away,away_win / A,B,0 / B,C,1 / C,A,1 / B,C,0",
        "Sieger,Zweiter / A,B / B,C / C,B / A,C",
        "Tag,Heim,Gast,Tipp / Mo,A,B,1 / Di,B,C,X / Mi,C,A,2 / Do,A,C,1 / Fr,A,B,1",
        "home,away,away_won / A,B,False / B,C,True / C,A,True / B,C,False",
        "home,away,end,half / A,B,H,D / B,C,D,A / C,A,A,H",
    ],
)
def test_a_refusal_prints_the_flag_that_reads_the_file(text):
    with pytest.raises(UserError) as refusal:
        load(text)
    (flag,) = shlex.split(str(refusal.value).partition("command: ")[2])
    loaded = load(text, columns=next(csv.reader([flag.removeprefix("--columns=")])))
    assert loaded.payoff[np.triu_indices(3, 1)].tolist() == [1, 1, 0]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.text("abWLH012=+-", min_size=1, max_size=3), min_size=4, max_size=4, unique=True)
)
def test_any_spellings_can_be_named(spellings):
    win, draw, loss, skip = spellings
    named = ["1", "2", "3", f"win={win}", f"draw={draw}", f"loss={loss}", f"skip={skip}"]
    text = f"home,away,result / P,Q,{win} / Q,R,{draw} / R,P,{loss} / R,Q,{skip}"
    assert load(text, columns=named).payoff[np.triu_indices(3, 1)].tolist() == [1, 1, 0]


@pytest.mark.parametrize("name", ["All", "Mean", "Total", "Gesamt", "合計"])
@pytest.mark.parametrize("counted", [True, False])
def test_margins_are_left_out_whatever_they_are_called(name, counted):
    rng = np.random.default_rng(0)
    one, two = rng.permuted(np.tile([*"ABCD"], (200, 1)), axis=1).T[:2]
    won = rng.random(200).round()
    means = {"values": np.r_[won, 1 - won], "aggfunc": "mean"}
    sides, options = ((one, two), {}) if counted else ((np.r_[one, two], np.r_[two, one]), means)
    plain, whole = (
        load(pd.crosstab(*sides, **options, **margins).round(3).to_csv().encode())
        for margins in ({}, {"margins": True, "margins_name": name})
    )
    assert whole.rows == (*"ABCD",)
    np.testing.assert_array_equal(whole.payoff, plain.payoff)


def test_a_cross_table_with_an_unbeaten_player_is_matched_by_name():
    loaded = load("winner,B,C,D / A,2,1,1 / B,0,3,1 / C,1,0,2", populations=1)
    assert (loaded.rows, loaded.payoff[1].tolist()) == ((*"ABCD",), [-1, 0, 0.5, 1])


def test_a_rounded_mean_with_an_even_corner_is_left_out():
    text = ",A,B,C,Ø / A,.5,.71,.8,.67 / B,.29,.5,.6,.46 / C,.2,.4,.5,.37 / Ø,.33,.54,.63,.5"
    assert load(text).rows == (*"ABC",)


@pytest.mark.parametrize(("name", "pack"), [("a.pgn", bytes), ("a.pgn.gz", gzip.compress)])
def test_pgn_of_chess_and_of_othello(name, pack):
    def pgn(tags, *games):
        lines = (
            '[Event "?"]\r\n[{} "{}"]\r\n[{} "{}"]\r\n[Result "{}"]\r\n\r\n1. e4 {{[%clk 0]}}\r\n'
        )
        return pack("".join(lines.format(tags[0], a, tags[1], b, r) for a, b, r in games).encode())

    games = [("A", 'B \\"x\\"', "1-0"), ("A", "C", "1/2-1/2"), ("C", "A", "*"), ("?", "A", "0-1")]
    chess = load(pgn(("White", "Black"), *games), name)
    assert (chess.rows, chess.payoff[0].tolist()) == (("A", 'B "x"', "C"), [0, 1, 0])
    othello = load(pgn(("Black", "White"), ("A", "B", "35-29"), ("A", "C", "32-32")), name)
    assert othello.payoff[0].tolist() == [0, 1, 0]
    assert othello.games.sum() == 4


@pytest.mark.parametrize(("opponents", "names"), [("", "AB"), ("opponent AIs\n\tC\n\tD\n", "ADBC")])
def test_a_tournament_of_microrts(opponents, names):
    text = f"RoundRobinTournament\nAIs\n\tA\n\tB\n{opponents}maps\n\tm.xml\niterations\t2\n"
    text += "iteration\tmap\tai1\tai2\ttime\twinner\tcrashed\ttimedout\n"
    text += "0\t0\t0\t1\t90\t0\t-1\t-1\n0\t0\t1\t0\t90\t1\t0\t-1\n1\t0\t0\t1\t3000\t-1\t-1\t-1\n"
    loaded = load(f"{text}Wins:\n0\t0\t0\t0\t0\t0\t0\t0\t\n".encode())
    assert loaded.rows == (*names,)
    assert loaded.payoff[0, 1] == pytest.approx(1 / 2 if opponents else 2 / 3)


@pytest.mark.parametrize("corner", ["", "name"])
def test_a_sheet_that_misstates_its_size(corner):
    book = zipfile.ZipFile(
        io.BytesIO(tournaments.workbook([[corner, *"AB"], ["A", 0, -1], ["B", 1, 0]]))
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for name in book.namelist():
            copy.writestr(name, book.read(name).replace(b'ref="A1:C3"', b'ref="A1"'))
    assert load(file.getvalue()).payoff.tolist() == [[0, -1], [1, 0]]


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
