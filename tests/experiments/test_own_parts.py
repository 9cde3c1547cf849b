"""Parts from outside, by `module:factory`, in the scripts and the studies."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments import (
    demonstrate,
    evaluate,
    export,
    imitation_study,
    matrix_game,
    matrix_study,
    reinforce,
    report,
    runs,
    self_play,
)
from experiments.errors import UserError
from experiments.flags import parsing
from experiments.runs import league_files
from games.outside import factories
from tests.experiments import test_self_play
from tests.experiments.runs import rows, train, weights
from tests.own_parts import Tanh

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("no_reports")]
OWN, CARDS = "tests.own_parts", "--game=tests.toy_games:HighCard"
TORSO, ALGORITHM = f"--torso={OWN}:Tanh(size=5)", f"--algorithm={OWN}:Anchored(weight=0.5)"


def run(script, *argv):
    return script.run(parsing.parse(script.Config, [*map(str, argv)]))


@pytest.fixture
def in_process(monkeypatch):
    """A study's scripts run here, from the flagfiles that their processes would be given."""
    monkeypatch.setattr("experiments.studies.study.Study.compare", lambda *_: None)
    monkeypatch.setattr(
        "experiments.studies.worker.Worker.run",
        lambda _, config, flags: run(sys.modules[type(config).__module__], f"--flagfile={flags}"),
    )


LITERALS = (
    st.integers() | st.booleans() | st.text(max_size=5) | st.lists(st.floats(0, 1), max_size=2)
)


@given(st.dictionaries(st.sampled_from(["a", "b_2", "width"]), LITERALS))
def test_a_factory_gets_its_arguments(arguments):
    text = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    assert factories.load(f"builtins:dict({text})", UserError)() == arguments


def test_a_bare_word_is_text_and_nothing_is_evaluated():
    assert factories.load("builtins:dict(a=relu,b=false)", UserError)() == {"a": "relu", "b": False}
    for arguments in ("(a=print(1))", "(a=1)(2)", "(**{})", "(a=)"):
        with pytest.raises(UserError, match="Cannot read the arguments"):
            factories.load(f"builtins:dict{arguments}", UserError)


def test_a_torso_and_an_objective_train_with_seeds_and_resume(tmp_path):
    flags = [TORSO, ALGORITHM, "--seeds=2"]
    train(tmp_path / "whole", *flags)
    for total in (150, 300):
        train(tmp_path / "parts", *flags, f"--total_steps={total}")
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole")
    last = rows(tmp_path / "parts")[-1]
    assert (last["seen"], last["gap"] > 0) == (last["updates"] - 6.5, True)
    assert len(runs.load_metrics(tmp_path / "parts")["mean_return/1"]) == len(
        rows(tmp_path / "parts")
    )
    agent = runs.load_agent(tmp_path / "parts/agent/seed_1", torso=f"{OWN}:Tanh")
    assert agent.architecture.torso == Tanh(size=5)


def test_a_folder_imports_only_the_torso_that_is_named(tmp_path, fails, monkeypatch):
    source = "from tests.own_parts import Tanh as make\n"
    (tmp_path / "planted_torso.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    train(folder := tmp_path / "run", "--torso=planted_torso:make(size=5)", "--total_steps=1")
    del sys.modules["planted_torso"]
    out = f"--workdir={tmp_path / 'out'}"
    for script, flag in {
        evaluate: "agent",
        export: "agent",
        reinforce: "init_from",
        demonstrate: "demonstrator",
    }.items():
        assert "add --torso=planted_torso:make" in fails(script, f"--{flag}={folder}", out)
    assert "contradict" in fails(reinforce, f"--workdir={folder}")
    run(report, f"--workdir={folder}")
    for other in (TORSO, "--torso=planted_torso:make(size=6)"):
        assert "add --torso=" in fails(evaluate, f"--agent={folder}", other)
    (tmp_path / "moved_torso.py").write_text(source)
    assert runs.load_agent(folder, torso="moved_torso:make").architecture.torso == Tanh(size=5)
    assert "planted_torso" not in sys.modules
    assert (
        run(evaluate, f"--agent={folder}", "--torso=planted_torso:make", "--episodes=2")["steps"]
        == 12
    )


def test_a_scheme_and_a_meta_solver_decide_whom_a_learner_meets(tmp_path):
    argv = test_self_play.flags(
        tmp_path, f"{OWN}:Oldest(snapshot_steps=200)", "--evaluation_share=0"
    )
    run(self_play, *argv, TORSO, "--total_steps=600")
    played = league_files.load_sampled(tmp_path).games[0]
    assert (len(played), np.flatnonzero(played).tolist()) == (4, [1])
    trainer, state = test_self_play.founded(
        tmp_path / "b", "fsp", f"--meta_solver={OWN}:newest_solver"
    )
    state, _ = trainer.step(state)
    assert trainer.scheme.plan(state.league).opponents.tolist() == [[0, 0, 1]]


def test_matrix_games_and_their_study_take_schemes_and_solvers(tmp_path):
    (solver := tmp_path / "solver.cfg").write_text(
        f"--method=psro\n--meta_solver={OWN}:newest_solver"
    )
    variants = [f"{OWN}:Oldest(snapshot_steps=2,decay=1.0)", str(solver), "psro"]
    argv = ["--games=disc", "--seeds=1", "--iterations=12", "--updates=1", f"--workdir={tmp_path}"]
    [found] = run(matrix_study, f"--variants={','.join(variants)}", *argv)["at_iterations"].values()
    assert list(found) == variants
    # Best replies to the first player alone never find the equilibrium.
    oldest, _, psro = (each["iqm"] for each in found.values())
    assert oldest > 1 > 1e-6 > psro


def test_an_opponent_may_be_a_function_or_have_a_memory(tmp_path):
    def score(agent, opponent):
        summary = run(
            evaluate,
            CARDS,
            f"--agent={OWN}:{agent}",
            f"--opponent={OWN}:{opponent}",
            "--episodes=130",
        )
        return summary["min_return"], summary["max_return"]

    assert score("always(2)", "always(choice=1)") == (3, 3)
    assert score("always(0)", "Counting") == (-2, -2)
    recorded = run(
        demonstrate,
        CARDS,
        f"--demonstrator={OWN}:Counting",
        f"--opponent={OWN}:always(2)",
        "--episodes=3",
        f"--workdir={tmp_path}",
    )
    assert recorded["mean_return"] == -2


def test_a_study_trains_again_when_its_demonstrations_have_grown(tmp_path, in_process):
    (tmp_path / "copy.cfg").write_text(f"{TORSO}\n--batch_size=4\n--epochs=2\n--held_out=0")
    (tmp_path / "tune.cfg").write_text("--num_envs=4\n--unroll_length=8\n--total_steps=1")
    demos, study = tmp_path / "demos", tmp_path / "study"
    argv = [
        f"--demonstrations={demos}",
        f"--imitations={tmp_path / 'copy.cfg'}",
        f"--variants={tmp_path / 'tune.cfg'}",
    ]
    found = []
    for episodes in (4, 4, 8):
        run(
            demonstrate,
            "--game=catch",
            "--demonstrator=random",
            f"--episodes={episodes}",
            f"--workdir={demos}",
        )
        run(
            imitation_study, *argv, "--seeds=1", "--episodes=2", "--workers=1", f"--workdir={study}"
        )
        found.append((rows(study / "copy-0")[-1]["steps"], weights(study / "tune-0")))
    assert found[0] == found[1]
    assert found[0][0] < 96 <= found[2][0]
    assert weights(study / "tune-0.outdated_1") == found[0][1] != found[2][1]
    assert len([*study.glob("*.outdated_*")]) == 2


@pytest.mark.parametrize(
    ("script", "argv", "message"),
    [
        (reinforce, ["--torso=mpl"], "It is one of auto, mlp, residual_mlp"),
        (reinforce, ["--algorithm=dqn"], "alphazero, module:factory"),
        (self_play, ["--method=league"], "relay, module:factory"),
        (matrix_game, ["--meta_solver=lp"], "It is one of nash,"),
        (matrix_study, ["--variants=pspro"], "may also be self_play, fsp"),
        (reinforce, ["--torso=no_such_module:f"], "Cannot import 'no_such_module'"),
        (reinforce, [f"--torso={OWN}:Tan"], "Did you mean Tanh?"),
        (reinforce, [f"--torso={OWN}:Tanh(depth=2)"], "unexpected keyword argument 'depth'"),
        (reinforce, [f"--torso={OWN}:Anchored"], "must return a flax.linen module"),
        (reinforce, [f"--torso={OWN}:flat_torso"], "must give features [N, D]"),
        (reinforce, [f"--algorithm={OWN}:Counting"], "must return an objective"),
        (matrix_game, ["--game=disc", f"--method={OWN}:Tanh"], "must return a league.Scheme"),
        (
            matrix_game,
            ["--game=disc", f"--meta_solver={OWN}:broken_solver"],
            "must return a mixture",
        ),
        (evaluate, [CARDS, f"--agent={OWN}:always(3)"], "chose an illegal action"),
        (evaluate, [CARDS, f"--agent={OWN}:always(0.5)"], "must give 25 integers"),
    ],
)
def test_a_mistake_is_explained(tmp_path, fails, script, argv, message):
    assert message in fails(script, *argv, f"--workdir={tmp_path}")
