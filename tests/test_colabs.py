"""The notebooks run in a real kernel, at a small size."""

import importlib
import re
from pathlib import Path

import nbclient
import nbformat
import pytest

pytestmark = pytest.mark.long

NOTEBOOKS = sorted((Path(__file__).parents[1] / "colabs").glob("*.ipynb"))


def pictures(notebook):
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    return sum("image/png" in output.get("data", ()) for output in outputs)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_draws_the_pictures_that_it_shows(path, tmp_path, monkeypatch):
    monkeypatch.setenv("SCRIMMAGE_SIZE", "0.001")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    shown = pictures(notebook)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=900)
    assert pictures(notebook) == shown > 0
    if "hockey" in path.stem:  # the paper's best game is +17
        assert int(re.search(r"The shipped agent: \+(\d+)", nbformat.writes(notebook))[1]) > 17


def test_the_notebooks_share_one_install_cell():
    assert len({nbformat.read(path, as_version=4).cells[1].source for path in NOTEBOOKS}) == 1


def test_an_idea_reaches_its_figure_in_under_80_lines_of_public_names():
    [path] = (path for path in NOTEBOOKS if "idea" in path.stem)
    cells = nbformat.read(path, as_version=4).cells[2:]
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    assert len(code.splitlines()) < 80  # blank lines and comments too
    modules = {name: name for name in ("agents", "games", "league", "losses")}
    modules |= {name: f"experiments.{name}" for name in ("evaluation", "training")}
    for module, name in re.findall(rf"\b({'|'.join(modules)})\.(\w+)", code):
        assert name in importlib.import_module(modules[module]).__all__
