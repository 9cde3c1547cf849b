"""The manual's examples run, and its links lead somewhere."""

import ast
import pkgutil
import re
import runpy
from pathlib import Path

import pytest

from experiments.flags import flagfile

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
