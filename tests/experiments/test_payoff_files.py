import csv
import io
import pickle
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.data.tables import game, sheets
from experiments.errors import UserError

PAYOFF = np.array([[0, -0.5, 0.25], [0.5, 0, -1], [-0.25, 1, 0]])
NAMES = ("rock", "paper", "scissors")
BARE = "0,-0.5,0.25\n0.5,0,-1\n-0.25,1,0\n"
LABELLED = ",rock,paper,scissors\nrock,0,-0.5,0.25\npaper,0.5,0,-1\nscissors,-0.25,1,0\n"
RATES = ",rock,paper,scissors\nrock,0.5,0.25,0.625\npaper,0.75,0.5,0\nscissors,0.375,1,0.5\n"


def load(content, name="table.csv", **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return game.load(path, **options)


def saved(save, *arrays, **named):
    buffer = io.BytesIO()
    save(buffer, *arrays, **named)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        BARE,
        BARE.replace(",", "   "),
        BARE.replace(",", ", ").replace("-", "−"),
        BARE.replace("-0.25", "(0.25)").replace("-1", "-1.0E+00"),
        "# from savetxt\n" + BARE,
        "Payoffs\n\n" + BARE,
        "0,1,2\n" + BARE,
        "Payoffs, season two\n" + BARE,
        '"V1","V2","V3"\n' + "".join(f'"{i}",{line}\n' for i, line in enumerate(BARE.split(), 1)),
        ",0,1,2\n" + "".join(f"{i},{line}\n" for i, line in enumerate(BARE.split())),
        "agent,1,2,3\n" + "".join(f"{i},{line}\n" for i, line in enumerate(BARE.split(), 1)),
        ",10,20,50\n10,0,-0.5,0.25\n20,0.5,0,-1\n50,-0.25,1,0",
        "50,25,62.5\n75,50,0\n37.5,100,50",
        "50 %;25 %;62,5 %\n75 %;50 %;0 %\n37,5 %;100 %;50 %",
        '0,"-0,5","0,25"\n"0,5",0,-1\n"-0,25",1,0',
        ",-0.5,0.25\n0.5,,-1\n-0.25,1,\n",
    ],
)
def test_ways_to_save_a_table_without_names(text):
    loaded = load(text)
    np.testing.assert_array_equal(loaded.payoff, PAYOFF)
    assert loaded.symmetric


@pytest.mark.parametrize(
    "content",
    [
        LABELLED,
        RATES,
        RATES.replace(",0.5,", ",-,").replace(",0.5\n", ",-\n"),
        LABELLED.replace("\n", "\r\n").encode("utf-8-sig"),
        LABELLED.replace(",", "\t").encode("utf-16"),
        LABELLED.replace("\n", "\r"),
        "sep=;\n" + LABELLED.replace(",", ";").replace(".", ","),
        "Win rates, season two,,\nExported,2026\n,,,\n" + LABELLED + "\n,,,\nSource: the ladder\n",
        "Results\n" + "".join(f",{line},,\n\n" for line in LABELLED.split()),
        "row \\ column" + LABELLED,
        LABELLED[1:],
        "rock,paper,scissors\n" + BARE,
        LABELLED.split("\n", 1)[1],
        ",paper,rock,scissors\nrock,-0.5,0,0.25\npaper,0,0.5,-1\nscissors,1,-0.25,0\n",
        ",rock,paper,scissors,Total\nrock,0,-0.5,0.25,-0.25\npaper,0.5,0,-1,-0.5\n"
        "scissors,-0.25,1,0,0.75\nMean,0.08,0.17,-0.25,\n",
    ],
)
def test_ways_to_save_a_table_with_names(content):
    loaded = load(content)
    np.testing.assert_array_equal(loaded.payoff, PAYOFF)
    assert (loaded.rows, loaded.columns, loaded.symmetric) == (NAMES, NAMES, True)


@settings(max_examples=300)
@given(
    seed=st.integers(0, 999),
    shape=st.tuples(st.integers(2, 6), st.integers(2, 6)),
    separator=st.sampled_from(",;\t"),
    comma=st.booleans(),
    labels=st.sampled_from(["", "rows", "columns", "rows and columns"]),
    title=st.booleans(),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_spreadsheet_reads_back(seed, shape, separator, comma, labels, title, quoting):
    values = np.random.default_rng(seed).normal(-5, size=shape).round(2)
    rows = [[f"{x:g}".replace(".", "," if comma else ".") for x in row] for row in values]
    if "columns" in labels:
        rows.insert(0, [f"Zoë; v{j}" for j in range(shape[1])])
    if "rows" in labels:
        rows = [[f'"bot", no. {i}', *row] for i, row in enumerate(rows)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([["Cup 2"], []] * title + rows)
    np.testing.assert_array_equal(load(text.getvalue()).payoff, values)


@given(st.integers(0, 2), st.integers(0, 2), st.sampled_from(["", "NaN", "#DIV/0!", "inf", "o.5"]))
def test_a_hole_is_named_by_row_and_column(row, column, hole):
    for text, margin in ((BARE, 0), (LABELLED, 1)):
        grid = [line.split(",") for line in text.split()]
        grid[row + margin][column + margin] = hole
        with pytest.raises(UserError, match=rf"row {row + 1}\b.*column {column + 1}\b"):
            load("\n".join(map(",".join, grid)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no matrix"),
        ("a,b\nc,d\n", "no table of numbers"),
        (LABELLED.replace(",0,-1", ",0"), r"row 2 \('paper'\), column 3 .* missing"),
        (LABELLED.replace(",0,-1", ",0,-1,7"), "row 2, column 4 is one too many"),
        (LABELLED.replace(",-0.25,1,0", ""), r"row 3 \('scissors'\), column 1 .* missing"),
        (BARE.replace("0,-0.5,0.25", "0,-0.5"), "row 1, column 3 is missing"),
        (BARE.replace("0,-0.5,0.25", "nan,nan,nan"), "row 1, column 1 is missing, NaN"),
        ("0;0,5\n-0.5;0", "use decimal points alone"),
        ('0,"1,500"\n"-1,500",0', "decimals or thousands"),
        ("50%,0.4\n60%,50%", "percent sign"),
        ("50%,140%\n60%,50%", "row 1, column 2 is 140"),
        ("1,2\n" * 5100, "1 to 5,000"),
        ("1," * 5001, "1 to 5,000"),
        (b"\x01\x02\0\0\xff" * 9, "not a text file"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_table_is_explained(content, message):
    with pytest.raises(UserError, match=message):
        load(content)


def test_a_file_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(sheets, "MAX_BYTES", 10)
    with pytest.raises(UserError, match="over 10 bytes"):
        load(BARE)


def test_conversions_are_stated_and_can_be_turned_off():
    assert "2 w − 1" in load(RATES).notes[0]
    assert "percent" in load("50,30\n70,50").notes[0]
    assert load(LABELLED).notes == ()
    assert load(RATES, scale="payoff").payoff[0, 1] == 0.25
    assert load("3,1\n0,2").payoff.tolist() == [[3, 1], [0, 2]]


def test_one_population_needs_an_antisymmetric_table_give_or_take_rounding():
    rounded = load("0.5,0.34\n0.67,0.5")
    assert rounded.symmetric
    assert rounded.payoff[1, 0] == -rounded.payoff[0, 1] == pytest.approx(0.33)
    assert "Averaged" in rounded.notes[-1]
    assert not load("0.5,0.4\n0.7,0.5").symmetric
    assert not load("1,-1\n-1,1").symmetric
    assert not load(BARE, populations=2).symmetric
    with pytest.raises(UserError, match="square"):
        load("1,-1,0\n-1,1,0", populations=1)


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("dtype", ["<f8", ">f4", "i1"])
@pytest.mark.parametrize("order", "CF")
def test_pickles_of_every_protocol(protocol, dtype, order):
    array = np.array([[1, -2, 3], [-4, 5, 6]], dtype, order=order)
    for content in (array, {"other": np.eye(2), "AlphaStar": array}):
        loaded = load(pickle.dumps(content, protocol), "a.pkl", key="AlphaStar")
        np.testing.assert_array_equal(loaded.payoff, array)


def test_numpy_files():
    np.testing.assert_array_equal(load(saved(np.save, PAYOFF), "a.npy").payoff, PAYOFF)
    np.testing.assert_array_equal(load(saved(np.savez, PAYOFF), "a.npz").payoff, PAYOFF)
    several = saved(np.savez_compressed, other=np.eye(2), ladder=PAYOFF)
    np.testing.assert_array_equal(load(several, "a.npz", key="ladder").payoff, PAYOFF)
    with pytest.raises(UserError, match="Set --key to one of"):
        load(several, "a.npz")
    with pytest.raises(UserError, match="Did you mean ladder"):
        load(several, "a.npz", key="lader")


def test_the_published_pickle(published):
    loaded = game.load(published / "kuhn_poker.pkl")
    np.testing.assert_allclose(loaded.payoff, np.load(published / "kuhn_poker.npy"), atol=1e-6)


def test_no_file_runs_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    objects = np.array([[Trap()]])
    attempts = {
        "a.pkl": pickle.dumps({"AlphaStar": PAYOFF, "extra": Trap()}),
        "b.pkl": pickle.dumps(objects),
        "c.npy": saved(np.save, objects),
        "d.npz": saved(np.savez, AlphaStar=objects),
        "e.npy": pickle.dumps(Trap()),
    }
    for name, content in attempts.items():
        with pytest.raises(UserError):
            load(content, name, key="AlphaStar")
    assert not (tmp_path / "sprung").exists()


def oversized_header():
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    return saved(np.lib.format.write_array_header_1_0, header)


def workbook(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("xl/workbook.xml", "")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.npy", saved(np.save, np.where(PAYOFF == -1, np.nan, 0)), "row 2, column 3 .* NaN"),
        ("a.npy", saved(np.save, np.zeros(3)), r"shape \(3,\)"),
        ("a.npy", saved(np.save, PAYOFF * 1j), "real numbers"),
        ("a.npy", oversized_header(), "1 to 5,000"),
        ("a.xlsx", saved(workbook), "damaged"),
        ("a.pkl", pickle.dumps(np.array([[1, None]])), "array of numbers"),
        ("a.pkl", pickle.dumps([[0, 1], [-1, 0]]), "array of numbers"),
        ("a.pkl", b"\x80\x04Nr\xff\xff\xff\x7f.", "far more"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_array_is_explained(name, content, message):
    with pytest.raises(UserError, match=message):
        load(content, name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.npy", saved(np.save, PAYOFF)),
        ("a.npz", saved(np.savez_compressed, PAYOFF)),
        ("a.pkl", pickle.dumps({"a": PAYOFF})),
        ("a.csv", ("Title\n" + LABELLED).encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@settings(max_examples=200)
@given(place=st.integers(0, 999), junk=st.binary(max_size=2), cut=st.booleans())
def test_damage_gives_a_game_or_a_message(name, content, place, junk, cut):
    place %= len(content)
    try:
        loaded = load(content[:place] + junk + content[place + 1 :] * (not cut), name)
    except UserError as error:
        outcome = name in str(error)
    else:
        outcome = np.isfinite(loaded.payoff).all()
    assert outcome
