"""Reading and replaying PGN and SGF, with OpenSpiel and python-chess as the oracles."""

import io
import math

import chess
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import games
from games.adapters.pgx_notation import chess_moves
from games.othello import notation
from games.records import pgn, sgf
from games.records.record import Flaw
from games.records.replay import replay
from tests.recordings import othello_pgn, random_othello

PASS = 81


def read(reader, text, *more):
    return [*reader(io.StringIO(text), *more)]


def othello(*texts):
    return replay(games.make("pgx_othello"), read(notation.read, "".join(texts)), 4, 64)


def go(text):
    return replay(games.make("go_9x9"), read(sgf.go, text, 9), 2)[0]


def in_turns(seats, part="label"):
    first, second = (getattr(seat, part)["action"].tolist() for seat in seats)
    return [move for pair in zip(first, [*second, None], strict=False) for move in pair][
        : len(first) + len(second)
    ]


@given(st.integers(0, 10**6))
def test_a_whole_game_of_othello_gets_its_passes_and_its_result_back(seed):
    moves, result = random_othello(seed)
    (seats,) = othello(othello_pgn(moves))
    assert in_turns(seats, "action")[: len(moves)] == moves
    assert [move for move in in_turns(seats) if move >= 0] == [m for m in moves if m != 64]
    assert [(seat.outcome, seat.reward.sum()) for seat in seats] == [(result,) * 2, (-result,) * 2]
    for seat in seats:
        assert seat.observation["turn"][:-1, 2].all()
        assert seat.legal["action"][np.arange(len(seat.reward)), seat.action["action"]].all()


def test_a_game_that_stops_early_has_the_written_result_and_ratings():
    moves = random_othello(0)[0][:9]
    resigned, unfinished = othello(othello_pgn(moves, "20-44", WhiteElo="2100"), othello_pgn(moves))
    assert [(x.outcome, x.terminated, len(x.reward)) for x in resigned] == [(-1, 1, 5), (1, 1, 4)]
    np.testing.assert_equal([seat.rating for seat in resigned], [math.nan, 2100])
    assert [(math.isnan(x.outcome), x.terminated, x.score) for x in unfinished] == [(1, 0, 0)] * 2


@pytest.mark.parametrize(
    "text",
    [
        "1. F5 D6 2. C3 *",
        "f5d6c3",
        "1. f5 {a1 is\n\nlater} 1... d6! $2 (1... f6 (1... f4 2. e3) 2. e6)\n\n2. c3?! ; b2\n35-29",
        "1. F5 pass 2. D6 -- C3 PA",
    ],
)
def test_only_the_main_line_counts(text):
    first, second = read(notation.read, f'My games\n\n[Event "a"]\n\n{text}\n[Event "b"] {text}')
    assert first.moves == second.moves == [37, 43, 18]


def test_a_flawed_game_does_not_spoil_its_neighbours():
    whole = next(m for m, _ in map(random_othello, range(9)) if len(m) == 60 and 64 not in m)
    found = othello(*map(othello_pgn, ([37, 37], [37, 43], whole * 20, [37])))
    assert found[::2] + found[3:] == [Flaw.ILLEGAL, Flaw.PAST_THE_END, Flaw.EMPTY]
    assert [seat.label["action"].tolist() for seat in found[1]] == [[37], [43]]
    assert read(notation.read, '[A "b"] e4 Nf6\n[FEN "8/8"] f5') == [Flaw.UNREADABLE, Flaw.SET_UP]


def test_a_game_over_the_limit_is_left_out(monkeypatch):
    monkeypatch.setattr(pgn, "MAX_CHARACTERS", 50)
    large, small = read(notation.read, '[A "b"]\n{' + "x" * 500 + '} f5\n[A "b"]\nf5')
    assert (large, small.moves) == (Flaw.TOO_LARGE, [37])


@pytest.mark.long
def test_chess_is_replayed_as_python_chess_plays_it():
    fen = "r3k3/6P1/8/8/4p3/8/3P4/4K2R b Kq - 0 1"
    text = f"""[White "Ada Quill"] [Result "0-1"] [WhiteElo "1500"] [BlackElo "?"]

1. f3 {{weak}} e5 (1... Qh1 2. Ke9) 2. g4?? $4

Qh4# 0-1
[SetUp "1"] [FEN "{fen}"]
1... O-O-O 2. d4 exd3 3. g8=N d2+ 4. Ke2 d1=Q+ 1/2-1/2"""
    mate, set_up = replay(games.make("chess"), read(pgn.chess, text), 2)
    np.testing.assert_equal([(x.outcome, x.rating) for x in mate], [(-1, 1500), (1, math.nan)])
    assert [len(seat.reward) for seat in mate] == [2, 2]
    board = chess.Board(fen)
    for ply, uci in enumerate(["e8c8", "d2d4", "e4d3", "g7g8n", "d3d2", "e1e2", "d2d1q"]):
        episode, names = set_up[seat := 1 - ply % 2], chess_moves("chess", seat)
        offered = {names[move] for move in np.flatnonzero(episode.legal["action"][ply // 2])}
        assert offered == {move.uci().removesuffix("q") for move in board.legal_moves}
        assert names[episode.label["action"][ply // 2]] == uci.removesuffix("q")
        board.push_uci(uci)
    assert [seat.outcome for seat in set_up] == [0, 0]


@pytest.mark.parametrize(
    ("text", "flaw"),
    [
        ('[Variant "Atomic"] 1. e4', Flaw.OTHER_GAME),
        ('[Variant "Chess960"] 1. e4', Flaw.OTHER_GAME),
        ('[Variant "Sittuyin"] 1. e4', Flaw.OTHER_GAME),
        ('[FEN "8/8/8/8/8/8/4P3/8 w - - 0 1"] 1. e4', Flaw.SET_UP),
        ('[FEN "nonsense"] 1. e4', Flaw.SET_UP),
        ('[White "Ada Quill"] 1. e5', Flaw.ILLEGAL),
        ('[White "Ada Quill"] 1. e4 -- 2. d4', Flaw.ILLEGAL),
    ],
)
def test_chess_that_cannot_be_played_has_a_reason_and_logs_nothing(text, flaw, caplog):
    assert read(pgn.chess, text) == [flaw]
    assert not caplog.text


def test_a_game_that_python_chess_cannot_parse_does_not_cost_the_rest_of_the_file():
    text = f'[Round "1"] 1. e4 ${"9" * 5000} e5\n[Round "2"] 1. d4 d5'
    unreadable, following = read(pgn.chess, text)
    assert (unreadable, len(following.moves)) == (Flaw.UNREADABLE, 2)


@pytest.mark.long
def test_handicap_stones_are_on_the_board_and_are_not_imitated():
    black, white = go("(;SZ[9]HA[2]AB[gc][cg]RE[W+R]BR[3k]WR[2d];W[ba]C[hi](;B[ab])(;B[ee]))")
    assert in_turns([black, white]) == [-1, -1, -1, 1, 9]
    stones = white.observation["board"][1, ..., :2]
    assert np.argwhere(stones).tolist() == [[2, 6, 1], [6, 2, 1]]
    assert [(seat.outcome, seat.rating) for seat in (black, white)] == [(-1, 1800), (1, 2200)]


@pytest.mark.long
def test_passes_in_go():
    seats = go("(;SZ[9];B[aa];B[bb];W[cc];B[];W[tt];B[])")
    assert in_turns(seats) == [0, -1, 10, 20, PASS, PASS]
    assert math.isnan(seats[0].outcome)  # nobody has said which stones are dead
    assert go("(;SZ[9];B[];W[];B[aa])") == Flaw.PAST_THE_END
    assert go("(;SZ[9];B[aa];W[aa])") == Flaw.ILLEGAL


def test_a_collection_of_sgf():
    text = "(;SZ[9]RE[Draw]BR[9p]WR[1234]AB[aa:ba]AW[ii]PL[B];B[ee]) (;B[aa]) (;GM[2]SZ[9])"
    first, *rest = read(sgf.go, text + "(;SZ[9];B[aa];AE[aa]) (;SZ[9];B[zz])", 9)
    assert first == ([~0, ~80, ~1, ~PASS, 40], 0, (2940, 1234), "")
    assert rest == [Flaw.OTHER_GAME, Flaw.OTHER_GAME, Flaw.SET_UP, Flaw.UNREADABLE]
    assert read(sgf.go, "(;SZ[9];B[aa", 9) == [Flaw.DAMAGED_FILE]
