import dataclasses
import importlib
import re
import sys
import tempfile
from pathlib import Path

import pytest
from absl import flags
from hypothesis import given
from hypothesis import strategies as st

from experiments import reinforce, self_play
from experiments.errors import UserError
from experiments.flags import flagfile, parsing
from experiments.runs.migrations import flags as migrations

SCRIPTS = sorted({p.stem for p in Path(reinforce.__file__).parent.glob("[a-z]*.py")} - {"errors"})
CLEAN = "--total_steps=1000000\n--workdir=runs/café a\n--synchronous\n--discount=0.9\n"
MEANT = reinforce.Config(total_steps=10**6, workdir="runs/café a", synchronous=True, discount=0.9)


def parse(*argv):
    return parsing.parse(reinforce.Config, argv)


def parse_file(folder, content):
    path = folder / "my.cfg"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return parse(f"--flagfile={path}")


@pytest.mark.parametrize(
    "content",
    [
        *(
            CLEAN.encode(code)
            for code in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
        ),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  # why\n\n"),
        CLEAN.replace("\n", " \\\n"),
        CLEAN.replace("\n", " "),
        CLEAN.replace("--", ""),
        CLEAN.replace("--", "\t–"),
        CLEAN.replace("=", " = "),
        CLEAN.replace("=", " "),
        CLEAN.replace("=", ": "),
        CLEAN.replace("total_steps", "total-steps"),
        CLEAN.replace("1000000", "1e6"),
        CLEAN.replace("1000000", "1_000_000"),
        CLEAN.replace("synchronous", "synchronous=TRUE"),
        CLEAN.replace("runs/café a", '"runs/café a"  # quoted'),
        CLEAN.replace("runs/café a", "'runs/café a'").replace("0.9", "“0.9”"),
        "# My run\n// an older note\n--discount=0.5\n" + CLEAN.strip() + "\x1a",
    ],
)
def test_a_flagfile_is_read_as_its_writer_meant(tmp_path, content):
    assert parse_file(tmp_path, content) == MEANT


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--lerning_rate=1", "Did you mean --learning_rate?"),
        ("--algorithm=impla", "Did you mean impala?"),
        ("--discount=0,9", "discount"),
        ("--discount=1.5", "at most 1"),
        ("--discount=nan", "finite"),
        ("--total_steps=1.5", "whole number"),
        ("--total_steps=1e999999999", "whole number"),
        ("--total_steps=1,000", "whole number"),
        ("--total_steps", "total_steps"),
        ("--synchronous=maybe", "synchronous"),
        ('--workdir="runs/a', "quotes"),
        ("[training]", "expected --name=value"),
        ("Ice hockey settings", "no flag --Ice"),
        ("--flagfile=absent.cfg", "no flagfile"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    with pytest.raises(UserError, match=f"my.cfg, line 2: .*{message}"):
        parse_file(tmp_path, f"--seed=1\n{line}\n--seed=2\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("--flagfile=my.cfg", "includes itself"),
        ("#" * 200_000, "limit"),
        (b"PK\3\4\0\0", "not a text"),
    ],
    ids=["cycle", "huge", "binary"],
)
def test_what_is_no_flagfile_is_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        parse_file(tmp_path, content)


def test_later_flags_win_and_includes_are_found_beside_the_file(tmp_path):
    (tmp_path / "base.cfg").write_text("--seed=1\n--width=2\n--lstm=3\n--synchronous")
    (tmp_path / "top.cfg").write_text("--flagfile=base.cfg\n--width=20")
    top = str(tmp_path / "top.cfg")
    config = parse("--seed=9", "--flagfile", top, "--lstm", "30", "--nosynchronous")
    assert (config.seed, config.width, config.lstm, config.synchronous) == (1, 20, 30, False)


def test_a_shipped_flagfile_is_found_by_name_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (
        "ice_hockey_quick",
        "ice_hockey_quick.cfg",
        "experiments/configs/ice_hockey_quick.cfg",
    ):
        assert parse(f"--flagfile={name}").workdir == "runs/ice_hockey_quick"
    with pytest.raises(UserError, match=r"Did you mean ice_hockey_quick\.cfg"):
        parse("--flagfile=ice_hocky_quick.cfg")


@given(
    st.text(st.sampled_from("ab,$\n\udce9 \t#\"'“\\/-–=:é$"), max_size=12),
    st.floats(0, 1e9),
    st.integers(1, 10**15),
)
def test_written_flags_read_back_exactly(text, rate, steps):
    config = reinforce.Config(workdir=text, learning_rate=rate, total_steps=steps, epochs=2)
    with tempfile.TemporaryDirectory() as folder:
        assert parse_file(Path(folder), flagfile.dumps(config)) == config


@given(st.lists(st.text(st.sampled_from('a,"\\[é'), min_size=1, max_size=6), max_size=3))
def test_written_lists_of_paths_read_back_exactly(paths):
    config = reinforce.Config(inventory_heads=paths)
    with tempfile.TemporaryDirectory() as folder:
        assert parse_file(Path(folder), flagfile.dumps(config)) == config


def test_only_a_stored_flagfile_may_have_a_flags_earlier_name(tmp_path):
    (stored := tmp_path / "flags.cfg").write_text("--tables=6")
    assert parsing.parse(self_play.Config, [f"--flagfile={stored}"]) == self_play.Config(pairings=6)
    with pytest.raises(UserError, match="no flag --tables"):
        parsing.parse(self_play.Config, ["--tables=6"])


@pytest.mark.parametrize(
    ("script", "argv", "shown", "hidden"),
    [
        (self_play, [], ["discount=0.99", "minibatches=8"], ["team_size", "ppo_clip", "soups"]),
        (self_play, ["--game=ministar_zerg"], ["team_size=0"], ["camera", "map"]),
        (self_play, ["--method=alphastar"], ["races=1", "main_share="], ["soups"]),
        (self_play, ["--method=relay"], ["payoff_decay=0.998"], ["soups"]),
        (self_play, ["--flagfile=ministar_quick"], ["sight=0.0"], ["fog"]),
        (reinforce, ["--algorithm=mmd"], ["lambda_=0.95", "epochs=3"], ["upgo_weight"]),
        (reinforce, ["--algorithm", "nash_pg"], ["magnet_period=1000", "minibatches=4"], []),
        (reinforce, ["--game=pong"], ["sticky_actions=0.0"], ["sight"]),
        (reinforce, ["--game=no.such:module", "--algorithm=a2c"], ["epochs=1"], ["sight"]),
        (reinforce, ["--lerning_rate=1"], ["learning_rate="], []),
    ],
)
def test_help_shows_the_flags_and_defaults_of_what_is_named(capsys, script, argv, shown, hidden):
    script.main([*argv, "--help"])
    text = capsys.readouterr().out
    assert re.findall(r"(?m)^  --(\w+)", text)[:2] == ["flagfile", "game"]
    assert [flag for flag in shown if f"  --{flag}" not in text] == []
    assert [flag for flag in hidden if f"  --{flag}=" in text] == []


def test_a_default_comes_from_the_game_and_not_from_how_its_name_begins(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "ministar_mine.py").write_text("from games.catch.game import Catch as Game")
    assert self_play.Config(game="ministar_mine:Game").resolved().step_cost == 0
    assert self_play.Config(game="ministar_zerg").resolved().step_cost == 0.02
    assert self_play.Config(game="ministar_zerg", step_cost=0).resolved().step_cost == 0
    assert reinforce.Config(game="ministar_zerg").resolved().step_cost == 0


@pytest.mark.parametrize(
    ("method", "own"), [("psro", 0.99), ("relay", 0.998), ("league:SelfPlay(decay=0.9)", 0.9)]
)
def test_a_scheme_has_its_own_decay_unless_any_is_given(method, own):
    def decay(given):
        return self_play.Config(method=method, payoff_decay=given).resolved().scheme().decay

    assert [*map(decay, (None, 0.99, 0.998, 1))] == [own, 0.99, 0.998, 1]


def test_a_run_that_stored_the_decay_as_its_default_resumes_without_the_flag():
    given = self_play.Config(method="league:SelfPlay(decay=0.9)")
    old, other = (dataclasses.replace(given, payoff_decay=x) for x in (0.99, 1.0))
    assert migrations.as_begun(given, old) == old
    assert migrations.as_begun(given, other) == given


def test_alphastars_objective_has_upgo_unless_it_is_turned_off():
    def weight(*argv):
        return parse(*argv).resolved().objective().upgo_weight

    assert weight("--algorithm=alphastar") == 1
    assert weight("--algorithm=alphastar", "--upgo_weight=0") == weight("--algorithm=impala") == 0


def test_a_config_from_a_notebook_is_checked_and_frozen():
    config = reinforce.Config(total_steps=1e6, workdir=Path("runs/a"))
    assert (repr(config.total_steps), config.workdir) == ("1000000", "runs/a")
    with pytest.raises(dataclasses.FrozenInstanceError):
        config.seed = 1
    with pytest.raises(UserError, match="--num_envs must be at least 1"):
        reinforce.Config(num_envs=0)


def test_a_notebook_kernels_arguments_are_ignored():
    assert parse("-f", "/tmp/kernel-1.json", "--seed=3", "--f=/tmp/kernel-2.json").seed == 3


@pytest.mark.parametrize("name", SCRIPTS)
def test_scripts_define_no_global_flags_and_explain_their_own(name, capsys):
    script = importlib.import_module(f"experiments.{name}")
    for _ in range(2):
        script.main(["--helpfull"])
        text = capsys.readouterr().out
        if hasattr(script.Config, "workdir"):
            assert parsing.parse(script.Config, ["--workdir=x"]).workdir == "x"
    for field in dataclasses.fields(script.Config):
        assert f"  --{field.name}=" in text
        assert re.fullmatch(r"(?!Of |That [a-z]+ at )[\w-]\S* \S+ \S+ .*\.", field.metadata["help"])
    assert f"python experiments/{name}.py" in text
    script.main(["--help"])
    assert len(capsys.readouterr().out.splitlines()) <= 120
    assert "workdir" not in flags.FLAGS


def test_nothing_beside_the_scripts_shadows_a_module():
    beside = {path.stem for path in Path(reinforce.__file__).parent.iterdir()}
    assert not beside & {*sys.stdlib_module_names, "agents", "games", "league", "losses"}


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--total_step=5"], "Did you mean --total_steps?"),
        (["--game=cach"], "Did you mean catch?"),
        (["total_steps=5"], "Unexpected argument"),
        (["--replay_ratio=1"], "no effect on --algorithm=ppo"),
        (["--algorithm=impala", "--value_cloning_weight=1"], "set --replay_ratio"),
        (["--algorithm=impala", "--replay_ratio=1", "--replay_capacity=2"], "must hold at least"),
        (["--algorithm=impala", "--replay_ratio=1", "--replay_capacity=1e12"], "GB"),
        (["--minibatches=5"], "must divide"),
        (["--width=8192", "--seeds=1024"], "The network needs"),
        (["--torso=nature_cnn"], "needs images"),
        (["--init_from=nowhere"], "no agent in nowhere"),
    ],
)
def test_a_mistake_is_refused_before_a_folder_is_made(tmp_path, fails, argv, message):
    assert message in fails(reinforce, f"--workdir={tmp_path / 'run'}", *argv)
    assert not (tmp_path / "run").exists()
