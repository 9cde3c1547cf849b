import importlib.util
import os
import runpy
import tempfile
from pathlib import Path

import hypothesis
import pytest

# Tests share compiled programs with their subprocesses, and leave the user's cache alone.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", f"{tempfile.gettempdir()}/scrimmage-test-cache")
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
# A GPU's default precision for float32 products is too coarse for the tolerances here.
os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "highest")
# Tests spend far longer compiling than running.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true "
    "--xla_cpu_parallel_codegen_split_count=1",
)
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# Every Python that a test starts loads the same settings.
runpy.run_path(str((_STARTUP := Path(__file__).with_name("startup")) / "sitecustomize.py"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(_STARTUP)]))

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")

needs_n64 = pytest.mark.skipif(
    not importlib.util.find_spec("stable_retro"), reason="the n64 extra is not installed"
)


def pytest_collection_modifyitems(items):
    """The longest files start first, so that no core is left alone with one at the end."""
    longest = ("test_recipes", "test_cluster", "test_colabs", "test_learning", "test_self_play")
    items.sort(key=lambda item: (*longest, item.path.stem).index(item.path.stem))


@pytest.fixture(autouse=True, scope="module")
def _room_to_compile():
    """The whole suite compiles more programs than one process can hold."""
    from experiments.runs import process  # JAX reads the environment above when it is imported

    process.make_room()


@pytest.fixture(autouse=True, scope="module")
def _own_cores(request):
    """Workers are faster on cores of their own. A file marked `all_cores` tests what needs more."""
    import jax

    if not hasattr(request.config, "workerinput") or not hasattr(os, "sched_setaffinity"):
        yield
        return
    worker, cores = request.config.workerinput, sorted(os.sched_getaffinity(0))
    index, count = int(worker["workerid"].removeprefix("gw")), worker["workercount"]
    os.sched_setaffinity(0, cores[index % count :: count] or cores)
    jax.devices()  # starts XLA's threads, which keep to those cores for good
    if request.node.get_closest_marker("all_cores"):
        os.sched_setaffinity(0, cores)
    yield
    os.sched_setaffinity(0, cores)


@pytest.fixture
def no_reports(monkeypatch):
    """For runs whose page nobody reads."""
    monkeypatch.setattr("experiments.reports.live.LiveReport._write", lambda *_: None)
    monkeypatch.setattr("experiments.reports.page.write", lambda *_: None)


@pytest.fixture
def fails(capsys):
    """Runs a script's `main`, expects a clean refusal, and returns its message."""

    def run(script, *argv):
        with pytest.raises(SystemExit) as exit_:
            script.main([str(argument) for argument in argv])
        assert exit_.value.code == 1
        captured = capsys.readouterr()
        assert captured.out == ""
        return captured.err

    return run


@pytest.fixture
def published():
    """The payoff tables of Czarnecki et al., which are not ours to ship."""
    folder = Path(__file__).parents[2] / "shared" / "data" / "payoffs"
    if not folder.is_dir():
        pytest.skip("the published payoff tables are not beside the checkout")
    return folder


def cut_atari_short(patch, steps=100):
    """A whole game of Ice Hockey has thousands of steps, and takes several seconds."""
    from games.atari import game

    whole = game.emulators
    patch.setattr(game, "emulators", lambda *a, **named: whole(*a, **named | {"max_steps": steps}))
