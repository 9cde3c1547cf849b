"""The manual's examples run, and its links lead somewhere."""

import ast
import pkgutil
import re
import runpy
from pathlib import Path

import pytest

from experiments import self_play
from experiments.flags import flagfile
from tests.experiments.runs import rows

pytestmark = pytest.mark.long

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {
    f"{page.stem}-{index}": code
    for page in PAGES
    for index, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs_and_prints_its_result(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[name], {"__name__": "__main__"})
    assert capsys.readouterr().out


def league_with(name, tmp_path, monkeypatch, *more):
    """The rows of a run whose flags name the manual's example with this class or function."""
    (code,) = [code for code in EXAMPLES.values() if re.search(rf"(class|def) {name}\(", code)]
    (tmp_path / f"own_{name}.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    flags = ["--game=tests.toy_games:HighCard", "--width=4", "--num_envs=40", "--unroll_length=3"]
    flags += [
        "--round_iterations=2",
        "--evaluation_share=0",
        "--measurements=0",
        "--clip_seconds=0",
    ]
    for steps in (1200, 2400):  # the second command resumes
        self_play.main([*flags, *more, f"--total_steps={steps}", f"--workdir={tmp_path / 'run'}"])
    return rows(tmp_path / "run")


def test_the_manuals_main_agent_has_three_quarters_of_the_games(tmp_path, monkeypatch, no_reports):
    last = league_with("Favoured", tmp_path, monkeypatch, "--method=own_Favoured:Favoured")[-1]
    assert last["learner_0/steps"] / last["steps"] == pytest.approx(0.75, abs=0.02)


def test_the_manuals_population_drops_its_lowest_learning_rate(tmp_path, monkeypatch, no_reports):
    first, *_, last = league_with("PBT", tmp_path, monkeypatch, "--method=own_PBT:PBT(period=180)")
    assert first["learner_0/settings/learning_rate"] == pytest.approx(0.1)
    assert min(last[f"learner_{i}/settings/learning_rate"] for i in range(4)) > 0.1
    assert last["median_rate"] > first["median_rate"]


def test_the_manuals_bonus_drives_the_learners_apart(tmp_path, monkeypatch, no_reports):
    flags = ["--method=mho", "--algorithm=own_diverse:diverse(weight=20)", "--learning_rate=0.03"]
    first, *_, last = league_with("diverse", tmp_path, monkeypatch, *flags)
    assert first["diversity"] < 0.5 < last["diversity"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\(([^)# ]*)#?([^) ]*)\)", page.read_text("utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_map_of_the_papers_names_real_functions_and_flagfiles():
    names = re.findall(r"`([\w.]+)`", (ROOT / "docs/papers.md").read_text("utf-8"))
    assert len(names) > 50
    for name in {*names} - {"parallel_n64"}:
        (pkgutil.resolve_name if "." in name else flagfile.find)(name)


def test_the_map_of_the_papers_names_only_what_the_code_uses():
    packages = ("agents", "experiments", "games", "league", "losses")
    paths = (path for package in packages for path in (ROOT / package).rglob("*.py"))
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text("utf-8")))]
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    used |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    cited = re.findall(r"`[\w.]+\.(\w+)`", (ROOT / "docs/papers.md").read_text("utf-8"))
    assert not {*cited} - used


def test_the_readme_lists_every_page_and_no_missing_one_is_mentioned():
    pages = {page.name for page in PAGES[1:]}
    assert {*re.findall(r"docs/(\w+\.md)", PAGES[0].read_text("utf-8"))} == pages
    for folder in ("agents", "colabs", "experiments", "games", "league", "losses"):
        for path in (ROOT / folder).rglob("*"):
            if path.suffix in (".py", ".cfg", ".ipynb"):
                assert {*re.findall(r"docs/(\w+\.md)", path.read_text("utf-8"))} <= pages, path


def test_the_api_reference_is_up_to_date():
    page = runpy.run_path(ROOT / "docs/make_api.py")["page"]()
    assert page == (ROOT / "docs/api.md").read_text("utf-8"), "run `python docs/make_api.py`"
