"""Flagfiles can be found, name their scripts, and run as the stages of a recipe."""

import json
from pathlib import Path

import pytest

from experiments import matrix_game, recipes, reinforce, self_play
from experiments.flags import flagfile, parsing
from tests.experiments.runs import rows

pytestmark = pytest.mark.usefixtures("no_reports")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "folder",
    [
        "",
        "ministar/",
        "experiments/configs/",
        "experiments/configs/ministar/",
        f"{flagfile.SHIPPED}/",
    ],
)
def test_a_shipped_flagfile_is_found_with_its_folder_or_without(folder):
    assert flagfile.find(f"{folder}ministar_quick.cfg") == flagfile.shipped()["ministar_quick"]


def test_no_two_shipped_flagfiles_share_a_name():
    assert len(flagfile.shipped()) == len([*flagfile.SHIPPED.rglob("*.cfg")]) > 100


def test_the_wrong_script_names_the_right_one(fails):
    Path("mine.cfg").write_text("--flagfile=mho_paper")
    assert "is for matrix_game.py, and not for self_play.py" in fails(
        self_play, "--flagfile=mine.cfg"
    )
    assert "is for recipes.py" in fails(matrix_game, "--flagfile=microrts")
    Path("mine.cfg").write_text("--script=reinforce.py\n--width=8")
    assert parsing.parse(reinforce.Config, ["--flagfile=mine.cfg"]).width == 8


def test_the_list_has_a_line_for_each_recipe_and_any_time(capsys):
    recipes.main([])
    *lines, summary = capsys.readouterr().out.splitlines()
    listed = {line.split()[0]: line.split()[1:] for line in lines if line.startswith(" ")}
    assert [*listed] == [*flagfile.shipped()]
    assert json.loads(summary) == {"recipes": len(listed)}
    assert all(words[0].endswith(".py") and words[-1].endswith(".") for words in listed.values())
    assert listed["diamond"][:3] == ["recipes.py", "70", "min"]
    assert listed["atari_accelerator"][:2] == ["reinforce.py", "atari_pixels"]


@pytest.mark.long
def test_a_recipe_goes_on_from_the_stage_that_failed_and_repeats_none(monkeypatch):
    network = "--script=reinforce --game=catch --width=8 --num_envs=4 --clip_seconds=0"
    Path("first.cfg").write_text(f"{network} --total_steps=50 --workdir=runs/first")
    Path("both.cfg").write_text(
        "--script=recipes\n--stage=first.cfg\n"
        "--stage=second=first.cfg+init_from=runs/first+workdir=runs/second"
    )
    config, whole, begun = recipes.Config(stage="both.cfg"), reinforce.run, []

    def run(config):
        begun.append(config.workdir)
        if len(begun) == 2:
            raise KeyboardInterrupt
        return whole(config)

    monkeypatch.setattr(reinforce, "run", run)
    with pytest.raises(KeyboardInterrupt):
        recipes.run(config)
    summary = recipes.run(config)
    assert [stage["name"] for stage in summary["stages"]] == ["first", "second"]
    assert recipes.run(config) == summary
    assert begun == ["runs/first", "runs/second", "runs/second"]

    Path("first.cfg").write_text(f"{network} --total_steps=500 --workdir=runs/first")
    recipes.run(config)
    assert rows(Path("runs/first"))[-1]["steps"] >= 500
    assert Path("runs/second.outdated_1").is_dir()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("--width=8", "needs a --script"),
        ("--script=errors", "needs a --script"),
        ("--script=recipes --stage=mine.cfg", "one of its own stages"),
        ("--script=recipes --stage=diamond+seed=1", "only a single stage takes --seed=1"),
        ("--script=recipes --stage=diamond_demonstrate --stage=diamond_bth", "mean diamond_both"),
        ("--script=recipes --stage=diamond_demonstrate --stage=diamond_both+widht=1", "--width"),
    ],
)
def test_a_bad_recipe_is_refused_before_any_stage(fails, text, message):
    Path("mine.cfg").write_text(text)
    assert message in fails(recipes, "mine.cfg")
    assert not Path("runs").exists()
