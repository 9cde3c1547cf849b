"""Tournaments, exploiters and the study, on games whose answers are known."""

import json

import jax
import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import games
from agents import Agent, Architecture, make_network
from experiments import benchmark, evaluate, league_study
from experiments.evaluation import tournament
from experiments.flags import parsing
from experiments.runs import agent_files
from tests.experiments.runs import contents

pytestmark = pytest.mark.all_cores

THROWS = "tests.toy_games:Throws"
LEARNING = "--num_envs=24\n--unroll_length=4\n--minibatches=2\n--learning_rate=0.02\n--width=8\n"


def fixed(folder, chances, game=THROWS):
    """Stores an agent that plays by these chances, whatever it sees."""
    spec, architecture = games.make(game).spec, Architecture(width=8)
    params = jax.device_get(make_network(spec, architecture).init(jax.random.key(0)))
    head = params["policy_action"]
    head |= {"kernel": 0 * head["kernel"], "bias": np.log(np.float32(chances) + 1e-20)}
    agent = Agent(spec=spec, architecture=architecture, params=params)
    agent_files.save(folder, agent_files.Stored(agent, game, ""), 0)
    return str(folder)


@pytest.fixture
def learning(tmp_path):
    (tmp_path / "learning.cfg").write_text(LEARNING)
    return tmp_path / "learning.cfg"


def test_a_tournament_finds_the_cycle_and_keeps_names_as_text(tmp_path):
    names = ["rock", "paper", "<b>$scissors$"]
    agents = [fixed(tmp_path / name, np.eye(3)[index]) for index, name in enumerate(names)]
    config = evaluate.Config(
        agents=[*agents, "random"], game=THROWS, episodes=300, workdir=tmp_path
    )
    summary = evaluate.run(config)
    rates, intervals = np.array(summary["win_rates"]), np.array(summary["intervals"])
    assert rates[:3, :3].tolist() == [[0.5, 0, 1], [1, 0.5, 0], [0, 1, 0.5]]
    assert rates[:3, 3] == pytest.approx(0.5, abs=0.08)
    assert intervals[:3, 3] == pytest.approx(rates[:3, 3, None] + [-0.056, 0.056], abs=0.003)
    assert np.array(summary["draw_rates"])[3, :3] == pytest.approx(1 / 3, abs=0.08)
    assert np.abs(summary["elo"]).max() < 30
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    page = (tmp_path / "tournament.html").read_text()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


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
    assert tournament.wilson(wins / games_, games_) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("chances", "truth"), [([0.7, 0.2, 0.1], 0.6), ([1 / 3] * 3, 0)])
def test_an_exploiter_finds_what_there_is_to_win(tmp_path, learning, chances, truth):
    options = {"exploiter_steps": 3000, "exploiter_flagfile": learning, "episodes": 1000}
    config = evaluate.Config(agent=fixed(tmp_path / "a", chances), game=THROWS, **options)
    assert evaluate.run(config)["exploitability"] == pytest.approx(truth, abs=0.08)


def test_a_poker_agent_gets_its_exact_nash_conv(tmp_path):
    uniform = fixed(tmp_path, [0.5, 0.5], "kuhn_poker")
    assert evaluate.run(evaluate.Config(agent=uniform))["nash_conv"] == pytest.approx(11 / 12)


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--agents=random"], "from 2 to 64 different"),
        (["--agents=ice_hockey,ice_hockey"], "from 2 to 64 different"),
        (["--agents=ice_hockey,random"], "one seat"),
        (["--agents=ice_hockey,random", "--video=a.mp4"], "no place in a tournament"),
        (["--agents=scripted,ice_hockey", "--game=ice_hockey_2p"], "name it last"),
        (["--agent=random", "--opponent=scripted", f"--game={THROWS}"], "no scripted player"),
        (["--agent=scripted", "--game=ministar", "--exploiter_steps=9"], "has none"),
        (["--agent=ice_hockey", "--exploiter_flagfile=a.cfg"], "needs --exploiter_steps"),
        (["--agent=ministar_zerg", "--team_size=3"], "does not fit"),
    ],
)
def test_a_mistake_is_explained(fails, argv, message):
    assert message in fails(evaluate, *argv)


@pytest.mark.parametrize("race", ["terran", "zerg", "protoss"])
def test_the_shipped_agents_beat_the_bot(race):
    config = evaluate.Config(agent=f"ministar_{race}", opponent="scripted", episodes=64)
    assert evaluate.run(config)["win_rate"] > 0.6


def test_a_study_ranks_its_variants_and_repeats_nothing(tmp_path, learning):
    (tmp_path / "idle.cfg").write_text("--method=self_play\n--learning_rate=0")
    config = league_study.Config(
        games=["tests.toy_games:HighCard"],
        variants=["self_play", tmp_path / "idle.cfg"],
        common=learning,
        seeds=1,
        total_steps=1000,
        exploiter_steps=0,
        episodes=64,
        workdir=tmp_path / "study",
    )
    summary = league_study.run(config)
    (result,) = summary["games"].values()
    assert result["variants"]["self_play"]["cross_play"] == [result["win_rates"][0][1]]
    assert result["win_rates"][0][1] > 0.8
    assert result["variants"]["idle"]["wins_against_random"][0] < 0.6

    stored = {path: path.stat().st_mtime_ns for path in contents(tmp_path / "study" / "results")}
    assert league_study.run(config) == summary
    assert stored == {path: path.stat().st_mtime_ns for path in stored}


def test_a_study_checks_its_variants_before_it_starts(tmp_path, fails):
    workdir = f"--workdir={tmp_path / 'study'}"
    assert "mhoo" in fails(league_study, "--variants=psro,mhoo", workdir)
    assert "two variants" in fails(league_study, "--variants=psro,psro", workdir)
    assert "one seat" in fails(league_study, "--games=catch", workdir)
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize("recipe", ["ministar_study", "ministar_study_20m"])
def test_the_shipped_studies_name_real_variants(tmp_path, recipe):
    config = parsing.parse(league_study.Config, [f"--flagfile={recipe}"])
    for variant in config.variants:
        run = league_study._settings(config, config.games[0], 0, variant, tmp_path)
        assert run.total_steps == config.total_steps


def test_a_benchmark_without_its_peer_says_how_to_get_it(fails, monkeypatch):
    monkeypatch.setattr(benchmark.importlib.util, "find_spec", lambda name: None)
    assert "--group peers" in fails(benchmark, "--only=ministar")
