"""Tournaments, exploiters and the study, on games whose answers are known."""

import base64
import functools
import json
import os
import subprocess
import sys
import types

import jax
import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import games
from agents import Agent, Architecture, Population, make_network
from agents.mixed_strategy import mixed_strategy
from experiments import benchmark, evaluate, evaluation, league_study, runs
from experiments.errors import UserError
from experiments.evaluation import estimates, matches, tournament
from experiments.evaluation.leagues import compare as compare_leagues
from experiments.flags import leagues, parsing, players
from experiments.runs import agent_files
from experiments.runs.specs import GameSettings
from experiments.training import exploiter

pytestmark = [pytest.mark.long, pytest.mark.all_cores]

THROWS = "tests.toy_games:Throws"
LEARNING = "--num_envs=24\n--unroll_length=4\n--minibatches=2\n--learning_rate=0.02\n--width=8\n"


def fixed(folder, chances, game=THROWS):
    """Stores an agent that plays by these chances, whatever it sees."""
    spec, architecture = games.make(game).spec, Architecture(width=8)
    params = jax.device_get(make_network(spec, architecture).init(jax.random.key(0)))
    head = params["policy_action"]
    head |= {"kernel": 0 * head["kernel"], "bias": np.log(np.float32(chances) + 1e-20)}
    agent = Agent(spec=spec, architecture=architecture, params=params)
    agent_files.save(folder, agent, GameSettings(game), 0)
    return str(folder)


@pytest.fixture
def learning(tmp_path):
    (tmp_path / "learning.cfg").write_text(LEARNING)
    return tmp_path / "learning.cfg"


def test_a_tournament_finds_the_cycle_and_keeps_names_as_text(tmp_path):
    names = ["rock", "paper", "<b>$scissors$"]
    agents = [fixed(tmp_path / name, np.eye(3)[index]) for index, name in enumerate(names)]
    config = evaluate.Config(
        agents=[*agents, "random"], game=THROWS, episodes=4800, workdir=tmp_path
    )
    summary = evaluate.run(config)
    rates, intervals = np.array(summary["win_rates"]), np.array(summary["intervals"])
    assert rates[:3, :3].tolist() == [[0.5, 0, 1], [1, 0.5, 0], [0, 1, 0.5]]
    assert rates[:3, 3] == pytest.approx(0.5, abs=0.02)
    assert intervals[:3, 3] == pytest.approx(rates[:3, 3, None] + [-0.014, 0.014], abs=0.001)
    assert np.array(summary["draw_rates"])[3, :3] == pytest.approx(1 / 3, abs=0.02)
    assert np.abs(summary["elo"]).max() < 30
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    page = (tmp_path / "tournament.html").read_text()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_a_tournament_fits_the_first_move_apart_from_the_ratings():
    with matches.Engine(game := games.make("tic_tac_toe"), 2000) as engine:
        summary = tournament.play(lambda *_: engine.match(None, None, 0), "ab", game.spec)
    # At random, the first seat wins 58.5% of the games and draws 12.7%.
    assert (
        summary["first_move"]["low"]
        < 400 * np.log10(0.6484 / 0.3516)
        < summary["first_move"]["high"]
    )
    assert np.ptp(summary["elo_intervals"][0]) == pytest.approx(14.8, abs=0.4)


def test_ratings_follow_the_win_rate_and_greedy_agents_take_their_likeliest_action(tmp_path):
    agents = [fixed(tmp_path / "a", [0.25, 0.75, 0]), fixed(tmp_path / "b", [1, 0, 0])]
    summary = evaluate.run(evaluate.Config(agents=agents, game=THROWS, episodes=1000))
    assert summary["elo"][0] - summary["elo"][1] == pytest.approx(400 * np.log10(7), abs=35)
    greedy = evaluate.Config(agent=agents[0], opponent=agents[1], game=THROWS, greedy=True)
    assert evaluate.run(greedy)["win_rate"] == 1


@given(st.integers(1, 500), st.floats(0, 1))
def test_wilsons_interval_is_scipys(games_, share):
    wins = round(share * games_)
    expected = scipy.stats.binomtest(wins, games_).proportion_ci(method="wilson")
    assert estimates.wilson(wins / games_, games_) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("chances", "truth"), [([0.7, 0.2, 0.1], 0.6), ([1 / 3] * 3, 0)])
def test_an_exploiter_finds_what_there_is_to_win(tmp_path, learning, chances, truth):
    options = {"exploiter_steps": 3000, "exploiter_flagfile": learning, "episodes": 1000}
    config = evaluate.Config(agent=fixed(tmp_path / "a", chances), game=THROWS, **options)
    assert evaluate.run(config)["exploitability"] == pytest.approx(truth, abs=0.08)


def test_an_exploiter_that_cannot_learn_is_as_good_as_its_start(tmp_path):
    (idle := tmp_path / "idle.cfg").write_text(f"{LEARNING}--learning_rate=0")
    target = fixed(tmp_path / "a", [0, 0, 1], game := "tests.toy_games:HighCard")
    options = {"agent": target, "game": game, "exploiter_steps": 2000, "exploiter_flagfile": idle}
    both = evaluate.run(evaluate.Config(**options))["exploiter"]
    assert (both["start"], both["gain"]) == ("target", 0)
    assert [each["start"] for each in both["candidates"]] == ["scratch"] * 4 + ["target"] * 4
    alone = evaluate.run(evaluate.Config(**options, exploiter_starts=["scratch"]))
    assert alone["exploiter"]["gain"] <= alone["exploitability"] == 0
    assert alone["verdict"] == "no exploit found in 2,000 steps from scratch"


def test_a_poker_agent_gets_its_exact_nash_conv(tmp_path):
    uniform = fixed(tmp_path, [0.5, 0.5], "kuhn_poker")
    assert evaluate.run(evaluate.Config(agent=uniform))["nash_conv"] == pytest.approx(11 / 12)


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--agents=random"], "from 2 to 64 different"),
        (["--agents=ice_hockey,ice_hockey"], "from 2 to 64 different"),
        (["--agents=ice_hockey,random"], "one seat"),
        (["--agents=ice_hockey,random", "--z_from=a"], "no place in a tournament"),
        (["--agents=scripted,ice_hockey", "--game=ice_hockey_2p"], "name it last"),
        (["--agent=random", "--opponent=scripted", f"--game={THROWS}"], "no scripted player"),
        (["--agent=scripted", "--game=ministar", "--exploiter_steps=9"], "has none"),
        (["--agent=ice_hockey", "--exploiter_flagfile=a.cfg"], "needs --exploiter_steps"),
        (["--agent=ministar_zerg", "--league=ministar_zerg"], "not the run folder of a league"),
        (["--agent=a", "--league=b", "--greedy"], "no place in a comparison"),
        (["--agent=ministar_zerg", "--team_size=3"], "does not fit"),
        (["--agent=agents.mixed_strategy:mixed_strategy([1], [1])", "--game=catch"], "not fit"),
    ],
)
def test_a_mistake_is_explained(fails, argv, message):
    assert message in fails(evaluate, *argv)


@pytest.mark.parametrize("race", ["terran", "zerg", "protoss"])
def test_the_shipped_agents_beat_the_bot(race):
    config = evaluate.Config(agent=f"ministar_{race}", opponent="scripted", episodes=64)
    assert evaluate.run(config)["win_rate"] > 0.6


@pytest.mark.parametrize(
    "use",
    [
        evaluation.play,
        lambda game, agent: evaluation.play(game, None, agent),
        lambda game, agent: evaluation.Strength(game)(agent),
        lambda game, agent: evaluation.Searching(game, agent, 4),
    ],
    ids=["agent", "opponent", "strength", "search"],
)
def test_an_agent_of_another_game_is_refused_in_python(use):
    with pytest.raises(UserError, match="does not fit this game"):
        use(games.make("tic_tac_toe"), runs.load_agent("connect_four"))


def test_a_mixed_strategy_plays_whatever_a_game_shows():
    paper, scissors = (mixed_strategy(*[np.eye(3)[move]] * 2) for move in (1, 2))
    found = evaluation.play(games.make("roshambo"), scissors, paper, episodes=2)
    assert found["min_return"] == 1000


@pytest.mark.parametrize("wrong", [{"episodes": 0}, {"seed": -1}, {"opening_moves": -1}])
def test_a_match_in_python_refuses_a_number_that_is_too_low(wrong):
    with pytest.raises(UserError, match=next(iter(wrong))):
        evaluation.play(games.make("tic_tac_toe"), None, **wrong)


def test_two_leagues_are_compared_by_their_equilibrium_and_a_main_agent_with_its_past(tmp_path):
    rock, paper, scissors = (
        runs.load_agent(fixed(tmp_path / str(i), np.eye(3)[i])) for i in range(3)
    )
    cycle = [rock, paper, scissors]
    compare = functools.partial(compare_leagues, games.make(THROWS), episodes=2, seed=0)
    assert compare([rock, paper], cycle, cycle) == pytest.approx(
        {"relative_population_performance": 1 / 3, "lowest_against_past": (1 + 0) / 2}
    )
    assert compare(cycle * 40, [], [rock]) == {"relative_population_performance": 1}


def test_a_variants_own_budget_and_period_hold_and_a_replaced_flag_is_named(tmp_path, capsys):
    (own := tmp_path / "own.cfg").write_text(
        "--method=mho\n--period=7\n--total_steps=900\n--measurements=3"
    )
    (common := tmp_path / "common.cfg").write_text("--period=11\n--total_steps=13")
    config = league_study.Config(total_steps=500, common=common)
    mine, plain = (league_study._settings(config, THROWS, str(name), {}) for name in (own, "psro"))
    assert (mine.period, mine.plateau_steps, mine.total_steps) == (7, 7, 900)
    assert (plain.period, plain.total_steps) == (11, 500)
    said = capsys.readouterr().err
    assert "--total_steps=900, and not the study's 500" in said
    assert "sets --measurements=10 in place of" in said


def test_a_study_tells_its_exploiters_where_to_start_and_whom_to_exploit():
    config = league_study.Config(exploiter_starts=["target"], populations=True)
    run = league_study._settings(config, THROWS, "psro", {})
    assert (run.exploiter_starts, run.exploiter_target) == (("target",), "population")
    assert league_study._evaluation(config, run, "random").exploiter_starts == ("target",)


def test_a_study_leaves_the_gpu_alone_until_it_has_told_jax_to_share_it():
    code = (
        "import os, jax._src.xla_bridge as bridge;"
        "from experiments import imitation_study, league_study, self_play;"
        "assert not bridge.backends_are_initialized();"
        "self_play.Config.make_game = lambda _: exit(os.environ['XLA_PYTHON_CLIENT_PREALLOCATE']);"
        "league_study.main([])"
    )
    environment = {k: v for k, v in os.environ.items() if k != "XLA_PYTHON_CLIENT_PREALLOCATE"}
    ended = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=False
    )
    assert ended.stderr.splitlines()[-1] == "false"


@pytest.mark.parametrize("name", ["minicraft_self_play", "minicraft_league", "minicraft_races"])
def test_a_flagfile_with_a_teacher_and_a_league_still_says_how_an_exploiter_learns(name):
    game, target = games.make("minicraft"), runs.load_agent("minicraft")
    trainer = leagues.make_exploiter(name, "minicraft", game, target, 1000)
    assert (trainer.objective.value_weight, trainer.init_from) == (3, None)


@pytest.mark.parametrize(("episodes", "verdict"), [(10, "no exploit"), (1000, "found an exploit")])
def test_an_exploit_is_claimed_only_if_its_interval_excludes_zero(monkeypatch, episodes, verdict):
    game = games.make(THROWS)
    rival = Agent(spec=game.spec, architecture=None, params={})
    monkeypatch.setattr(exploiter, "train", lambda *_: {1: rival})
    won = np.resize([1.0] * 5 + [0.0] * 2 + [-1.0] * 3, episodes)
    engine = types.SimpleNamespace(play=lambda *_: (np.column_stack([won, -won]), episodes))
    found = exploiter.search(types.SimpleNamespace(game=game), rival, engine, 1, 0, ["scratch"])
    assert found["exploitability"] == pytest.approx(0.2)
    assert found["verdict"].startswith(verdict)


def test_a_bad_exploiter_flagfile_is_refused_before_the_match(tmp_path, fails):
    (bad := tmp_path / "bad.cfg").write_text("--minibatches=5")
    flags = [f"--agent={fixed(tmp_path, [1, 0, 0])}", f"--game={THROWS}", "--exploiter_steps=9"]
    message = fails(evaluate, *flags, f"--exploiter_flagfile={bad}")
    assert message.startswith("Error: --minibatches=5 must divide")


def test_an_exploiter_meets_each_member_of_a_population_as_often_as_it_plays(tmp_path, learning):
    members = [runs.load_agent(fixed(tmp_path / str(hand), np.eye(3)[hand])) for hand in range(3)]
    shares, side = np.array([0.2, 0.7, 0.1]), np.zeros(3, int)
    population = Population.of_league(members[0], lambda n: members[n].params, shares, side)
    agent_files.save(tmp_path / "all", population, GameSettings(THROWS), 0)
    options = {"exploiter_steps": 6000, "exploiter_flagfile": learning, "episodes": 1000}
    summary = evaluate.run(evaluate.Config(agent=tmp_path / "all", game=THROWS, **options))
    assert summary["exploitability"] == pytest.approx(0.5, abs=0.09)  # by scissors


@pytest.mark.parametrize(
    ("flag", "stored"), [("sight", 9), ("reaction", 2), ("max_actions", 5), ("camera", 4)]
)
def test_an_explicit_zero_replaces_the_agents_setting(tmp_path, monkeypatch, flag, stored):
    settings = GameSettings("ministar" if flag == "sight" else "minicraft", **{flag: stored})
    agent = runs.load_agent(fixed(tmp_path, [1, 0, 0]))
    agent_files.save(tmp_path, agent, settings, 0)
    monkeypatch.setattr(agent_files, "check_fits", lambda *_: None)
    for argv, expected in (([], stored), ([f"--{flag}=0"], 0)):
        game = players.gather([str(tmp_path)], parsing.parse(evaluate.Config, argv))[1]
        assert games.registry.settings_of(game)[flag] == expected


def test_a_study_checks_its_variants_before_it_starts(tmp_path, fails):
    workdir = f"--workdir={tmp_path / 'study'}"
    assert "mhoo" in fails(league_study, "--variants=psro,mhoo", workdir)
    assert "two variants" in fails(league_study, "--variants=psro,psro", workdir)
    assert "one of the variants" in fails(league_study, "--rival_league=best", workdir)
    assert "64 runs across seeds" in fails(league_study, "--across_seeds", "--seeds=7", workdir)
    assert "one seat" in fails(league_study, "--games=catch", workdir)
    assert not (tmp_path / "study").exists()


def test_a_benchmark_without_its_peer_says_how_to_get_it(fails, monkeypatch):
    monkeypatch.setattr(benchmark.importlib.util, "find_spec", lambda name: None)
    assert "--group peers" in fails(benchmark, "--only=ministar")


def test_a_tournaments_page_has_the_nash_averages_and_the_video(tmp_path):
    film, names = tmp_path / "game.mp4", ("scripted", "random")
    options = {"game": "ministar_terran", "team_size": 1, "episodes": 8, "workdir": str(tmp_path)}
    summary = evaluate.run(evaluate.Config(agents=names, video=str(film), **options))
    page = (tmp_path / "tournament.html").read_text()
    assert base64.b64encode(film.read_bytes()).decode() in page
    assert summary["nash_averages"][1] < 0
    assert f"<td>{summary['nash_averages'][1]:.2f}</td>" in page
