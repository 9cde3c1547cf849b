"""Works out which agents of an environment are on the same side."""

import contextlib
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from games.conformance import MAX_AGENTS, MAX_PLAYERS, random_action
from games.contract import Game, GameError, JaxGame
from games.pools import open_pool

type Sides = list[list[Any]]

_STEPS = 100
_SHARED = 0.2
"""Agents are a team if at most this share of their rewards sets them apart from their mean."""


class Ambiguous(GameError):
    """Only the user can tell the sides."""


def sides(agents: Sequence[Any], teams: str, cooperate: Callable[[], bool]) -> Sides:
    """Those that `teams` names. By default, agents whose names differ only in a number are a kind.

    Two kinds are two sides. Agents of one kind are one team if they `cooperate`, and else each
    has a seat.
    """
    kinds = dict[str, list[Any]]()
    for agent in agents:
        kinds.setdefault(re.sub(r"[\W_]*\d+$", "", str(agent)), []).append(agent)
    if teams:
        found = {"all": [[*agents]], "each": each(agents)}.get(teams) or _named(agents, teams)
    elif len(agents) == 1 or cooperate():
        found = [[*agents]]
    elif len(kinds) == 2 or len(kinds) == len(agents) <= MAX_PLAYERS:
        found = [*kinds.values()]
    elif len(kinds) == 1 and len(agents) <= MAX_PLAYERS:
        found = each(agents)
    else:
        names = [kind or str(own[0]) for kind, own in kinds.items()]
        example = "+".join(names[:-1]) + f",{names[-1]}" if len(names) > 1 else "NAME,NAME"
        listed = ", ".join(f"{len(own)} × {kind or 'a number'}" for kind, own in kinds.items())
        raise Ambiguous(
            f"Its agents are {listed}, and their rewards do not tell the sides. Name each side by "
            f"the beginnings of its agents' names, as in --teams={example}. With --teams=all they "
            "are one team, and with --teams=each every agent has a seat."
        )
    if len(found) > MAX_PLAYERS or max(map(len, found)) > MAX_AGENTS:
        raise GameError(f"A game has up to {MAX_PLAYERS} sides of {MAX_AGENTS:,} agents each.")
    return found


def each(agents: Sequence[Any]) -> Sides:
    return [[agent] for agent in agents]


def share_rewards(game: Game, if_unpaid: bool) -> bool:
    """Whether all the seats of a game are paid nearly the same in some steps of random play."""
    rng, rewards = np.random.default_rng(0), []
    with contextlib.closing(open_pool(game, 8 if isinstance(game, JaxGame) else 1, 0)) as pool:
        step = pool.reset()
        for _ in range(_STEPS):
            rewards.append((step := pool.step(random_action(step, rng, game.spec))).reward)
    paid = np.array(rewards, float)
    apart = np.abs(paid - paid.mean(axis=-1, keepdims=True)).sum()
    return bool(apart <= _SHARED * np.abs(paid).sum()) if paid.any() else if_unpaid


def describe(found: Sides) -> str:
    """A sentence for the user."""
    if all(len(side) == 1 for side in found):
        return f"The seats are {' and '.join(str(side[0]) for side in found)}, in that order."
    teams = (f"{len(x)} from {x[0]} to {x[-1]}" if len(x) > 1 else str(x[0]) for x in found)
    return (
        f"Each side is a seat, which is paid its agents' mean reward: {'; '.join(teams)}. "
        "--teams names other sides."
    )


def _named(agents: Sequence[Any], teams: str) -> Sides:
    """A whole name, or else the longest beginning, gives an agent its side."""
    places = {x.strip(): i for i, side in enumerate(teams.split(",")) for x in side.split("+")}
    found: Sides = [[] for _ in teams.split(",")]
    for agent in agents:
        if not (begun := [start for start in places if start and str(agent).startswith(start)]):
            raise GameError(f"--teams={teams} leaves out the agent {agent}.")
        found[places[max(begun, key=len)]].append(agent)
    if not all(found):
        empty = teams.split(",")[found.index([])]
        raise GameError(
            f"In --teams={teams}, the side {empty!r} has none of {agents[0]} to {agents[-1]}."
        )
    return found
