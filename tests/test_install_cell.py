"""The notebooks' install cell, on made-up machines. Nothing is installed."""

import importlib.metadata
import importlib.util
import json
import shlex
import sys
from pathlib import Path
from unittest import mock

import jax
import pytest
from IPython.core.inputtransformer2 import TransformerManager
from IPython.utils.text import DollarFormatter

NOTEBOOK = min((Path(__file__).parents[1] / "colabs").glob("*.ipynb"))
CELL = "".join(json.loads(NOTEBOOK.read_text("utf-8"))["cells"][1]["source"])
GPU, NO_DRIVER = "echo 'GPU 0: Tesla T4'", "echo 'NVIDIA-SMI has failed'; exit 9"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="JAX has CUDA only on Linux")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the cell, and returns what it asked pip to install and whether it restarted Python."""

    def run(nvidia_smi=None, modules=(), source="", versions=None):
        if nvidia_smi:
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{nvidia_smi}\n")
            (tmp_path / "nvidia-smi").chmod(0o755)
        installed, names, shell = [], {}, mock.Mock()

        def magic(name, line):
            words = shlex.split(DollarFormatter().format(line, **names))
            assert [name, *words[:2]] == ["pip", "install", "--quiet"]
            installed.extend(words[2:])

        shell.run_line_magic = magic
        code = TransformerManager().transform_cell(CELL.replace('= ""', f"= {source!r}", 1))
        version = importlib.metadata.version
        with monkeypatch.context() as patch:
            patch.setenv("PATH", str(tmp_path))
            patch.setattr("IPython.get_ipython", lambda: shell)
            patch.setattr(importlib.util, "find_spec", lambda name: name in modules)
            patch.setattr(
                importlib.metadata, "version", lambda n: (versions or {}).get(n) or version(n)
            )
            exec(code, names)
        return installed, shell.kernel.do_shutdown.called

    return run


@pytest.mark.parametrize(
    ("nvidia_smi", "modules", "expected"),
    [
        (None, ["jax_cuda12_plugin"], "jax"),
        (NO_DRIVER, ["jax_cuda12_plugin"], "jax"),
        (GPU, [], "jax[cuda12]"),
        (GPU, ["jax_cuda12_plugin"], "jax[cuda12]"),
        (GPU, ["jax_cuda13_plugin"], "jax[cuda13]"),
    ],
)
def test_a_gpu_gets_the_matching_plugin_in_the_same_install(run, nvidia_smi, modules, expected):
    assert run(nvidia_smi, modules) == (["..", expected], False)


def test_the_source_is_the_given_one_or_else_colabs_upload(run, monkeypatch):
    colab = mock.Mock(upload=lambda: {"a wheel.whl": b""})
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    monkeypatch.setitem(sys.modules, "google.colab.files", colab)
    assert run(GPU)[0] == ["a wheel.whl", "jax[cuda12]"]
    assert run(GPU, source="git+file:///repo")[0] == ["git+file:///repo", "jax[cuda12]"]


def test_nothing_is_installed_twice(run):
    assert run(GPU, ["league"]) == ([], False)


@pytest.mark.parametrize("name", ["numpy", jax.__name__])
def test_python_restarts_if_a_loaded_library_was_upgraded(run, name):
    assert run(versions={name: "99"})[1]
