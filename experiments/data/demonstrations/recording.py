"""Records the play of a bot or an agent as episodes."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import jax
import numpy as np

from experiments.evaluation import matches, scores
from experiments.runs.specs import observation_bytes
from games import Spec, TimeStep
from games.contract import Action
from games.episodes import Episode

type Row = tuple[TimeStep, Action, Action]
"""A step of N games, and the actions that were meant and played after it."""

_BYTES_AT_ONCE = 200_000


def games_at_once(spec: Spec) -> int:
    """Episodes in progress are held in memory, so large observations get fewer."""
    size = observation_bytes(spec)
    return int(np.clip(_BYTES_AT_ONCE // max(size, 1), 1, matches.MAX_GAMES_AT_ONCE))


def record(moments: Iterable[matches.Moment], spec: Spec) -> Iterator[Episode]:
    """The agent's side of each episode that counts, as soon as it ends."""
    rows: dict[int, list[Row]] = {}
    for step, meant, played, seats, counts, _, ratings in moments:
        row = (step, meant, played)
        for game in np.flatnonzero(counts).tolist():
            rows.setdefault(game, []).append(row)
        for game in np.flatnonzero(counts & step.last).tolist():
            finished = episode(rows.pop(game), [game], int(seats[game]), spec)
            yield finished._replace(rating=float(ratings[game]))


def episode(rows: Sequence[Row], games: Sequence[int], seat: int, spec: Spec) -> Episode:
    """One seat's episode, from T + 1 rows and its game in each of them, or in all."""
    places = np.broadcast_to(games, len(rows)).tolist()
    steps, meant, played = jax.tree.map(
        lambda *leaves: np.array([leaf[game] for leaf, game in zip(leaves, places, strict=True)]),
        *rows,
    )
    observation = steps.observation
    if isinstance(observation, dict):  # a bot may have been shown more
        observation = {part: observation[part] for part in spec.observation}
    players = steps.reward.shape[1]
    spec = dataclasses.replace(spec, players=players)
    totals = scores.tally(scores.zeros(len(rows), spec), steps).sum(axis=0)
    lead = scores.lead(totals := scores.from_seat(totals, seat, players), spec)
    blank = spec.blank_action()
    return Episode(
        observation=jax.tree.map(lambda x: x[:, seat], observation),
        action={head: played[head][:-1, seat].astype(x.dtype) for head, x in blank.items()},
        label={head: meant[head][:-1, seat].astype(x.dtype) for head, x in blank.items()},
        reward=steps.reward[1:, seat],
        legal={head: legal[:, seat] for head, legal in steps.legal.items()},
        terminated=bool(steps.terminated[-1]),
        score=float(totals[0]),
        outcome=float(np.sign(lead)) if spec.has_winner else np.nan,
        frames=len(rows) - 1,
    )
