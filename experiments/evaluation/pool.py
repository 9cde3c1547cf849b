"""An agent's results against each of several opponents."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy
from tqdm import tqdm

from experiments.evaluation import matches
from experiments.evaluation.players import Contestant


def play(
    engine: matches.Engine, agent: Contestant, opponents: Mapping[str, Contestant], seed: int
) -> dict[str, Any]:
    """`aggregate` is the mean return over the opponents, less the most that one of them wins.

    That is the score of Lanctot et al., "Population-based Evaluation in Repeated
    Rock-Paper-Scissors as a Benchmark for Multiagent Reinforcement Learning". The `interval` is
    the mean return's.
    """
    each = {
        name: engine.summary(agent, opponent, matches.seed_for(seed, index), progress=False)
        for index, (name, opponent) in enumerate(tqdm(opponents.items(), unit="opponent"))
    }
    first, worst = next(iter(each.values())), min(each, key=lambda name: each[name]["mean_return"])
    names = [name for name in first if name == "mean_return" or name.endswith("_rate")]
    found: dict[str, Any] = {n: float(np.mean([x[n] for x in each.values()])) for n in names}
    found["interval"] = None
    if first["episodes"] > 1:
        error = np.linalg.norm([x["std_return"] for x in each.values()]) / len(each)
        margin = float(scipy.stats.norm.ppf(0.975) * error / np.sqrt(first["episodes"]))
        found["interval"] = [found["mean_return"] - margin, found["mean_return"] + margin]
    loss = -each[worst]["mean_return"]
    found |= {"worst_opponent": worst, "worst_loss": loss, "aggregate": found["mean_return"] - loss}
    return {"episodes": first["episodes"]} | found | {"opponents": each}
