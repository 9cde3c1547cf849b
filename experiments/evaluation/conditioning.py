"""Measures whether an agent builds what its z asks for."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from experiments.data.demonstrations import strategies
from experiments.evaluation import scores
from experiments.evaluation.matches import Contestant, Referee
from games.contract import Game
from games.strategy import ORDER, edit_distance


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
        with Referee(guided, episodes=episodes, seed=seed) as referee:
            built, given, totals = _play(referee, *players)
        targets = [given if x is library else rng.choice(x.z[ORDER], episodes) for x in libraries]
        distances.append([float(jax.vmap(edit_distance)(built, z).mean()) for z in targets])
        win_rates.append(scores.results(totals, game.spec)["win_rate"])
    found = {"edit_distances": distances, "win_rate_with_each": win_rates}
    return {"z_from": list(sets), "episodes": episodes} | found


def _play(referee: Referee, agent: Contestant, opponent: Contestant) -> list[np.ndarray]:
    """For each episode: the agent's build order, the one that it was given, and both scores."""
    ends, running = [], np.zeros(())
    for step, _, _, seats, counts, _ in referee.moments(agent, opponent):
        running = running * step.valid[:, None] + step.reward
        built, given = (step.observation[part][ORDER] for part in ("so_far", "z"))
        for index in np.flatnonzero(step.last & counts):
            own = (index, seats[index])
            ends.append((built[own], given[own], np.roll(running[index], -seats[index])))
    return [np.array(column) for column in zip(*ends, strict=True)]
