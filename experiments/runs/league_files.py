"""Stores a league's players and payoffs as one safetensors file, for reports and for users."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from agents import Agent
from agents.mixed_strategy import mixed_strategy
from experiments.errors import UserError
from experiments.runs import files

FORMAT = 1
NAME, SAMPLED_NAME = "league.safetensors", "population.safetensors"
STRATEGY = "strategy.json"


class StoredLeague(NamedTuple):
    """N players, learners first, on a game with S labelled strategies.

    Attributes:
        payoffs: `[N, N]`, from −1 to 1.
        role: `[N]`, as are `race`, `side` and `learner`; see `league.League`.
        mixture: `[N]`, each player's share of its side's equilibrium.
        policies: `[N, S]`.
        history: `[iterations, S]`, the strategy that the equilibrium came to.
        labels: S of them: the rows, and in an asymmetric game then the columns.
        opponents: `[L, N]`, the chance that each learner meets each player. Old runs have none.
    """

    payoffs: np.ndarray
    role: np.ndarray
    race: np.ndarray
    side: np.ndarray
    learner: np.ndarray
    mixture: np.ndarray
    policies: np.ndarray
    history: np.ndarray
    labels: tuple[str, ...]
    opponents: np.ndarray | None = None


class SampledLeague(NamedTuple):
    """N neural players, learners first, whose payoffs come from games.

    Attributes:
        payoffs: `[N, N]`; `opponents` and the fields down to `mixture` are those of `StoredLeague`.
        games: `[N, N]`, how many a cell rests on, after decay.
        orders: `[K, 4]`, the run's steps, a player, a source of its parameters or −1 for new
            ones, and that source's weight.
    """

    payoffs: np.ndarray
    role: np.ndarray
    race: np.ndarray
    side: np.ndarray
    learner: np.ndarray
    mixture: np.ndarray
    games: np.ndarray
    orders: np.ndarray
    opponents: np.ndarray | None = None

    @property
    def born(self) -> np.ndarray:
        """`[N]`: the run's steps when each player last got its parameters from another."""
        born = np.zeros(len(self.side))
        np.maximum.at(born, self.orders[:, 1].astype(int), self.orders[:, 0])
        return born


def save(folder: Path, stored: StoredLeague | SampledLeague) -> None:
    fields = stored._asdict()
    labels = {"labels": fields.pop("labels")} if "labels" in fields else {}
    arrays = {
        name: np.ascontiguousarray(array) for name, array in fields.items() if array is not None
    }
    content = safetensors.numpy.save(arrays, {"scrimmage": json.dumps({"format": FORMAT} | labels)})
    files.write(folder / (NAME if labels else SAMPLED_NAME), content)


def load(folder: Path) -> StoredLeague | None:
    """None if the run has no league on a matrix game."""
    return _load(folder / NAME, StoredLeague)


def load_sampled(folder: Path) -> SampledLeague | None:
    """None if the run has no neural league."""
    return _load(folder / SAMPLED_NAME, SampledLeague)


def load_strategy(path: Path) -> Agent | None:
    """A matrix game's final policy, or as `RUN/population` its equilibrium. Else None."""
    whole = path.name == "population"
    run = path.parent if whole else path
    for file in filter(Path.is_file, (run / STRATEGY, run / "agent" / STRATEGY)):
        files.check_format(file, content := files.read_json(file), FORMAT)
        part = "nash_mixture" if whole else "final_policy"
        try:
            return mixed_strategy(content["row"][part], content["column"][part])
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"{file} is damaged: {error!r}") from None
    return None


def _load(path: Path, kind: Any) -> Any:
    if not path.exists():
        return None
    try:
        # From bytes, since safetensors opens no path that is not UTF-8.
        arrays = safetensors.numpy.load(data := path.read_bytes())
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        files.check_format(path, about := json.loads(header["__metadata__"]["scrimmage"]), FORMAT)
        arrays = kind._field_defaults | arrays
        return kind(*(tuple(about[f]) if f == "labels" else arrays[f] for f in kind._fields))
    except (safetensors.SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise UserError(f"{path} is damaged: {error!r}") from None
