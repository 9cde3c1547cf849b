"""Tiny training runs, and ways to look at what they leave."""

import json

import numpy as np

from experiments import reinforce
from experiments.flags import parsing
from games import TimeStep

TINY = ["--width=8", "--num_envs=4", "--unroll_length=8", "--total_steps=300", "--clip_seconds=0"]
TINY += ["--checkpoint_seconds=0", "--log_steps=1"]
TIMINGS = ("seconds", "steps_per_second", "memory_mb")


def train(workdir, *argv):
    return reinforce.run(parsing.parse(reinforce.Config, [*TINY, f"--workdir={workdir}", *argv]))


def rows(workdir):
    """The metrics that do not depend on the machine. A torn row raises."""
    lines = (workdir / "metrics.jsonl").read_text().splitlines()
    return [{k: v for k, v in json.loads(line).items() if k not in TIMINGS} for line in lines]


def weights(workdir):
    return (workdir / "agent" / "params.safetensors").read_bytes()


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"]
    return {path: path.read_bytes() for path in files}


def unrolls_of(timeline, length, players):
    """The steps of one game, from the first seat's reward and the end of each transition."""
    made = [(0, False, False)]
    for reward, last in timeline:
        made += [(reward, last, True)] + [(0, False, False)] * last
    made += [(0, False, True)] * (-(len(made) - 1) % length)
    for start in range(0, len(made) - 1, length):
        reward, last, valid = np.float32(made[start : start + length + 1]).T[..., None]
        reward, everyone = reward * np.float32([1, -1])[:players], np.ones(players)
        last, valid = last * everyone > 0, valid * everyone > 0
        yield TimeStep(None, reward, last, last & False, {}, valid, 0 * reward)
