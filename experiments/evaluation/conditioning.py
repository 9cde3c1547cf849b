"""Measures whether an agent builds what its z asks for."""

import collections
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from experiments.data.demonstrations import strategies
from experiments.evaluation import scores
from experiments.evaluation.matches import Engine, Moment
from experiments.evaluation.players import Contestant
from games.contract import Game
from games.strategy import ORDER, Z, edit_distance


def measure(
    game: Game, players: Sequence[Contestant], sets: Sequence[str], *, episodes: int, seed: int
) -> dict[str, Any]:
    """The agent plays with whole z from each set in turn.

    A row of `edit_distances` has the mean distance from what it built to the z that it was given,
    on the diagonal, and elsewhere to a random z of each other set. A row of `built_rates` has, for
    each kind of unit, the share of episodes in which it was built, and `asked_rates` the share in
    which z had it.
    """
    libraries = [strategies.library([name], game.spec) for name in sets]
    rng, found = np.random.default_rng(seed), collections.defaultdict(list)
    for library in libraries:
        guided = strategies.guided(game, library, share=1.0, whole=True)
        with Engine(guided, episodes) as engine:
            ends = [
                (*(_of_agent(moment, index, part) for part in ("so_far", "z")), totals)
                for moment in engine.moments(players[0], players[1], seed)
                for index, totals in moment.ended.items()
            ]
        own, given, totals = jax.tree.map(lambda *leaves: np.stack(leaves), *ends)
        targets = [
            given[ORDER] if x is library else rng.choice(x.z[ORDER], episodes) for x in libraries
        ]
        distances = (jax.vmap(edit_distance)(own[ORDER], target).mean() for target in targets)
        found["edit_distances"].append([*map(float, distances)])
        found["built_rates"].append(own["built"].mean(axis=0).tolist())
        found["asked_rates"].append(given["built"].mean(axis=0).tolist())
        found["win_rate_with_each"].append(scores.results(totals, game.spec)["win_rate"])
    return {"z_from": list(sets), "episodes": episodes} | found


def _of_agent(moment: Moment, index: int, part: str) -> Z:
    return jax.tree.map(lambda x: x[index, moment.seats[index]], moment.step.observation[part])
