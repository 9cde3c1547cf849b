import json
import pickle

import jax
import numpy as np
import pytest
import safetensors.numpy
from scipy.stats import entropy

import league
from experiments import benchmark, matrix_game, matrix_study, report
from experiments.flags import parsing
from experiments.flags.schemes import METHODS, SchemeFlags, make_scheme
from experiments.runs import league_files
from experiments.training.exact_oracle import ExactOracle, best_reply
from games import matrix
from tests.experiments.runs import contents, report_of, rows

pytestmark = pytest.mark.long


def run(workdir, *argv):
    return matrix_game.run(parsing.parse(matrix_game.Config, [f"--workdir={workdir}", *argv]))


def table(tmp_path, payoff):
    np.save(tmp_path / "game.npy", payoff)
    return f"--payoff={tmp_path / 'game.npy'}"


def test_an_update_moves_half_way_to_the_best_reply_to_those_below():
    payoff = matrix.random(12)
    oracle = ExactOracle(
        payoff, True, league.Hierarchy(learners=2, meta_solver="uniform"), 0.5, False
    )
    state = oracle.init(jax.random.key(0))
    lowest, highest, frozen = oracle.distinct(state.policies)
    replies = np.eye(12)[(payoff @ np.stack([frozen, frozen + lowest]).T).argmax(axis=0)]
    after = oracle.distinct(oracle.step(state)[0].policies)
    np.testing.assert_allclose(after, [*(replies + np.stack([lowest, highest])) / 2, frozen])


def test_the_entropy_term_is_a_bonus_and_the_reply_maximises_it():
    rng = np.random.default_rng(0)
    gains = rng.normal(size=4)
    candidates = np.vstack([best_reply(gains, 0.5), rng.dirichlet(np.ones(4), 10_000)])
    assert (candidates @ gains + 0.5 * entropy(candidates, axis=1)).argmax() == 0


@pytest.mark.parametrize("method", [name for name in METHODS if name != "relay"])
@pytest.mark.parametrize("columns", [9, 5])
def test_the_summary_is_true_of_the_stored_population(tmp_path, method, columns):
    payoff = 30 * matrix.random(9)[:, :columns]
    summary = run(tmp_path / "run", table(tmp_path, payoff), f"--method={method}", "--iterations=8")
    strategy = json.loads((tmp_path / "run/agent/strategy.json").read_text())
    for figure, name in (("nash_conv", "nash_mixture"), ("final_policy_nash_conv", "final_policy")):
        row, column = np.array(strategy["row"][name]), np.array(strategy["column"][name])
        assert summary[figure] == pytest.approx(max(payoff @ column) - min(row @ payoff), abs=1e-9)

    stored = league_files.load(tmp_path / "run")
    first, second = stored.side == 0, stored.side == stored.side.max()
    meta = stored.policies[first, :9] @ payoff @ stored.policies[second, -columns:].T
    np.testing.assert_allclose(
        stored.payoffs[np.ix_(first, second)], meta / abs(payoff).max(), atol=1e-9
    )
    assert league.nash_conv(meta, stored.mixture[first], stored.mixture[second]) < 1e-6
    learners = (stored.learner == np.arange(len(first))).sum()
    assert summary["updates"] == 8 * learners
    assert stored.side.any() == (columns != 9)


@pytest.mark.usefixtures("no_reports")
@pytest.mark.parametrize("name", ["rps", "blotto_5_3", "blotto_5_4", "blotto_10_4", "kuhn_poker"])
def test_mho_solves_the_published_games(tmp_path, published, name):
    assert run(tmp_path, f"--payoff={published / name}.npy")["nash_conv"] <= 1e-4


@pytest.mark.parametrize("payoff", [matrix.blotto(), matrix.random(30)[:10, 10:], np.zeros((1, 1))])
def test_mho_solves_generated_games(tmp_path, payoff):
    assert run(tmp_path / "run", table(tmp_path, payoff))["nash_conv"] <= 1e-4


@pytest.mark.usefixtures("no_reports")
def test_self_play_cycles_where_its_population_does_not(tmp_path):
    summary = run(tmp_path, "--game=disc", "--method=self_play", "--iterations=30")
    assert summary["nash_conv"] < 0.01 < 0.3 < summary["final_policy_nash_conv"]


@pytest.mark.usefixtures("no_reports")
@pytest.mark.parametrize("method", ["mho", "psro_rn", "alphastar"])
def test_a_resumed_league_goes_on_as_if_undisturbed(tmp_path, method):
    flags = ["--game=random", "--size=20", f"--method={method}"]
    run(tmp_path / "whole", *flags, "--iterations=14")
    stopped = run(tmp_path / "parts", *flags, "--iterations=7")
    assert stopped["players"] >= 3 + stopped["updates"] / 7 + 1
    run(tmp_path / "parts", f"--flagfile={tmp_path / 'parts/flags.cfg'}", "--iterations=14")
    assert rows(tmp_path / "whole") == rows(tmp_path / "parts")
    whole, parts = (tmp_path / name / league_files.NAME for name in ("whole", "parts"))
    np.testing.assert_equal(*map(safetensors.numpy.load_file, (whole, parts)))


def test_a_run_knows_its_game_by_content(tmp_path, fails):
    flag, folder = table(tmp_path, matrix.disc(5)), tmp_path / "run"
    run(folder, flag, "--iterations=2")
    moved = (tmp_path / "game.npy").rename(tmp_path / "moved.npy")
    assert run(folder, f"--payoff={moved}", "--iterations=3")["iterations"] == 3
    before = contents(folder)
    flag = table(tmp_path, matrix.disc(5, seed=1))
    assert "another game" in fails(matrix_game, flag, f"--workdir={folder}")
    assert contents(folder) == before


def test_the_report_shows_the_league_and_keeps_labels_as_text(tmp_path, capsys):
    path = tmp_path / "rates.csv"
    path.write_text("<script>Cup\n;$\\a$;_b\n$\\a$;0,5;0,3\n_b;0,7;0,5\n")
    matrix_game.main([f"--payoff={path}", f"--workdir={tmp_path / 'a'}", "--iterations=3"])
    output = capsys.readouterr()
    assert "Converted win rates" in output.err
    assert json.loads(output.out.splitlines()[-1])["nash_conv"] < 0.2
    page = report_of(tmp_path / "a")
    assert page.count("The exact NashConv of the population.</figcaption>") == 1
    for text in ("Nash average", "Elo", "Converted win rates", "&lt;script&gt;Cup"):
        assert text in page
    assert "<script>" not in page

    run(tmp_path / "b", f"--payoff={path}", "--iterations=1", "--seed=1")
    both = report.Config(runs=[tmp_path / "a", tmp_path / "b"], workdir=tmp_path)
    assert list(report.run(both)["runs"]) == ["a", "b"]
    assert report_of(tmp_path).count("<h2>Payoffs in ") == 2


def test_the_papers_ablations_switch_what_their_names_say():
    def parts(name):
        scheme = make_scheme(parsing.parse(matrix_game.Config, [f"--flagfile={name}"]).resolved())
        assert (scheme.learners, scheme.plateau) == (3, league.Plateau(threshold=0.03))
        assert scheme.meta_solver == "fictitious_play"
        return scheme.share_data, scheme.start == "soup", scheme.entropy == (0.1, 0.2)

    for missing in ("", "_no_he", "_no_ms", "_no_ms_he", "_no_po_he"):
        assert parts(f"mho_paper{missing}") == tuple(x not in missing for x in ("po", "ms", "he"))


def test_alphastars_flags_give_the_papers_rules_or_the_pseudocodes():
    flags = {"method": "alphastar", "snapshot_steps": 2e9, "timeout_steps": 4e9}
    assert make_scheme(SchemeFlags(**flags).resolved()) == league.AlphaStar()
    scheme = make_scheme(SchemeFlags(**flags, alphastar_rules="pseudocode").resolved())
    assert scheme.league_exploiter_rule == league.SnapshotRule(
        min_steps=2e9, timeout=4e9, reset_chance=0.25
    )
    assert 0.1 < scheme.curriculum_below < 0.1001


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ([], "Give either --payoff"),
        (["--game=blotto", "--payoff=a.csv"], "Give either --payoff"),
        (["--game=bloto"], "Did you mean blotto?"),
        (["--game=disc", "--method=psro-rn"], "Did you mean psro_rn?"),
        (["--game=disc", "--coins=3"], "--coins has no effect on disc"),
        (["--game=disc", "--method=fsp", "--soups"], "--soups has no effect"),
        (["--game=disc", "--method=alphastar", "--snapshot_steps=99"], "at least --snapshot_steps"),
        (["--game=blotto", "--coins=1000", "--fields=100"], "limit of 5,000"),
        (["--flagfile=alphastar888"], "no payoff file spinning_top_payoffs.pkl"),
    ],
)
def test_a_mistake_is_explained(fails, tmp_path, argv, message):
    assert message in fails(matrix_game, f"--workdir={tmp_path / 'run'}", *argv)
    assert not (tmp_path / "run").exists()


@pytest.mark.usefixtures("no_reports")
def test_a_study_repeats_single_runs_at_equal_iterations_and_at_equal_updates(tmp_path):
    flag = table(tmp_path, matrix.random(15))
    (tmp_path / "copy.pkl").write_bytes(pickle.dumps(matrix.random(15)))
    budgets = {"iterations": 6, "updates": 12, "seeds": 2, "workdir": tmp_path / "study"}
    config = matrix_study.Config(
        payoffs=tmp_path, games=(), variants=("psro", "mho_paper"), **budgets
    )
    summary = matrix_study.run(config)
    assert list(summary["at_updates"]) == ["copy"]

    for budget, variant, recipe, iterations in [
        ("at_iterations", "psro", "--method=psro", 6),
        ("at_updates", "psro", "--method=psro", 12),
        ("at_updates", "mho_paper", "--flagfile=mho_paper", 4),
    ]:
        flags = [flag, recipe, f"--iterations={iterations}"]
        runs = [run(tmp_path / f"{iterations}_{s}", *flags, f"--seed={s}") for s in (0, 1)]
        result = summary[budget]["copy"][variant]
        assert [result["min"], result["max"]] == sorted(each["nash_conv"] for each in runs)

    stamps = {path: path.stat().st_mtime_ns for path in (tmp_path / "study/results").iterdir()}
    assert matrix_study.run(config) == summary
    assert stamps == {path: path.stat().st_mtime_ns for path in stamps}


@pytest.mark.parametrize("name", ["league", "matrix_game"])
def test_the_benchmarks_run(name):
    summary = benchmark.run(benchmark.Config(only=name, rounds=1, length=0.02))
    assert summary["ratio"] == pytest.approx(summary["ours"] / summary["theirs"])
