"""Frames per second of the homebrew ROM under random input: wrapped, bare and in stable-retro."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import games
from games.n64 import core, files
from games.people.pads import Pad

_GAME, _WARM_UP = "n64_fighter", 100

# In a process of its own, since it loads the same core with other options.
_RETRO_ENV = """
import sys, time
import stable_retro as retro
retro.data.Integrations.add_custom_path(sys.argv[1])
custom = retro.data.Integrations.CUSTOM_ONLY
env = retro.make("Fighter-N64", retro.State.NONE, custom, render_mode="rgb_array")
env.reset()
for frames in (20, int(sys.argv[2])):
    start = time.perf_counter()
    for _ in range(frames):
        env.step(env.action_space.sample())
print("frames per second:", frames / (time.perf_counter() - start), flush=True)
"""


def wrapped(steps: int, seed: int, workers: int = 1) -> float:
    """A pool with features, rewards and its restarts."""
    game, rng = games.make(_GAME), np.random.default_rng(seed)
    size = (_WARM_UP + steps, workers, 1)
    choices = {head: rng.integers(n, size=size) for head, n in game.spec.actions.items()}
    with contextlib.closing(games.open_pool(game, workers, seed)) as pool:
        pool.reset()
        valid = []
        for index in range(_WARM_UP + steps):
            if index == _WARM_UP:
                start = time.perf_counter()
            valid.append(pool.step({head: each[index] for head, each in choices.items()}).valid)
        seconds = time.perf_counter() - start
    return files.describe(_GAME).frame_skip * int(np.sum(valid[_WARM_UP:])) / seconds


def bare(steps: int, seed: int) -> float:
    """The core alone, in this process. The ROM starts its next match by itself."""
    game, rng = files.describe(_GAME), np.random.default_rng(seed)
    held = []
    for _ in range(_WARM_UP + steps):
        pad = Pad()
        for pads in game.heads().values():
            pad = pad.with_(pads[rng.integers(len(pads))])
        held.append(core.inputs(0, pad))
    with core.Console(files.read_rom(game), [0]) as console:
        for index, inputs in enumerate(held):
            if index == _WARM_UP:
                start = time.perf_counter()
            console.run(inputs, game.frame_skip)
        return game.frame_skip * steps / (time.perf_counter() - start)


def retro_env(frames: int) -> float:
    """stable-retro's `RetroEnv`, with an integration that reads nothing."""
    game = files.describe(_GAME)
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch) / "Fighter-N64").mkdir()
        shutil.copy(game.rom, folder / "rom.z64")
        (folder / "rom.sha").write_text(game.sha1)
        for name, content in {"data": '{"info": {}}', "scenario": "{}", "metadata": "{}"}.items():
            (folder / f"{name}.json").write_text(content)
        command = [sys.executable, "-c", _RETRO_ENV, scratch, str(frames)]
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return float(output.partition("frames per second:")[2].split()[0])
