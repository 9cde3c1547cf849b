"""Leagues of neural agents: seats, routing, compiles, the cache, resuming, and learning."""

import dataclasses
import functools
import json
import shutil
import subprocess
import sys

import jax
import numpy as np
import pytest

import agents
import league
from agents import Population
from experiments import evaluate, report, runs, self_play, training
from experiments.errors import UserError
from experiments.evaluation import matches
from experiments.flags import leagues, parsing
from experiments.runs import agent_files, league_files
from experiments.runs.folder import RunFolder
from experiments.runs.specs import GameSettings
from experiments.training.outputs import outputs_of
from league.lineage import Lineage
from league.populations import most_needed
from tests.experiments.runs import rows, weights
from tests.experiments.test_tournaments import THROWS, fixed
from tests.toy_games import Endless, HighCard

pytestmark = pytest.mark.long

TINY = ["--game=tests.toy_games:HighCard", "--width=8", "--num_envs=24", "--unroll_length=4"]
TINY += ["--minibatches=2", "--round_iterations=2", "--total_steps=1500", "--clip_seconds=0"]
TINY += ["--evaluation_games=4", "--evaluation_share=2", "--learning_rate=0.05"]
TINY += ["--period=40", "--measurements=0"]


def flags(workdir, method, *argv):
    return [*TINY, f"--method={method}", f"--workdir={workdir}", *argv]


def settings(workdir, method="mho", *argv):
    return parsing.parse(self_play.Config, flags(workdir, method, *argv)).resolved()


def founded(workdir, *argv):
    trainer, _ = leagues.make_trainer(settings(workdir, *argv), workdir)
    return trainer, trainer.init(jax.random.key(0))


def play(workdir, **options):
    game = "tests.toy_games:HighCard"
    return evaluate.run(evaluate.Config(**{"agent": workdir, "game": game} | options))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("mho")
    self_play.run(settings(workdir))
    return workdir


# The other methods are settings of these classes, and the relay has a file of its own.
@pytest.mark.parametrize("method", ["self_play", "psro", "psro_rn", "mho", "alphastar"])
def test_every_scheme_grows_a_league_whose_champion_has_learnt(
    tmp_path, finished, method, no_reports
):
    # In the shorter run, a learner that starts anew learns under some seeds only.
    longer = ["--period=200", "--total_steps=7500"] * (method in ("psro", "psro_rn"))
    tmp_path = finished if method == "mho" else tmp_path
    summary = self_play.run(settings(tmp_path, method, "--checkpoint_seconds=1e6", *longer))
    stored = league_files.load_sampled(tmp_path)
    frozen = np.flatnonzero(stored.learner != np.arange(summary["players"]))
    assert len(frozen) >= 3
    assert sorted(int(path.name) for path in (tmp_path / "players").iterdir()) == frozen.tolist()
    assert play(tmp_path, episodes=512)["mean_return"] > 1  # at random 0, and at best 2


@pytest.mark.parametrize("method", ["self_play", "pfsp", "psro_rn", "mho", "alphastar"])
def test_against_a_frozen_rock_a_league_stays_with_paper_and_self_play_cycles(tmp_path, method):
    """No snapshot is due, so the only frozen player is the one that all have started from."""
    rock = fixed(tmp_path / "rock", [0.8, 0.1, 0.1])
    argv = [f"--game={THROWS}", f"--init_from={rock}", "--period=1e9", "--evaluation_share=0"]
    # With its parallel oracle, MHO's lowest learner would also learn from those who exploit it.
    argv += ["--parallel_oracle=false"] * (method == "mho")
    trainer, state = founded(
        tmp_path / "run",
        method,
        *argv,
        "--learning_rate=0.01",
        "--entropy_weight=0.2",
        "--total_steps=1e6",
    )
    chances = []
    for _ in range(40):
        state, _ = trainer.step(state)
        chances.append(trainer.player(state, 0).policy(np.eye(2), ())[0]["action"].mean(axis=0))
    _, paper, scissors = np.transpose(chances)
    # Half of an AlphaStar main agent's games are against itself, and yield twice the data.
    if method in ("self_play", "alphastar"):
        assert scissors.max() > 0.5 < paper.max()
    else:
        assert scissors.max() < 0.35
        assert paper[-10:].min() > 0.65


def test_a_teacher_may_be_another_agent_than_the_start_and_outlives_its_folder(
    tmp_path, fails, no_reports
):
    start, teacher = [0.8, 0.1, 0.1], [0.1, 0.1, 0.8]
    argv = [f"--game={THROWS}", f"--init_from={fixed(tmp_path / 'a', start)}", "--learning_rate=0"]
    argv += [f"--teacher_from={fixed(tmp_path / 'b', teacher)}", "--teacher_weight=1"]
    argv += ["--method=self_play"]
    for steps in (100, 400):
        self_play.run(settings(tmp_path / "run", *argv, f"--total_steps={steps}"))
        shutil.rmtree(tmp_path / "b", ignore_errors=True)
        assert rows(tmp_path / "run")[-1]["teacher_kl"] == pytest.approx(0.7 * np.log(8), rel=1e-4)
    other = [*TINY, f"--game={THROWS}", "--width=5", f"--teacher_from={tmp_path / 'a'}"]
    other += [f"--workdir={tmp_path / 'other'}"]
    assert "no effect without --teacher_weight" in fails(self_play, *other)
    assert "needs the learner's network" in fails(self_play, *other, "--teacher_weight=1")


def test_each_seats_teacher_is_that_seats_own_start(tmp_path):
    agent = runs.load_agent(fixed(tmp_path / "a", [0.8, 0.1, 0.1]))
    other = runs.load_agent(fixed(tmp_path / "b", [0.1, 0.1, 0.8]))
    both = dataclasses.replace(agent, second_seat=other.params)
    agent_files.save(tmp_path / "both", both, agent_files.load(tmp_path / "a").settings, 0)
    argv = [
        f"--game={THROWS}",
        f"--init_from={tmp_path / 'both'}",
        "--per_seat",
        "--teacher_weight=1",
    ]
    trainer, state = founded(tmp_path / "run", "psro", *argv, "--learning_rate=0", "--period=10")
    for _ in range(4):
        state, metrics = trainer.step(state)
        assert abs(metrics["teacher_kl"]) < 1e-6
    assert len(state.frozen) > 4  # so the learners have also been restarted


def test_the_off_policy_oracle_learns_with_memory_and_a_critic_that_sees_the_opponent(
    tmp_path, no_reports
):
    extras = ["--algorithm=impala", "--upgo_weight=1", "--td_lambda=0.8", "--critic=opponent"]
    self_play.run(settings(tmp_path, "pfsp", *extras, "--lstm=4"))
    assert "upgo_loss" in rows(tmp_path)[-1]
    assert play(tmp_path, episodes=64)["mean_return"] > 1


def test_with_a_population_for_each_seat_each_learns_its_own_part(tmp_path, no_reports):
    game = "tests.toy_games:Opposites"
    self_play.run(settings(tmp_path, "fsp", f"--game={game}", "--per_seat"))
    assert play(tmp_path, game=game, episodes=200)["mean_return"] > 0.35  # one network gets 0
    stored = league_files.load_sampled(tmp_path)
    assert stored.games.any()
    assert not stored.games[stored.side[:, None] == stored.side].any()


def test_a_league_plays_a_host_game_and_extends_a_finished_run(tmp_path, no_reports):
    config = settings(tmp_path, "fsp", "--game=tests.toy_games:Tug", "--per_seat", "--pairings=2")
    before = self_play.run(dataclasses.replace(config, total_steps=400))
    after = self_play.run(dataclasses.replace(config, total_steps=900))
    assert after["players"] > before["players"] > 4


def test_new_players_cause_no_compile_and_the_cache_stays_bounded(tmp_path, caplog):
    trainer, state = founded(tmp_path, "mho", "--total_steps=1e6")
    outputs = outputs_of(trainer, RunFolder(tmp_path, "self_play"), cached_players=2)
    jax.config.update("jax_log_compiles", True)  # for the actors' thread too
    try:
        for players, compiles in ((7, True), (16, False)):
            caplog.clear()
            while len(state.league.frozen) < players:
                state = outputs.offload(trainer.step(state)[0])
            assert ("Compiling" in caplog.text) == compiles
    finally:
        jax.config.update("jax_log_compiles", False)
    assert outputs._read.cache_info().currsize == 2
    assert all(map(callable, state.frozen))


def test_evaluation_fills_cells_with_each_pairs_true_result(tmp_path):
    """Frozen player 1 + k always plays k."""
    trainer, state = founded(tmp_path, "psro")
    table, like = state.league, state.frozen[0]
    for _ in range(2):
        table, _ = league.state.snapshot(table, 0, with_results=False)
    head = [like["policy_action"] | {"bias": 99 * row} for row in np.eye(3, dtype=np.float32)]
    state = state._replace(league=table, frozen=tuple(like | {"policy_action": x} for x in head))
    state = trainer._payoffs.fill(state, most_needed(trainer.scheme, table))
    filled = state.league
    assert filled.table.payoffs()[1:, 1:].tolist() == [[0, -1, -1], [1, 0, -1], [1, 1, 0]]
    assert filled.table.counts().sum(axis=0)[1, 2] == pytest.approx((1 - 0.99**4) / 0.01)
    assert league.equilibrium(filled).tolist() == [0, 0, 0, 1]
    assert state.evaluation_steps == 6 * 4 * 3


def test_the_population_is_the_average_while_the_table_lags_behind_the_players(tmp_path):
    """Each of the frozen players 1 to 4 beats all those before it."""
    trainer, state = founded(tmp_path, "psro")
    table = state.league
    for _ in range(3):
        table, _ = league.state.snapshot(table, 0, with_results=False)
    table = league.record(table, 2, 1, 1)
    assert trainer.mixture(state._replace(league=table)) == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
    table = league.record(table, 3, 2, 1)
    assert trainer.mixture(state._replace(league=table)).tolist() == [0, 0, 0, 1, 0]


def test_a_newcomer_stays_out_of_the_equilibrium_until_it_has_met_the_others():
    """Players 1 to 3 form a cycle, and player 4 beats them all."""
    state, _ = league.Hierarchy().init()
    for _ in range(3):
        state, _ = league.state.snapshot(state, 0, with_results=False)
    state = league.record(state, [1, 2, 3, 4, 4], [2, 3, 1, 1, 2], np.ones(5))
    assert league.equilibrium(state) == pytest.approx([0, 1 / 3, 1 / 3, 1 / 3, 0])
    assert league.equilibrium(league.record(state, 4, 3, 1)) == pytest.approx([0, 0, 0, 0, 1])


def test_a_soup_inherits_the_mean_age_of_its_sources():
    lineage = Lineage.empty().after(league.Order(0), 0).after(league.Order(1), 0)
    lineage = lineage.trained(np.array([10, 30])).after(league.Order(2, (0, 1), (0.75, 0.25)), 40)
    assert lineage.after(league.Order(0), 50).age.tolist() == [0, 30, 15]


def test_the_champion_is_of_its_own_race_whoever_has_learnt_longest():
    state, orders = league.AlphaStar(races=2, main_exploiters=0, league_exploiters=0).init()
    state, newest = league.snapshot(state, 1, with_results=False)
    lineage = functools.reduce(
        lambda before, order: before.after(order, 0), orders, Lineage.empty()
    )
    assert lineage.trained(np.array([5, 9])).after(newest, 14).most_trained(state, 0) == 0


KILLED = """
import os, signal
from experiments import self_play
from experiments.runs import checkpoints
save = checkpoints.save
def die_after_new_players_are_on_the_disk(folder, steps, *rest):
    if steps > 700:
        os.kill(os.getpid(), signal.SIGKILL)
    save(folder, steps, *rest)
checkpoints.save = die_after_new_players_are_on_the_disk
self_play.main()
"""


def test_a_killed_run_resumes_with_its_whole_league(tmp_path, finished, capsys):
    command = [sys.executable, "-c", KILLED, *flags(tmp_path, "mho", "--checkpoint_seconds=0")]
    assert subprocess.run(command, capture_output=True, timeout=900, check=False).returncode == -9
    self_play.run(settings(tmp_path))
    assert "Resuming" in capsys.readouterr().err
    assert (rows(tmp_path), weights(tmp_path)) == (rows(finished), weights(finished))
    for path in [finished / "population.safetensors", *finished.glob("players/*/params*")]:
        assert path.read_bytes() == (tmp_path / path.relative_to(finished)).read_bytes()


def test_a_missing_player_is_named_on_resuming(tmp_path, finished, fails):
    copy = shutil.copytree(finished, tmp_path / "copy")
    shutil.rmtree(copy / "players")
    assert "is missing or damaged" in fails(self_play, *flags(copy, "mho", "--total_steps=3000"))


def test_a_stored_agent_seeds_every_new_player(tmp_path, finished):
    trainer, state = founded(tmp_path, "psro", f"--init_from={finished}")
    state, seed = (
        trainer.carry_out(trainer.step(state)[0], [league.Order(0)]),
        runs.load_agent(finished),
    )
    for player in (0, 1):
        jax.tree.map(
            np.testing.assert_array_equal, trainer.player(state, player).params, seed.params
        )


def test_an_endless_episode_is_an_error_before_training_and_within_it(tmp_path, fails):
    argv = ["--game=tests.toy_games:Endless", "--max_episode_steps=50"]
    assert "Endless outlasted --max_episode_steps=50" in fails(
        self_play, *flags(tmp_path / "a", "psro", *argv)
    )
    assert not (tmp_path / "a").exists()
    trainer = dataclasses.replace(
        founded(tmp_path, "psro")[0], game=Endless(), max_episode_steps=50
    )
    network = agents.make_network(Endless.spec, agents.Architecture(width=8))
    trainer = dataclasses.replace(trainer, network=network)
    with pytest.raises(UserError, match="outlasted"):
        training.run(trainer, trainer.init(jax.random.key(0)), 1000)


@pytest.mark.parametrize(("game", "warns"), [("Generous", True), ("Throws", False)])
def test_rewards_that_do_not_cancel_get_a_warning(tmp_path, capsys, game, warns):
    leagues.make_trainer(settings(tmp_path, "psro", f"--game=tests.toy_games:{game}"), tmp_path)
    said = capsys.readouterr().err
    assert "The observation is a vector of 2 numbers" in said
    assert ("do not sum to zero" in said) == warns


def test_each_measurement_has_games_of_its_own_also_after_a_resume(
    tmp_path, monkeypatch, no_reports
):
    seeds, play = [], matches.Engine.match
    monkeypatch.setattr(HighCard, "scripted", lambda _, step: {"action": np.ones(2, int)}, False)

    def spy(engine, agent, opponent, seed, *more):
        seeds.extend([seed] * bool(opponent))
        return play(engine, agent, opponent, seed, *more)

    monkeypatch.setattr(matches.Engine, "match", spy)
    for total in (384, 768):
        self_play.run(
            settings(
                tmp_path, "psro", f"--total_steps={total}", "--bot_episodes=2", "--measurements=20"
            )
        )
    assert len(seeds) == len({*seeds}) == len(rows(tmp_path)) == 4


def test_the_report_shows_the_league(finished, tmp_path):
    report.run(report.Config(runs=[finished], workdir=tmp_path))
    page = (tmp_path / "report.html").read_text()
    for part in ("payoff against each column", "Who trains against", "Family tree", "95% interval"):
        assert part in page
    assert json.loads((finished / "summary.json").read_text())["finished"]


def test_ministar_trains_is_measured_against_the_bot_and_filmed(tmp_path):
    small = ["--game=ministar_zerg", "--team_size=1", "--sight=9", "--pairings=1", "--num_envs=2"]
    small += ["--total_steps=16", "--evaluation_share=0", "--bot_episodes=2", "--clip_seconds=1"]
    summary = self_play.run(settings(tmp_path, "self_play", *small, "--measurements=1"))
    assert summary["win_rate"] + summary["draw_rate"] + summary["loss_rate"] == 1
    assert "<video" in (tmp_path / "report.html").read_text()
    assert agent_files.load(tmp_path).settings == GameSettings(
        "ministar_zerg", team_size=1, sight=9
    )


def test_psro_brings_kuhn_pokers_nash_conv_down(tmp_path, no_reports):
    small = ["--total_steps=6e5", "--timeout_steps=2e4", "--num_envs=512", "--round_iterations=2"]
    small += ["--evaluation_games=2000", "--measurements=1", f"--workdir={tmp_path}"]
    small += ["--checkpoint_seconds=1e6", "--clip_seconds=0"]
    config = parsing.parse(self_play.Config, ["--flagfile=kuhn_poker", *small])
    assert (nash_conv := self_play.run(config)["nash_conv"]) < 0.25  # random play has 0.92
    assert isinstance(runs.load_agent(tmp_path / "population"), Population)
    taken = evaluate.run(evaluate.Config(agent=tmp_path / "population", episodes=2))
    assert taken["nash_conv"] == pytest.approx(nash_conv, abs=1e-6)


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--game=ice_hockey"], "Try --game=ice_hockey_2p"),
        (["--exploiter_steps=9"], "no effect with --measurements=0"),
        (["--exploiter_steps=9", "--measurements=1", "--exploiter_flagfile=no.cfg"], "no.cfg"),
        (["--minibatches=5"], "must divide --num_envs"),
        (["--main_share=0.5"], "no effect on --method=mho"),
        (["--algorithm=q_learning"], "cannot be"),
        (["--snapshot_steps=5"], "no effect on --method=mho"),
        (["--torso=team"], "needs a game of units"),
        (["--init_from=ice_hockey"], "does not fit"),
    ],
)
def test_a_mistake_is_explained(tmp_path, fails, argv, message):
    assert message in fails(self_play, *flags(tmp_path / "run", "mho", *argv))
    assert not (tmp_path / "run").exists()
