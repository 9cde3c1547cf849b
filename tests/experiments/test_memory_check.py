"""A run is measured against the memory of the device that it would use."""

from types import SimpleNamespace

import jax
import psutil
import pytest

import agents
import games
from experiments.errors import UserError
from experiments.flags import checks


@pytest.mark.parametrize(
    ("platform", "stats", "devices", "fits", "owner"),
    [
        ("gpu", {"bytes_limit": 8e9}, 1, 4e9, "the H100's 8.0"),
        ("gpu", {"bytes_limit": 80e9}, 1, 40e9, "the H100's 80.0"),
        ("gpu", {"bytes_limit": 8e9}, 4, 16e9, "the H100's 8.0"),
        ("gpu", None, 1, 10e9, "this machine's 20.0"),
        ("cpu", {"bytes_limit": 8e9}, 4, 10e9, "this machine's 20.0"),
    ],
)
def test_the_steps_may_take_half_of_the_memory(monkeypatch, platform, stats, devices, fits, owner):
    spec = games.Spec(observation=jax.ShapeDtypeStruct((995,), "uint8"), actions={"action": 1})
    trainer = SimpleNamespace(
        network=agents.make_network(spec, agents.Architecture(width=4)),
        devices=SimpleNamespace(count=devices, warning=""),
    )
    device = SimpleNamespace(platform=platform, device_kind="H100", memory_stats=lambda: stats)
    monkeypatch.setattr(jax, "local_devices", lambda: [device])
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=20e9))
    steps = fits / 1000  # the bytes of an observation and of one action's logit and mask
    checks.check_memory(trainer, spec, 0.99 * steps, 1)
    with pytest.raises(UserError, match=f"half of {owner} GB"):
        checks.check_memory(trainer, spec, 1.01 * steps, 1)
