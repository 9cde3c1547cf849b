"""Outside opponents, strength, a person at the terminal, and leagues of turn-based games."""

import dataclasses
import io
import json
import shutil
import sys

import jax
import numpy as np
import pyspiel
import pytest

import agents
import games
from experiments import evaluate, evaluation, export, play, runs, self_play
from experiments.errors import UserError
from experiments.evaluation import matches, programs
from experiments.flags import parsing
from tests import turn_games

pytestmark = pytest.mark.long

TINY = ["--width=8", "--num_envs=24", "--pairings=1", "--unroll_length=6", "--minibatches=2"]
TINY += ["--method=self_play", "--bot_episodes=16", "--round_iterations=2"]


def train(workdir, *argv):
    return self_play.run(parsing.parse(self_play.Config, [*TINY, f"--workdir={workdir}", *argv]))


def match(game, agent, opponent, episodes=4, **options):
    config = evaluate.Config(
        game=game, agent=agent, opponent=opponent, episodes=episodes, **options
    )
    return evaluate.run(config)


def installed(program):
    return shutil.which(program) or shutil.which(program, path="/usr/games") or pytest.skip(program)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tic_tac_toe")
    flags = ["--game=tic_tac_toe", "--total_steps=60000", "--measurements=3", "--width=32"]
    # With small batches and a constant rate, the result would turn on a processor's rounding.
    flags += ["--num_envs=96", "--learning_rate=0.004", "--learning_rate_decay=1", "--muon"]
    return folder, train(folder, *flags, "--bot_episodes=256")


def test_a_run_shows_its_strength_with_intervals_and_a_game(trained):
    folder, summary = trained
    assert [*summary["strength"]] == ["random", "open_spiel/mcts:100"]
    curve = summary["strength"]["random"]
    assert len(curve["steps"]) == 3
    assert (np.array(curve["low"]) < curve["value"]).all()
    assert 0.55 < curve["value"][-1] < curve["high"][-1]  # random play wins 44%
    assert runs.load_agent(folder).architecture.torso == "residual_mlp"
    page, shown = (
        (folder / "report.html").read_text(),
        json.loads((folder / "game.json").read_text()),
    )
    assert "Strength against fixed opponents" in page
    assert page.count('alt="The board"') == len(shown["positions"]) >= 6
    assert shown["positions"][-1]["caption"].startswith("The seats score")


@pytest.mark.parametrize("game", ["open_spiel/kuhn_poker(players=3)", "tests.turn_games:Gifts"])
def test_three_players_share_one_network_and_other_schemes_say_no(
    tmp_path, fails, game, no_reports
):
    flags = [f"--game={game}", "--total_steps=6000", "--measurements=1", "--learning_rate=0.03"]
    if "kuhn" in game:
        summary = train(tmp_path / "run", *flags)
        assert summary["nash_conv"] < 1.5  # a uniform policy has 2.06
        assert "Seat 0 plays" in (tmp_path / "run" / "game.json").read_text()
    else:
        assert train(tmp_path / "run", *flags, "--total_steps=200")["strength"]["random"]["value"]
    message = fails(self_play, *flags, "--method=psro", f"--workdir={tmp_path / 'other'}")
    assert "has 3 seats" in message
    assert "--method=self_play" in message


def test_mcts_is_strong_and_refuses_what_it_cannot_play_fairly(fails):
    assert match("tic_tac_toe", "open_spiel/mcts:200", "random", 20)["win_rate"] > 0.7
    assert match("open_spiel/connect_four", "open_spiel/mcts:50", "random")["win_rate"] >= 0.75
    for game, opponent, cause in [
        ("kuhn_poker", "open_spiel/mcts:10", "hides"),
        ("tic_tac_toe", "open_spiel/mcts:many", "is not of the form"),
        ("tests.toy_games:HighCard", "open_spiel/mcts", "is neither"),
        ("tic_tac_toe", "uci:stockfish", "plays chess"),
        ("open_spiel/chess", "uci:no_such_program", "Cannot start"),
        ("open_spiel/chess", f"uci:{sys.executable} -c pass", "ended with the exit code 0"),
        ("open_spiel/kuhn_poker", "tests.turn_games:first_seat_only", "as player 1"),
    ]:
        argv = [f"--game={game}", "--agent=random", f"--opponent={opponent}", "--episodes=2"]
        assert cause in fails(evaluate, *argv)


@pytest.mark.parametrize(
    ("game", "factory"),
    [
        ("tic_tac_toe", "any_seat"),
        ("leduc_holdem", "Diarist"),
        ("open_spiel/leduc_poker", "Diarist"),
    ],
)
def test_a_users_bot_is_told_every_move_and_restarted(game, factory):
    assert match(game, "random", f"tests.turn_games:{factory}", 130)["episodes"] == 130


def test_a_bot_plays_simultaneous_moves_and_one_instance_takes_both_seats():
    repeated = "open_spiel/repeated_game(stage_game=matrix_rps(),num_repetitions=30)"
    paper = lambda observation, legal, key: np.ones(len(legal["action"]), int)  # noqa: E731
    found = evaluation.play(games.make(repeated), paper, turn_games.rock(0), episodes=3)
    assert (found["episodes"], found["mean_return"]) == (3, 30)


@pytest.mark.parametrize(
    ("game", "program", "name"),
    [
        ("open_spiel/chess", "stockfish", "uci:{};depth=2;Hash=1"),
        ("open_spiel/go(board_size=7)", "gnugo", "gtp:{} --mode gtp --level 1 --capture-all-dead"),
    ],
)
def test_real_programs_beat_random_play(game, program, name):
    assert match(game, name.format(installed(program)), "random", 2)["win_rate"] == 1


def test_a_silent_program_is_named_and_ended(monkeypatch, fails):
    monkeypatch.setattr(programs, "GREETING_SECONDS", 0.2)
    silent = f"gtp:{sys.executable} -c 'open(0).read()'"
    argv = ["--game=open_spiel/go(board_size=5)", "--agent=random", f"--opponent={silent}"]
    assert "gave no answer" in fails(evaluate, *argv)


def test_deterministic_players_vary_their_openings(trained):
    game, agent = games.make("tic_tac_toe"), runs.load_agent(trained[0])
    greedy = dataclasses.replace(agent, epsilon=0.0)

    def distinct_games(**options):
        with matches.Engine(game, 20, **options) as engine:
            moments = engine.moments(greedy, greedy, 0)
            return len({(*engine.situation.moves[i],) for m in moments for i in m.ended})

    assert distinct_games(opening_moves=0) == 1
    assert distinct_games() == 10, "each opening is played from both seats"


def test_an_exported_bot_answers_any_state_of_the_twin_and_searches(trained):
    agent, spiel = runs.load_agent(trained[0]), pyspiel.load_game("tic_tac_toe")
    bot = export.open_spiel_bot(agent, spiel, simulations=64)
    # Below the root, search follows the policy. So the reply to be blocked is the only one left.
    for history, best in [([0, 3, 1, 4], 2), ([4, 0, 8, 1], 2), ([0, 3, 1, 4, 5, 8, 6], 2)]:
        state = spiel.new_initial_state()
        for action in history:
            state.apply_action(action)
        assert bot.step(state) == best
    both = [export.open_spiel_bot(agent, spiel), pyspiel.make_uniform_random_bot(1, 0)]
    assert (
        np.mean([pyspiel.evaluate_bots(spiel.new_initial_state(), both, 0)[0] for _ in range(40)])
        > 0.4
    )
    with pytest.raises(UserError, match="not trained on connect_four"):
        export.open_spiel_bot(agent, pyspiel.load_game("connect_four"))


def test_an_exported_bot_searches_an_unrolled_game():
    name = "nim(pile_sizes=1;2;4,is_misere=False)"
    game, spiel = games.make(f"open_spiel/{name}"), pyspiel.load_game(name)
    network = agents.make_network(game.spec, agents.Architecture(width=4))
    agent = agents.Agent.of(game.spec, network, network.init(jax.random.key(0)))
    state = spiel.new_initial_state()
    state.apply_action(state.string_to_action("pile:1, take:1;"))
    move = export.open_spiel_bot(agent, spiel, simulations=300).step(state)
    assert state.action_to_string(move) == "pile:3, take:2;"


def test_a_person_types_moves_and_the_game_is_kept(trained, tmp_path, monkeypatch, capsys):
    cells = [f"{column}{row}" for row in "123" for column in "ABC"]
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(["z9", *cells * 4, ""])))
    play.main([f"--agent={trained[0]}", f"--workdir={tmp_path}", "--seed=0", "--seat=1"])
    output = capsys.readouterr().out
    assert "'z9' is not a legal move." in output
    assert "Your opponent plays" in output
    assert json.loads(output.splitlines()[-1])["outcomes"][0] in (-1, 0, 1)
    assert len([*tmp_path.glob("episodes/*.npz")]) == 1


@pytest.mark.parametrize("game", ["open_spiel/kuhn_poker", "pettingzoo/classic/tictactoe_v3"])
def test_a_person_may_stop_at_any_time_and_sees_no_hidden_card(game, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO(""))
    assert not any(play.run(play.Config(game=game, agent="random", seed=0))["outcomes"])
    lines = capsys.readouterr().out.splitlines()
    assert lines[-1] == "You have stopped."
    assert "kuhn" not in game or lines[1:3] in ([card, "Legal: Pass, Bet"] for card in "012")
