"""Sweeps, and the tables and figures of a study."""

import contextlib
import csv
import hashlib
import json
import math
import shutil
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments import (
    evaluate,
    imitate,
    imitation_study,
    league_study,
    matrix_study,
    reinforce,
    self_play,
)
from experiments.evaluation.estimates import estimate
from experiments.flags import flagfile, parsing
from experiments.flags.sweep import grid
from experiments.reports import comparison, records, tables
from experiments.runs import agent_files, files
from experiments.runs.specs import GameSettings
from experiments.studies import jobs
from experiments.studies.variants import places, split
from tests.experiments.test_self_play import TINY

pytestmark = [pytest.mark.long, pytest.mark.all_cores]


def test_a_sweep_runs_each_value_and_seed_in_one_process_and_ranks_them(tmp_path):
    (tmp_path / "parts.py").write_text(
        "import os, pathlib, games\n"
        "def game():\n"
        "    print('a game may print', end='')\n"
        f"    (pathlib.Path({str(tmp_path)!r}) / f'{{os.getpid()}}.pid').touch()\n"
        "    return games.make('catch')\n"
    )
    flags = ["--game=parts:game", "--sweep=learning_rate=0,0.01", "--seeds=2", "--workers=1"]
    flags += ["--total_steps=12000", "--width=16", f"--workdir={tmp_path / 'sweep'}"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
        printed = subprocess.check_output([sys.executable, reinforce.__file__, *flags], text=True)
    summary = json.loads(printed)
    idle, learning = (each["mean_return"] for each in summary["variants"].values())
    assert max(idle) < -0.2 < 0.2 < min(learning)
    assert len([*tmp_path.glob("*.pid")]) == 1
    assert (tmp_path / "sweep" / "curves.pdf").read_bytes().startswith(b"%PDF")
    assert "learning_rate=0.01" in "".join(
        ElementTree.parse(tmp_path / "sweep/curves.svg").getroot().itertext()
    )
    with (tmp_path / "sweep" / "results.csv").open() as file:
        last = [*csv.DictReader(file)][-1]
    assert [float(last["value_1"]), float(last["value_2"])] == learning
    assert last["low_to_high"] == "range"
    assert "95%" not in (tmp_path / "sweep" / "report.html").read_text()


def test_a_worker_ends_with_a_parent_that_is_killed(tmp_path):
    (tmp_path / "stuck.py").write_text(
        "import os, pathlib, time\n"
        "def game():\n"
        "    pathlib.Path(f'{os.getpid()}.pid').touch()\n"
        "    time.sleep(300)\n"
    )
    flags = ["--game=stuck:game", "--sweep=width=8,16", "--workers=1", "--workdir=sweep"]
    with subprocess.Popen([sys.executable, reinforce.__file__, *flags], cwd=tmp_path) as parent:
        while not (found := [*tmp_path.glob("*.pid")]) and parent.poll() is None:
            time.sleep(0.1)
        worker = psutil.Process(int(found[0].stem))
        assert worker.ppid() == parent.pid
        parent.kill()
    with contextlib.suppress(psutil.NoSuchProcess):  # in a container, nobody may reap it
        deadline = time.monotonic() + 20
        while worker.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                worker.kill()
                pytest.fail("The worker outlived its parent.")
            time.sleep(0.1)


def counted(config, store):
    """How often `config` has run, after it is asked for once more."""

    def compute(_):
        with (store.parent / "count").open("a") as file:
            file.write(".")
        if config.workdir:
            files.write_json(Path(config.workdir) / "summary.json", {"finished": True})
        return {"runs": len((store.parent / "count").read_text())}

    return jobs.once(config, store, compute)["runs"]


@pytest.mark.parametrize("flag", ["fixed_players", "opponents", "init_from"])
def test_a_run_trains_again_once_an_agent_that_it_names_is_replaced(tmp_path, flag):
    config = self_play.Config(workdir=tmp_path / "run", **{flag: tmp_path / "rival"})
    counts = []
    for race in ("terran", "terran", "zerg", "terran"):
        shutil.copytree(
            agent_files.SHIPPED / f"ministar_{race}", tmp_path / "rival", dirs_exist_ok=True
        )
        counts.append(counted(config, tmp_path / "results"))
    assert counts == [1, 1, 2, 3]
    assert len([*tmp_path.glob("run.outdated_*")]) == 2
    shutil.rmtree(tmp_path / "run")
    assert counted(config, tmp_path / "results") == 4


@pytest.mark.parametrize(("race", "is_stale"), [("terran", False), ("zerg", True)])
def test_a_released_study_still_knows_the_inputs_of_its_runs(tmp_path, race, is_stale):
    """It kept a digest of the files of the agent that a run began from."""
    then = (agent_files.SHIPPED / "ministar_terran/params.safetensors").read_bytes()
    digest = hashlib.sha256(ascii((then,)).encode()).hexdigest()[:20]
    files.write(tmp_path / "results/run.inputs", digest)
    (tmp_path / "run").mkdir()
    config = self_play.Config(workdir=tmp_path / "run", init_from=f"ministar_{race}")
    counted(config, tmp_path / "results")
    assert (tmp_path / "run.outdated_1").exists() == is_stale


def test_an_exploiter_trains_again_once_its_flagfile_has_changed(tmp_path):
    config, counts = evaluate.Config(exploiter_flagfile=tmp_path / "learn.cfg"), []
    for text in ("--epochs=1", "--epochs=1  # the same", "--epochs=2"):
        (tmp_path / "learn.cfg").write_text(text)
        counts.append(counted(config, tmp_path / "results"))
    assert counts == [1, 1, 2]


def test_a_league_study_takes_the_flags_of_self_play(tmp_path, capsys):
    (common := tmp_path / "common.cfg").write_text("--width=8\n--muon\n--total_steps=7\n--lstm=4")
    argv = [f"--common={common}", "--width=32", "--nomuon", "--total_steps=3e6", "--pairings=6"]
    config = parsing.parse(league_study.Config, argv)
    run = league_study._settings(config, "kuhn_poker", "psro", {})
    assert (run.width, run.muon, run.total_steps, run.lstm) == (32, False, 3_000_000, 4)
    assert "--pairings=6\n" in flagfile.dumps(run)
    assert league_study._settings(config, "kuhn_poker", "psro+width=16", {}).width == 16
    assert "psro runs with --width=16, and not the study's 32" in capsys.readouterr().err


def test_an_imitation_study_gives_each_trainer_its_flags():
    config = imitation_study.Config(width=24, batch_size=2, learning_rate=0.5)
    start = imitation_study._imitation(config, "diamond_imitate")
    [(_, run)] = imitation_study._variants(
        config, "diamond_both", GameSettings("obtain_diamond"), imitate.Config()
    )
    assert (start.width, start.batch_size, start.learning_rate) == (24, 2, 2e-3)
    assert (run.width, run.learning_rate) == (0, 0.5)


def test_a_matrix_study_takes_the_flags_of_its_games_and_its_oracle(tmp_path):
    sizes = {"iterations": 2, "updates": 1, "seeds": 1, "workdir": tmp_path}
    matrix_study.run(
        matrix_study.Config(games="disc", variants="psro", size=5, learning_rate=0.25, **sizes)
    )
    assert "--learning_rate=0.25\n" in next(tmp_path.glob("results/*.cfg")).read_text()
    assert "--size=5" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("variant", "parts"),
    [
        ("psro+width=8", ("psro", "psro", ["--width=8"])),
        ("wide=psro+width=8+lstm=2", ("wide", "psro", ["--width=8", "--lstm=2"])),
        ("my:scheme(size=2)", ("my:scheme(size=2)", "my:scheme(size=2)", [])),
        ("own=my:scheme(size=2)+init_from=", ("own", "my:scheme(size=2)", ["--init_from="])),
        ("runs/lr=3/flags.cfg", ("flags", "runs/lr=3/flags.cfg", [])),
    ],
)
def test_a_variant_has_a_name_a_first_part_and_flags(variant, parts):
    assert split(variant) == parts


def test_a_run_that_fails_gives_its_reason(fails, tmp_path):
    flags = ["--game=no_such_game", "--sweep=width=8,16", "--workers=1", f"--workdir={tmp_path}"]
    assert "There is no game 'no_such_game'" in fails(reinforce, *flags)


def test_a_leagues_table_holds_the_ends_of_the_curves_that_its_figure_shows(tmp_path, monkeypatch):
    monkeypatch.setattr("experiments.studies.worker.Worker.run", lambda _, c, __: self_play.run(c))
    monkeypatch.setattr("experiments.reports.page.write", lambda *_: None)
    flags = [*TINY, "--game=kuhn_poker", "--measurements=2", "--bot_episodes=16", "--workers=1"]
    flags += ["--sweep=method=pfsp,fsp", "--total_steps=400", "--evaluation_share=0"]
    config = parsing.parse(self_play.Config, [*flags, f"--workdir={tmp_path}"])
    results = self_play.run(config)["variants"]
    runs = {name: records.read([tmp_path / f"{places([name])[name]}-0"]) for name in results}
    assert results["method=fsp"]["population_nash_conv"] == [
        runs["method=fsp"][0].summary["nash_conv"]
    ]
    ends, curves, *_ = comparison.picture(
        results, runs, {"population_nash_conv": "nash_conv"}
    ).figure.axes
    assert curves.get_title().startswith(ends.get_title())
    assert [line.get_ydata()[-1] for line in curves.lines[::2]] == pytest.approx(
        [line.get_xdata()[0] for line in ends.lines[::2]]
    )


@given(st.lists(st.integers(1, 64), min_size=1, max_size=4, unique=True), st.integers(1, 3))
def test_repeated_sweeps_multiply_and_survive_a_flagfile(widths, count):
    parts = [f"own:loss(a={index},b=2)" for index in range(count)]
    argv = [f"--sweep=width={','.join(map(str, widths))}", f"--sweep=algorithm={','.join(parts)}"]
    config = parsing.parse(reinforce.Config, argv)
    expected = [{"width": width, "algorithm": part} for width in widths for part in parts]
    assert [*grid(reinforce.Config, config.sweep).values()] == expected
    lines = [flag for line in flagfile.dumps(config).splitlines() for flag in flagfile._split(line)]
    assert parsing.parse(reinforce.Config, [f"--{k}={v}" for k, v in lines]) == config


@given(st.lists(st.text(max_size=4), unique=True))
def test_different_names_get_different_folders(names):
    found = places(names).values()
    assert len({place.lower() for place in found}) == len(names)
    assert not any("/" in place for place in found)


@given(st.lists(st.floats(-9, 9), min_size=2, max_size=7))
def test_only_five_seeds_or_more_get_an_interval(values):
    assert ("95%" in tables.caption({"a": {"b": values}})) == (len(values) >= 5)
    if len(values) < 5:
        assert tables.cell("b", values)[1].count(",") == len(values) - 1
        assert [*estimate(values).values()][1:] == [min(values), max(values)]


def test_close_values_get_enough_digits():
    assert tables.cell("cross_play", [0.5031, 0.5043]) == ("0.5037", "0.5031, 0.5043")


def test_names_stay_text_in_latex_and_in_a_spreadsheet():
    results = {r"=[a]_\input{b}%": {"exploitability": [0.0, 0.0], "x": [math.pi]}}
    written = tables.as_files("t", results | {"<a|b>": {"x": [1.0]}})
    assert rb"{=[a]\_\textbackslash input\{b\}\%} & no exploit found & 3.14 \\" in written["t.tex"]
    assert b"\"'=[a]" in written["t.csv"]
    assert rb"{\textless{}a\textbar{}b\textgreater{}}" in written["t.tex"]


def test_a_study_crosses_its_variants_with_the_sweep():
    config = league_study.Config(
        variants=["psro", "mho+lstm=4+learning_rate=1e+2"], sweep=["width=8", "16"]
    )
    variants = league_study._variants(config)
    assert [*variants] == ["psro width=8", "psro width=16", "mho width=8", "mho width=16"]
    run = league_study._settings(config, "kuhn_poker", *variants["mho width=16"])
    assert (run.method, run.width, run.lstm, run.learning_rate) == ("mho", 16, 4, 100)


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ("8,16", "starts with a flag"),
        ("widht=8,16", "Did you mean --width"),
        ("width=8,eight", "whole number"),
        ("width=8,8.0", "twice"),
        ("seed=1,2", "set --seeds"),
        ("algorithm=ppo,a2c,ppo_clip=0.1", "no effect on --algorithm=a2c"),
        (",".join(f"{f}=1,2,3,4,5,6,7" for f in ("width", "lstm", "epochs")), "the limit is 256"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(fails, tmp_path, sweep, message):
    assert message in fails(reinforce, f"--sweep={sweep}", f"--workdir={tmp_path / 'sweep'}")
    assert not (tmp_path / "sweep").exists()
