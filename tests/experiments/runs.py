"""Tiny training runs, and ways to look at what they leave."""

import json

from experiments import reinforce
from experiments.cli import flagfile, parsing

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


def recipes_of(script):
    return [path for path in sorted(flagfile.SHIPPED.glob("*.cfg")) if _script(path) == script]


def _script(recipe):
    for script in ("demonstrate", "imitate"):
        if f"_{script}" in recipe.stem:
            return script
    if recipe.stem.startswith("diamond_study"):
        return "imitation_study"
    if recipe.stem.startswith(("minicraft", "n64_fighter_league")):
        return "self_play"
    if any(flag.startswith("--init_from=runs/") for _, flag in flagfile.read(recipe)):
        return "fine-tuning"
    if recipe.stem.startswith("ministar_study"):
        return "league_study"
    if recipe.stem.startswith(("ministar", "kuhn", "leduc", "ice_hockey_league")):
        return "self_play"
    league = any(flag.startswith(("--method", "--payoff")) for _, flag in flagfile.read(recipe))
    return "matrix_game" if league else "reinforce"
