"""Measures whether an agent builds what its z asks for."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from experiments.data.demonstrations import strategies
from experiments.evaluation import scores
from experiments.evaluation.matches import Engine
from experiments.evaluation.players import Contestant
from games.contract import Game
from games.strategy import ORDER, edit_distance

_PARTS = ("so_far", "z")


def measure(
    game: Game, players: Sequence[Contestant], sets: Sequence[str], *, episodes: int, seed: int
) -> dict[str, Any]:
    """The agent plays with whole z from each set in turn.

    A row of `edit_distances` has the mean distance from what it built to the z that it was given,
    on the diagonal, and elsewhere to a random z of each other set.
    """
    libraries = [strategies.library([name], game.spec) for name in sets]
    rng, distances, win_rates = np.random.default_rng(seed), [], []
    for library in libraries:
        guided = strategies.guided(game, library, share=1.0, whole=True)
        with Engine(guided, episodes) as engine:
            ends = [
                (
                    *(moment.step.observation[part][ORDER][i, moment.seats[i]] for part in _PARTS),
                    totals,
                )
                for moment in engine.moments(players[0], players[1], seed)
                for i, totals in moment.ended.items()
            ]
        built, given, totals = map(np.array, zip(*ends, strict=True))
        targets = [given if x is library else rng.choice(x.z[ORDER], episodes) for x in libraries]
        distances.append([float(jax.vmap(edit_distance)(built, z).mean()) for z in targets])
        win_rates.append(scores.results(totals, game.spec)["win_rate"])
    found = {"edit_distances": distances, "win_rate_with_each": win_rates}
    return {"z_from": list(sets), "episodes": episodes} | found
