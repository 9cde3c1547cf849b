"""The measures of whole leagues in Figure 3 of AlphaStar's paper.

Vinyals et al., "Grandmaster level in StarCraft II using multi-agent reinforcement learning".
"""

import functools
from collections.abc import Sequence

import numpy as np

import league
from agents import Agent
from agents.networks.seating import stack
from experiments.evaluation import scores
from experiments.evaluation.jax_players import Members
from experiments.evaluation.matches import Engine
from games import JaxGame
from games.contract import Game

MAX_PLAYERS = 32
"""Of a larger league, so many are taken at even distances."""


def compare(
    game: Game,
    players: Sequence[Agent],
    past: Sequence[Agent],
    rivals: Sequence[Agent],
    *,
    episodes: int,
    seed: int,
) -> dict[str, float]:
    """Two win rates, in which a draw is half a win. Each pair of players has so many episodes.

    `relative_population_performance` is that of the equilibrium between `players` and `rivals`.
    `lowest_against_past` is the mean over a main agent's snapshots, the `past`, of each one's
    lowest against any before it.
    """
    players, past, rivals = map(_thinned, (players, past, rivals))
    at_once = 512 if isinstance(game, JaxGame) else 32
    with Engine(game, MAX_PLAYERS**2 * episodes, at_once=at_once, opening_moves=0) as engine:
        meet = functools.partial(_payoffs, game, engine, episodes, seed)
        payoff = meet(players, rivals, np.ones((len(players), len(rivals)), bool))
        found = {"relative_population_performance": league.relative_population_performance(payoff)}
        if len(past) > 1:
            payoff = meet(past, past, np.tri(len(past), k=-1, dtype=bool))
            found["lowest_against_past"] = float(np.nanmin(payoff[1:], axis=1).mean())
    return {name: (1 + payoff) / 2 for name, payoff in found.items()}


def _thinned(players: Sequence[Agent]) -> list[Agent]:
    places = np.linspace(0, len(players) - 1, min(len(players), MAX_PLAYERS))
    return [players[round(place)] for place in places]


def _payoffs(
    game: Game,
    engine: Engine,
    episodes: int,
    seed: int,
    rows: Sequence[Agent],
    columns: Sequence[Agent],
    wanted: np.ndarray,
) -> np.ndarray:
    """The `wanted` cells, and NaN. They share one match, whose shapes are always the same."""

    def side(agents: Sequence[Agent], places: np.ndarray) -> Members:
        params = stack([agents[i % len(agents)].params for i in range(MAX_PLAYERS)])
        places = np.resize(places, MAX_PLAYERS**2)
        chances = np.eye(MAX_PLAYERS, dtype=np.float32)[places, None].repeat(2, axis=1)
        races = np.array([agent.race for agent in agents], np.int32)[places]
        return Members(agents[0].network, params, chances, races, episodes)

    ours, theirs = map(side, (rows, columns), np.nonzero(wanted))
    totals, _ = engine.play(ours, theirs, seed, episodes=int(wanted.sum()) * episodes)
    payoff = np.full(wanted.shape, np.nan)
    payoff[wanted] = scores.outcome(totals, game.spec).reshape(-1, episodes).mean(axis=1)
    return payoff
