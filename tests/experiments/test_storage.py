"""Checkpoints, metrics and agent files on their own."""

import json
import os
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
from experiments.runs.specs import GameSettings
from tests.experiments.runs import contents
from tests.toy_games import Lock


def tree(number):
    return {"weights": jnp.full(4, float(number)), "key": jax.random.key(number), "count": number}


def spoil(folder):
    (path := folder / "arrays.npz").write_bytes(path.read_bytes()[:10])


def test_a_changed_bit_is_noticed_and_bfloat16_is_kept(tmp_path):
    checkpoints.save(tmp_path, 1, {"w": jnp.full(8, 3, jnp.bfloat16)}, {})
    restored = checkpoints.restore(tmp_path, like := {"w": jnp.zeros(8, jnp.bfloat16)})[0]["w"]
    assert (restored.dtype, restored.tolist()) == (jnp.bfloat16, [3] * 8)
    path = tmp_path / "1" / "arrays.npz"
    path.write_bytes(path.read_bytes().replace(b"@" * 16, b"@" * 15 + b"A"))
    with pytest.raises(UserError, match="CRC"):
        checkpoints.restore(tmp_path, like)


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
        log = metrics.MetricsLog(path.parent, checkpoint, tensorboard=False)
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
