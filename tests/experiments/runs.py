"""Tiny training runs, and ways to look at what they leave."""

import json

import numpy as np

from agents.acting import Record
from experiments import reinforce
from experiments.flags import parsing
from games import TimeStep

TINY = ["--width=8", "--num_envs=4", "--unroll_length=8", "--total_steps=300", "--clip_seconds=0"]
TINY += ["--checkpoint_seconds=0", "--log_steps=1"]
TINY += ["--learning_rate_decay=0"]  # so that runs of all lengths share a program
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


def records_of(timeline, length, players):
    """Of one game, from the first seat's reward and the end of each transition.

    Every other episode is followed by a row in which the game only restarts.
    """
    made, first = [], True
    for reward, last in timeline:
        made += [(reward, last, True, first)] + [(0, False, False, False)] * (
            last and len(made) % 2
        )
        first = last
    made += [(0, False, False, False)] * (-len(made) % length)
    for start in range(0, len(made), length):
        reward, *flags = np.float32(made[start : start + length]).T[..., None]
        reward, (last, moved, first) = (
            reward[..., None] * np.float32([1, -1])[:players],
            np.bool(flags),
        )
        yield Record(TimeStep(None, reward, last, last & False, {}, moved, 0 * reward), first, None)


def report_of(folder):
    """The page's content, without the charting library."""
    return (folder / "report.html").read_text().partition("</main>")[0]
