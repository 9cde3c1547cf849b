"""Outside players as members of a league, the average policy, and distillation."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import games
import league
from agents import Population
from experiments import distil, evaluate, runs, self_play
from experiments.evaluation import NashConv
from experiments.flags import leagues, parsing
from experiments.flags.schemes import METHODS
from experiments.runs import agent_files, league_files
from experiments.runs.specs import GameSettings
from league.matchmaking import favour_fixed
from tests.experiments.test_self_play import TINY, settings
from tests.experiments.test_tournaments import THROWS, fixed

pytestmark = pytest.mark.long

ROCK = "tests.experiments.test_fixed_players:rock"


def rock():
    return lambda observation, legal, key: np.zeros(len(observation), int)


def first_legal():
    return lambda observation, legal, key: np.argmax(legal["action"], axis=1)


def chances(agent):
    return agent.policy(np.eye(2), agent.initial_memory(2))[0]["action"]


@pytest.mark.parametrize("more", [[], ["--per_seat"]])
def test_a_learner_finds_the_answer_to_a_fixed_player_and_resumes(tmp_path, more):
    flags = [
        f"--game={THROWS}",
        f"--fixed_players={ROCK}",
        "--fixed_share=1",
        "--pairings=4",
        *more,
    ]
    self_play.run(settings(tmp_path, "self_play", *flags, "--total_steps=500"))
    self_play.run(settings(tmp_path, "self_play", *flags))
    assert chances(runs.load_agent(tmp_path))[0, 1] > 0.9  # paper
    stored = league_files.load_sampled(tmp_path)
    guests = np.flatnonzero(stored.role == league.Role.FIXED)
    assert len(guests) == 1 + len(more)
    assert stored.payoffs[0, guests[-1]] > 0.8
    assert not stored.mixture[guests].any()
    assert not any((tmp_path / "players" / str(guest)).exists() for guest in guests)
    assert f"{guests[0]} ({ROCK})" in (tmp_path / "report.html").read_text()


def test_two_fixed_players_meet_each_other_for_the_payoff_table(tmp_path, no_reports):
    scissors = fixed(tmp_path / "scissors", [0, 0, 1])
    flags = [f"--game={THROWS}", f"--fixed_players={ROCK},{scissors}", "--pairings=3"]
    self_play.run(settings(tmp_path / "run", "mho", *flags))
    stored = league_files.load_sampled(tmp_path / "run")
    first, second = np.flatnonzero(stored.role == league.Role.FIXED)
    assert stored.payoffs[first, second] == 1
    assert not np.isin(stored.orders[:, 2], [first, second]).any()  # neither is in a soup


@pytest.mark.parametrize(
    ("game", "guest"),
    [
        ("tests.toy_games:Tug", "random"),
        ("kuhn_poker", "tests.experiments.test_fixed_players:first_legal"),
        ("open_spiel/nim(pile_sizes=1;2)", "open_spiel/mcts:20"),
    ],
)
def test_a_fixed_player_sits_in_a_game_on_the_host_or_in_turns(tmp_path, game, guest):
    flags = [f"--game={game}", f"--fixed_players={guest}", "--pairings=2", "--num_envs=4"]
    config = settings(tmp_path, "self_play", *flags, "--fixed_share=1", "--round_iterations=6")
    trainer, _ = leagues.make_trainer(config, tmp_path)
    state = trainer.step(trainer.init(jax.random.key(0)))[0]
    trainer.close()
    assert state.league.table.counts()[:, 0, state.league.fixed].sum() > 3


@given(st.sampled_from([*METHODS]), st.booleans(), st.integers(1, 3), st.floats(0, 1))
def test_main_agents_give_fixed_players_their_share_in_any_scheme(method, symmetric, count, share):
    scheme = parsing.parse(self_play.Config, [f"--method={method}"]).resolved().scheme()
    state = scheme.init(symmetric=symmetric)[0]
    for side in np.unique(state.players.side).repeat(count):
        state = league.admit(state, side)
    plain = scheme.plan(state)
    planned = favour_fixed(plain, share).opponents
    assert planned.sum(axis=1) == pytest.approx(1)
    for learner, row in enumerate(planned):
        assert not row[~state.rivals(learner)].any()
        if state.players.role[learner] == league.Role.MAIN:
            assert row[state.fixed & state.rivals(learner)].min() >= share / count - 1e-9
        else:
            assert (row == plain.opponents[learner]).all()


def test_the_average_weighs_each_sides_main_snapshots_by_their_order():
    state = league.AlphaStar(races=1, league_exploiters=0).init(symmetric=False)[0]
    for learner in (0, 1, 0, 2):
        state = league.snapshot(state, learner, with_results=False)[0]
    expected = [0, 0, 0, 0, 1 / 6, 1 / 3, 2 / 6, 0, 3 / 6, 2 / 3, 0]
    assert league.average(league.admit(state)) == pytest.approx(expected)


def test_a_warm_start_keeps_the_learner_and_the_average_needs_no_payoffs(tmp_path, no_reports):
    flags = ["--warm_start", "--population=average", "--meta_solver=linear", "--evaluation_share=0"]
    self_play.run(settings(tmp_path, "psro", *flags))
    assert (league_files.load_sampled(tmp_path).orders[:, 1] == 0).sum() == 1
    weights = runs.load_agent(tmp_path / "population").weights[0]
    assert len(weights) > 3
    assert weights / weights[0] == pytest.approx(np.arange(len(weights)) + 1)


def test_evaluation_games_can_count_towards_the_budget(tmp_path, no_reports):
    summary = self_play.run(settings(tmp_path, "psro", "--count_evaluation", "--total_steps=3000"))
    assert 500 < summary["evaluation_steps"] < 3000 <= summary["steps"] < 3300
    trained = league_files.load_sampled(tmp_path).games.shape[0] * 240  # a player lasts so long
    assert trained < 3300 - summary["evaluation_steps"] + 2 * 240


def test_distillation_weighs_the_members_by_their_chance_of_reaching_a_state(tmp_path, fails):
    """One member always bets, so only the other meets a bet after passing. It then folds."""
    pure = [runs.load_agent(fixed(tmp_path / str(a), np.eye(2)[a], "kuhn_poker")) for a in (0, 1)]
    shares, side = np.array([0.6, 0.4]), np.zeros(2, int)
    teacher = Population.of_league(pure[0], lambda n: pure[n].params, shares, side)
    agent_files.save(tmp_path / "teacher", teacher, GameSettings("kuhn_poker"), 0)
    flags = [f"--workdir={tmp_path / 'run'}", "--total_steps=1.5e5", "--num_envs=64", "--width=32"]
    flags += ["--unroll_length=8", "--minibatches=2", "--learning_rate=0.02", "--clip_seconds=0"]
    summary = distil.run(parsing.parse(distil.Config, [*flags, f"--agent={tmp_path / 'teacher'}"]))
    exact = NashConv(games.make("kuhn_poker"))
    plans = [exact.plans(agent) for agent in (runs.load_agent(tmp_path / "run"), teacher)]
    assert np.concatenate(plans[0]) == pytest.approx(np.concatenate(plans[1]), abs=0.06)
    assert summary["nash_conv"] == pytest.approx(summary["teacher_nash_conv"], abs=0.05)
    assert "another teacher" in fails(distil, *flags, f"--agent={tmp_path / '0'}")
    assert "no LSTM" in fails(distil, f"--agent={tmp_path / '0'}", "--lstm=4")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fixed_share=0.2"], "no effect without --fixed_players"),
        (["--fixed_players=scripted"], "has no scripted player"),
        (["--fixed_players=random", "--game=connect_four", "--opening_moves=1"], "opening moves"),
        (["--method=mho", "--warm_start"], "add --nosoups"),
        (["--magnet_period=5"], "needs --magnet_weight"),
        (["--algorithm=alphazero", "--barrier_weight=1"], "has no effect"),
    ],
)
def test_a_mistake_is_explained(fails, tmp_path, flags, message):
    assert message in fails(self_play, *TINY, *flags, f"--workdir={tmp_path}")


def test_a_magnet_holds_self_play_at_the_equilibrium_that_it_would_circle(tmp_path, no_reports):
    start = fixed(tmp_path / "start", [0.8, 0.1, 0.1])
    flags = [f"--game={THROWS}", f"--init_from={start}", "--algorithm=mmd", "--entropy_weight=0"]
    flags += ["--total_steps=4000", "--learning_rate=0.02", "--learning_rate_decay=1"]
    for weight, is_near in ((1, True), (0, False)):
        run = tmp_path / str(weight)
        self_play.run(
            settings(run, "self_play", *flags, f"--magnet_weight={weight}", "--period=1e6")
        )
        assert (np.abs(chances(runs.load_agent(run)) - 1 / 3).max() < 0.08) == is_near


def test_the_shipped_poker_agent_is_near_the_equilibrium():
    assert evaluate.run(evaluate.Config(agent="leduc_poker", episodes=2))["nash_conv"] < 0.25
