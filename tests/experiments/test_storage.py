"""Checkpoints, metrics and agent files on their own."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agents
from experiments.errors import UserError
from experiments.runs import agent_files, checkpoints, metrics
from experiments.runs.migrations import format_2
from experiments.runs.specs import GameSettings
from tests.experiments.runs import contents
from tests.toy_games import Lock


def tree(number):
    return {"weights": jnp.full(4, float(number)), "key": jax.random.key(number), "count": number}


def stored_files(folder):
    """Largest first, so the first holds the arrays' bytes."""
    return sorted(contents(folder), key=lambda path: -path.stat().st_size)


def spoil(folder):
    (path := stored_files(folder)[0]).write_bytes(path.read_bytes()[:10])


def assert_same(found, wanted):
    def plain(leaf):
        if isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
            return str(leaf.dtype), jax.random.key_data(leaf).tolist()
        array = np.asarray(leaf)
        return type(leaf), array.dtype, array.shape, array.tolist()

    assert jax.tree.structure(found) == jax.tree.structure(wanted)
    assert [*map(plain, jax.tree.leaves(found))] == [*map(plain, jax.tree.leaves(wanted))]


def test_every_kind_of_leaf_comes_back_as_it_was(tmp_path):
    def state(n):
        return {
            "half": jnp.full(8, n, jnp.bfloat16),
            "keys": (jax.random.split(jax.random.key(n)), jax.random.key(n, impl="rbg")),
            "scalars": [n * 2**40, n / 3, bool(n), None, jnp.uint8(n)],
            "host": [np.arange(6.0).reshape(2, 3).T * n, np.array(n), np.full(3, bool(n))],
            "empty": [jnp.zeros((0, 3), jnp.bfloat16), np.zeros((2, 0), bool)],
        }

    checkpoints.save(tmp_path, 1, state(3), {"pair": (1, float("inf")), "name": "é"})
    found, notes = checkpoints.restore(tmp_path, state(0))
    assert_same(found, state(3))
    assert notes == {"pair": [1, float("inf")], "name": "é"}


@pytest.mark.parametrize("name", ["Thesis [2026]", "a*b?", "back\\slash", "100%25 #1", "é {x} |:&"])
def test_a_folder_may_have_any_name_and_a_relative_path(tmp_path, monkeypatch, capfd, name):
    monkeypatch.chdir(tmp_path)
    checkpoints.save(Path(name), 1, tree(1), {})
    assert_same(checkpoints.restore(Path(name), tree(0))[0], tree(1))
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert not any(bytes(tmp_path) in content for content in contents(tmp_path).values())
    Path(name).rename("moved")
    assert_same(checkpoints.restore(Path("moved"), tree(0))[0], tree(1))
    assert capfd.readouterr() == ("", "")


def test_a_notebook_saves_and_restores_inside_its_event_loop(tmp_path):
    async def cell():
        checkpoints.save(tmp_path, 1, tree(1), {})
        return checkpoints.restore(tmp_path, tree(0))[0]

    assert_same(asyncio.run(cell()), tree(1))


def test_a_growing_field_gets_back_the_keys_that_were_added_to_its_dicts(tmp_path):
    added = {"rate": np.ones(3), "loss.weight": np.arange(3), "../é/": np.zeros((3, 0))}
    stored = {"league": (added, {"deep": {"new": np.array(2.0)}}), "rest": {"a": 1, "b": 2}}
    checkpoints.save(tmp_path, 1, stored, {})
    like = {"league": ({"rate": np.zeros(1)}, {"deep": {}}), "rest": {"a": 0}}
    found, _ = checkpoints.restore(tmp_path, like, ["league"])
    assert_same(found, stored | {"rest": {"a": 1}})
    assert [*like["league"][0]] == ["rate"]
    with pytest.raises(UserError, match=r"does not fit this run at league\.0\.rate"):
        checkpoints.restore(tmp_path, like)


@pytest.mark.parametrize("fault", ["flip", "cut", "delete"])
def test_damage_to_any_file_never_gives_a_wrong_state(tmp_path, fault):
    def state(n):
        return tree(n) | {"large": np.arange(5000.0) * n, "empty": np.zeros((0, 2))}

    for step in (1, 2):
        checkpoints.save(tmp_path / "whole", step, state(step), {"steps": step})
    noticed = []
    for number, original in enumerate(stored_files(tmp_path / "whole" / "2")):
        folder = shutil.copytree(tmp_path / "whole", tmp_path / str(number))
        path = folder / original.relative_to(tmp_path / "whole")
        content = bytearray(path.read_bytes())
        content[middle := len(content) // 2] ^= 1
        path.write_bytes(content if fault == "flip" else content[:middle])
        if fault == "delete":
            path.unlink()
        found, notes = checkpoints.restore(folder, state(0))
        assert_same(found, state(notes["steps"]))
        noticed.append((folder / "2.damaged").exists())
    assert noticed[0]


@pytest.mark.parametrize("room", [500, 100_000])
@pytest.mark.long
def test_a_write_that_finds_no_room_raises_one_error_and_keeps_the_last(tmp_path, room):
    checkpoints.save(tmp_path, 1, tree(1), {})
    before = contents(tmp_path)
    code = f"""
import numpy, pathlib, resource, sys
from experiments.runs import checkpoints
resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))
try:
    checkpoints.save(pathlib.Path(sys.argv[1]), 2, [numpy.ones(20_000)] * 50, {{}})
except OSError as error:
    print(error)
"""
    command = [sys.executable, "-B", "-c", code, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout.endswith("File too large\n")
    assert (result.stderr, contents(tmp_path)) == ("", before)


def test_changed_notes_are_noticed(tmp_path):
    checkpoints.save(tmp_path, 1, tree(1), {"steps": 77777777777})
    path = tmp_path / "1" / "checkpoint.json"
    path.write_text(path.read_text().replace("77777777777", "77777777776"))
    with pytest.raises(UserError, match="CRC"):
        checkpoints.restore(tmp_path, tree(0))


def test_a_checkpoint_cannot_lead_the_reader_out_of_its_folder(tmp_path):
    for name in ("linked", "named"):
        checkpoints.save(tmp_path / name, 1, tree(1), {})
    inside = tmp_path / "linked" / "1" / "arrays" / "manifest.ocdbt"
    inside.symlink_to(inside.rename(tmp_path / "outside"))
    with pytest.raises(UserError, match="holds a link"):
        checkpoints.restore(tmp_path / "linked", tree(0))

    path = tmp_path / "named" / "1" / "arrays" / "_METADATA"
    metadata = json.loads(path.read_text().replace("weights", "../../../outside"))
    path.write_text(json.dumps(metadata | {"use_ocdbt": False}))
    with pytest.raises(UserError, match="not an OCDBT store"):
        checkpoints.restore(tmp_path / "named", tree(0))


def test_a_later_format_is_refused_and_left_alone(tmp_path):
    for step in (1, 2):
        checkpoints.save(tmp_path, step, tree(step), {})
    (tmp_path / "2" / "checkpoint.json").write_text(json.dumps({"format": checkpoints.FORMAT + 1}))
    with pytest.raises(UserError, match="upgrade Scrimmage"):
        checkpoints.restore(tmp_path, tree(0))
    assert checkpoints.steps(tmp_path) == [1, 2]


def test_bfloat16_is_kept_from_format_2(tmp_path):
    np.savez(tmp_path / "arrays.npz", w=np.full(8, 3, jnp.bfloat16))
    restored = format_2.read(tmp_path)["w"]
    assert (restored.dtype, restored.tolist()) == (jnp.bfloat16, [3] * 8)


def test_an_empty_or_partial_folder_is_not_the_latest_step(tmp_path):
    checkpoints.save(tmp_path, 10, tree(1), {"note": 1})
    (tmp_path / "20").mkdir()
    (tmp_path / ".partial" / "arrays").mkdir(parents=True)
    state, notes = checkpoints.restore(tmp_path, tree(0))
    assert (state["weights"][0], state["key"], state["count"]) == (1, jax.random.key(1), 1)
    assert notes == {"note": 1}
    checkpoints.save(tmp_path, 20, tree(2), {})
    assert checkpoints.steps(tmp_path) == [10, 20]


def test_saving_an_older_step_is_an_error(tmp_path):
    checkpoints.save(tmp_path, 10, tree(1), {})
    with pytest.raises(ValueError, match="step 5"):
        checkpoints.save(tmp_path, 5, tree(1), {})


def test_a_damaged_checkpoint_is_set_aside_unless_it_is_the_last(tmp_path):
    for step in (1, 2):
        checkpoints.save(tmp_path, step, tree(step), {})
    spoil(tmp_path / "2")
    assert checkpoints.restore(tmp_path, tree(0))[0]["count"] == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1", "2.damaged"]
    spoil(tmp_path / "1")
    before = contents(tmp_path)
    with pytest.raises(UserError, match="Every checkpoint is damaged"):
        checkpoints.restore(tmp_path, tree(0))
    assert contents(tmp_path) == before


@pytest.mark.long
def test_a_checkpoint_from_two_devices_loads_on_one(tmp_path):
    code = (
        "import jax, pathlib, sys; from experiments.runs import checkpoints;"
        "halves = jax.NamedSharding(jax.make_mesh((2,), ('x',)), jax.P('x'));"
        "w = jax.device_put(jax.numpy.arange(4.0), halves); assert len(w.devices()) == 2;"
        "checkpoints.save(pathlib.Path(sys.argv[1]), 1, {'w': w}, {})"
    )
    two = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    subprocess.run([sys.executable, "-c", code, tmp_path], env=two, check=True)
    assert checkpoints.restore(tmp_path, {"w": jnp.zeros(4)})[0]["w"].tolist() == [0, 1, 2, 3]


@given(st.integers(0, 5), st.data())
def test_metrics_cut_at_any_byte_resume_without_torn_or_double_rows(checkpoint, data):
    lines = [json.dumps({"steps": step, "loss": 0.5}) + "\n" for step in range(1, 7)]
    whole = "".join(lines)
    cut = data.draw(st.integers(len("".join(lines[:checkpoint])), len(whole)))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "metrics.jsonl"
        path.write_text(whole[:cut])
        log = metrics.MetricsLog(path.parent, checkpoint)
        for line in lines[checkpoint:]:
            log.append(json.loads(line))
        assert path.read_text() == whole


def test_a_damaged_row_in_the_middle_is_named(tmp_path):
    (tmp_path / "m").write_text('\ufeff{"steps": 1}\r\n\r\nnonsense\r\n{"steps": 2}\r\n')
    with pytest.raises(UserError, match="line 3"):
        metrics.read(tmp_path / "m")


@pytest.fixture
def agent(tmp_path):
    architecture = agents.Architecture(width=8, lstm=4)
    params = agents.make_network(Lock.spec, architecture).init(jax.random.key(0))
    agent = agents.Agent(spec=Lock.spec, architecture=architecture, params=params, epsilon=0.1)
    agent_files.save(tmp_path, agent, GameSettings("lock"), steps=0)
    return agent


def test_an_agent_reads_back_whole(tmp_path, agent):
    path = tmp_path / "agent.json"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    loaded = agent_files.load(tmp_path).agent
    assert (loaded.spec, loaded.architecture, loaded.epsilon) == (
        agent.spec,
        agent.architecture,
        0.1,
    )
    jax.tree.map(np.testing.assert_array_equal, loaded.params, agent.params)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("agent.json", b'"format": 1', b'"format": 7', "format 7"),
        ("agent.json", b'"width": 8', b'"width": 9', "does not match"),
        ("agent.json", b'"mlp"', b'"os.system"', "damaged"),
        ("agent.json", b'"mlp"', b'"os:getcwd"', "add --torso=os:getcwd"),
        ("agent.json", b'"spec"', b'"speck"', "damaged"),
        ("agent.json", b"{", b"", "damaged"),
        ("params.safetensors", b"F32", b"", "damaged"),
    ],
)
def test_a_damaged_agent_is_explained(tmp_path, agent, name, old, new, message):
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes().replace(old, new))
    with pytest.raises(UserError, match=message):
        agent_files.load(tmp_path)
