"""An outside engine plays the game that we score, at the strength that was asked for."""

import contextlib
import functools
import shutil
import sys
from pathlib import Path

import jax
import numpy as np
import pgx.go
import pgx.hex
import pyspiel
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import agents
import games
from experiments import evaluation, export, runs
from experiments.errors import UserError
from experiments.evaluation import matches, outside_bots, programs
from games.adapters import pgx_games, pgx_notation, pgx_twins
from games.situation import Situation
from tests.recordings import random_othello

pytestmark = pytest.mark.long

GO, CHESS = "open_spiel/go(board_size=5,komi=0.5)", "open_spiel/chess"
REPETITION = "e2e4 g8f6 g1f3 f6g8 f3g1 g8f6 g1f3 f6g8 f3g1"
make = functools.cache(games.make)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


@pytest.fixture
def fake(log):
    return f"{sys.executable} -S {Path(__file__).with_name('fake_engine.py')} {log}"


def installed(program):
    return shutil.which(program) or shutil.which(program, path="/usr/games") or pytest.skip(program)


def ask(name, game, *states, allowed=None):
    """The program's action in each state, each of another episode."""
    states = states or [game.twin.spiel.new_initial_state()]
    with programs.player(name, game).opened() as bot:
        return [bot().choose(x, allowed or x.legal_actions(), i) for i, x in enumerate(states)]


def after(game, *moves):
    state = game.twin.spiel.new_initial_state()
    for move in moves:
        state.apply_action(state.string_to_action(move))
    return state


def test_a_twin_has_the_komi_and_the_size_of_the_game(fake, log):
    ask(f"gtp:{fake} a1;komi 3", pgx_games.adapt(pgx.go.Go(size=7, komi=0.5)))
    assert "komi 3\nboardsize 7\nkomi 0.5\n" in log.read_text()
    assert pgx_twins.twin_of(pgx.hex.Hex(size=5)).spiel.num_distinct_actions() == 26
    for name in ("go_9x9", "hex"):
        spiels = pgx_twins.twin_of(pgx.make(name)).spiel, pgx_twins.TWINS[name].spiel
        assert spiels[0].get_parameters() == spiels[1].get_parameters()


def test_a_program_for_othello_is_neither_told_nor_asked_for_a_pass(fake, log):
    moves = next(m for m, _ in map(random_othello, range(99)) if 64 in m[:-2])
    states = [(game := make("pgx_othello")).twin.spiel.new_initial_state()]
    for move in moves[: moves.index(64) + 1]:
        states.append(states[-1].child(move))
    answer = states[-1].legal_actions()[0]
    name = f"gtp:{fake} {states[-1].action_to_string(answer).upper()}"
    assert ask(name, game, *states[-2:]) == [64, answer]
    told = log.read_text()
    assert (told.count("genmove"), told.count("play "), "pass" in told) == (1, len(states) - 2, 0)


@pytest.mark.parametrize("library", ["open_spiel", "pgx"])
def test_an_engine_that_resigns_loses_that_game_alone(library, fake):
    """White would win the empty board by its komi."""
    game = make(GO) if library == "open_spiel" else pgx_games.adapt(pgx.go.Go(size=5, komi=0.5))
    with matches.Engine(game, 3, at_once=1, seats=[1], opening_moves=0) as engine:
        totals, steps = engine.play(f"gtp:{fake} pass resign pass", f"gtp:{fake} pass", 0)
    assert (totals[:, 0].tolist(), steps) == ([1, -1, 1], 6)
    found = evaluation.play(game, None, f"gtp:{fake} resign", episodes=4, opening_moves=0)
    assert (found["win_rate"], found["steps"] <= 12) == (1, True)


def test_plain_gnu_go_captures_dead_stones_before_it_passes():
    game = make("open_spiel/go(board_size=7)")
    walls = [f"B {column}{row}" for column in "ce" for row in range(1, 8)] + ["B d4"]
    replies = ["W PASS"] * (len(walls) - 1) + ["W a1"]
    state = after(game, *(move for pair in zip(walls, replies, strict=True) for move in pair))
    (action,) = ask(f"gtp:{installed('gnugo')} --mode gtp --level 1", game, state)
    assert state.action_to_string(action) != "B PASS"


def test_gnu_go_chooses_again_if_we_forbid_its_move():
    name, game = (
        f"gtp:{installed('gnugo')} --mode gtp --level 1 --seed 1",
        make(GO.replace("5,", "9,")),
    )
    (favourite,) = ask(name, game)
    allowed = [action for action in range(82) if action != favourite]
    assert ask(name, game, allowed=allowed)[0] in allowed[:-1]


def test_a_program_that_would_leave_dead_stones_is_refused(fake):
    game = make(GO)
    assert ask(f"gtp:{fake} pass", game, after(game, "B a1", "W c3")) == [25]  # its own is dead
    with pytest.raises(UserError, match="takes for dead"):
        ask(f"gtp:{fake} pass", game, after(game, "B c3", "W a1"))


@pytest.mark.parametrize("bot", ["uci", "mcts"])
def test_an_engine_chooses_its_moves_after_a_repetition_that_only_the_twin_sees(bot, fake, log):
    game, (black, white) = make("chess"), (pgx_notation.chess_moves("chess", i) for i in (1, 0))
    moves = [(white, black)[i % 2].index(move) for i, move in enumerate(REPETITION.split())]
    assert game.twin.spiel_state(None, moves).is_terminal()
    legal = np.ones((1, 2, len(black)), bool)
    step = games.TimeStep(None, *[np.zeros(1, bool)] * 3, {"action": legal}, np.ones(1, bool), None)
    player = programs.player(f"uci:{fake} d7d5", game)
    player = player if bot == "uci" else outside_bots.mcts("open_spiel/mcts:4", game)
    with contextlib.ExitStack() as cleanup:
        situation = Situation(game, None, [moves], step.valid, cleanup, step.valid, np.arange(1))
        situation.asked = lambda *_: np.array([0])
        chosen = black[player.sit(situation, np.array([1]), 0)(step)["action"][0, 1]]
    assert chosen[1] in "78"
    assert bot == "mcts" or (chosen, REPETITION in log.read_text()) == ("d7d5", True)


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("UCI_Elo=1350", "UCI_LimitStrength value true\nsetoption name UCI_Elo value 1350\n"),
        ("uci_limitstrength = True", "UCI_LimitStrength value true\n"),
        ("style=very risky;Clear Hash;", "Style value Very Risky\nsetoption name Clear Hash\n"),
        ("Depth=3", "go depth 3\n"),
    ],
)
def test_options_are_sent_as_the_engine_spells_them(given, sent, fake, log):
    ask(f"uci:{fake} e2e4;{given}", make(CHESS))
    assert sent in log.read_text()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("UCI_Elo=800", "min 1350"),
        ("Skill Level=-1", "min 0"),
        ("Skill Level=1.5", "spin"),
        ("UCI_Elo=1400;UCI_LimitStrength=false", "takes: true"),
        ("UCI_Elo=1400;Skill Level=3", "not both"),
        ("UCI_LimitStrength=1", "check"),
        ("Style=Wild", "var Solid"),
        ("Ponder=true", "no option"),
        ("depth=0", "from 1"),
        ("nodes=1e3", "from 1"),
    ],
)
def test_options_that_the_engine_would_ignore_are_refused(given, cause, fake):
    with pytest.raises(UserError, match=cause):
        ask(f"uci:{fake} e2e4;{given}", make(CHESS))


def test_each_game_is_announced(fake, log):
    ask(f"uci:{fake} e2e4", make(CHESS), after(make(CHESS)), after(make(CHESS)))
    assert log.read_text().count("ucinewgame\nisready\nposition startpos\n") == 2


def test_chess960_is_told_or_refused(fake):
    game = make("open_spiel/chess(chess960=true)")
    with pytest.raises(UserError, match="uci_chess960"):
        ask(f"uci:{fake} e2e4", game)
    engine = f"uci:{installed('stockfish')};depth=3;Hash=1"
    assert evaluation.play(game, engine, engine, episodes=2)["steps"] > 40


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 959))
def test_castling_in_chess960_is_written_as_taking_the_rook(start):
    state = pyspiel.load_game("chess(chess960=true)").new_initial_state().child(start)
    rank = "".join(x if x in "rk" else "1" for x in str(state)[:8])
    fen = f"7k/pppppppp/8/8/8/8/8/{rank.upper()} w {str(state).split()[2][:2]} - 0 1"
    state = state.get_game().new_initial_state(fen)
    castles = [a for a in state.legal_actions() if state.action_to_string(a).startswith("O-O")]
    targets = [rank[ord(pgx_twins.lan(state, a, True)[2]) - ord("a")] for a in castles]
    assert {*targets} == {"r"}


@pytest.mark.parametrize(("protocol", "game"), [("uci", CHESS), ("gtp", GO)])
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("babble", "no answer in"),
        ("hush", "closed its output"),
        ("die", "exit code 1. Its last words were: out of memory"),
        ("z9z9", "no legal move"),
    ],
)
def test_an_engine_that_fails_is_named_in_time(protocol, game, answer, cause, fake, monkeypatch):
    monkeypatch.setattr(programs, "MOVE_SECONDS", 0.2 if answer == "babble" else 20)
    with pytest.raises(UserError, match=f"{protocol}:.*{cause}"):
        ask(f"{protocol}:{fake} {answer}", make(game))


def test_an_exported_policy_says_when_its_own_game_has_ended(monkeypatch):
    game, state = make("tic_tac_toe"), pyspiel.load_game("tic_tac_toe").new_initial_state()
    network = agents.make_network(game.spec, agents.Architecture(width=4))
    agent = agents.Agent.of(game.spec, network, network.init(jax.random.key(0)))
    policy = export.open_spiel_policy(agent, state.get_game())

    class Short(pgx_games.PgxGame):  # as pgx's chess ends after 512 moves
        def step(self, *arguments):
            state, step = super().step(*arguments)
            return state, step._replace(truncated=True)

    policy._translator._ours = Short(game._env)
    assert sum(policy.action_probabilities(state).values()) == pytest.approx(1)
    with pytest.raises(games.GameError, match="ends after these 1 moves"):
        policy.action_probabilities(state.child(0))


def test_the_shipped_roshambo_plays_open_spiels_repeated_game():
    spiel = pyspiel.load_game("repeated_game(stage_game=matrix_rps(),num_repetitions=200,recall=2)")
    ours = export.open_spiel_bot(runs.load_agent("roshambo"), spiel, player=1)
    for name in ("rockbot", "rotatebot"):
        bots = [pyspiel.make_roshambo_bot(0, name, 200), ours]
        assert pyspiel.evaluate_bots(spiel.new_initial_state(), bots, 0)[1] > 150
