"""The statistic z of demonstrated episodes, for games in the form of `games.strategy.commands`."""

from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from experiments.data.demonstrations import store
from experiments.errors import UserError
from games import Spec, strategy
from games.contract import Game
from games.episodes import Damaged, Episode
from games.strategy import commands

MAX_STRATEGIES = 1000
"""That are read from each set."""


def in_hindsight(episode: Episode, luck: np.ndarray) -> Episode:
    """As imitation wants it: told what it went on to do, and with no label for a forced choice."""
    seen, rows = episode.observation, len(episode.reward) + 1
    z = strategy.thinned(final(episode), luck)
    told = {name: np.broadcast_to(part, (rows, *part.shape)) for name, part in z.items()}
    masks, legal = jax.tree.map(lambda x: x[:-1], (seen["masks"], episode.legal))
    used = commands.used(masks, legal, episode.label)
    labels = {head: np.where(used[head], label, -1) for head, label in episode.label.items()}
    return episode._replace(observation=seen | {"z": told}, label=labels)


def final(episode: Episode) -> strategy.Z:
    """The player's own z."""
    return {name: part[-1] for name, part in episode.observation["so_far"].items()}


def races(episode: Episode) -> np.ndarray:
    """The player's and the opponent's. In a game without races, both are 0."""
    return episode.observation["scalars"].get("races", np.ones((1, 2, 1)))[0].argmax(axis=-1)


def library(folders: Sequence[str], spec: Spec) -> strategy.Library:
    """The strategies with which the episodes of some sets were won."""
    if not commands.has_form(spec):
        raise UserError("--z_from needs a game of commands, such as microrts or minicraft.")
    found = [each for folder in folders for each in _winning(Path(folder).expanduser(), spec)]
    return strategy.Library(*jax.tree.map(lambda *leaves: np.stack(leaves), *found))


def guided(game: Game, library: strategy.Library, share: float, whole: bool) -> Game:
    """The game, giving its players strategies from a library."""
    if not hasattr(game, "guided_by"):
        raise UserError(
            "--z_from needs a game that gives its players a z, as microrts and minicraft do."
        )
    return game.guided_by(library, share, whole)


def _winning(folder: Path, spec: Spec) -> list[tuple[strategy.Z, np.ndarray]]:
    store.check_same(store.describe(folder).spec, spec, f"{folder} and this game")
    found, skipped = [], store.Skipped()
    for path in store.paths(folder):
        try:
            if any(facts.outcome > 0 for facts in store.read_facts(path)):
                wins = (episode for episode in store.read(path, spec) if episode.outcome > 0)
                found += [(jax.tree.map(np.copy, final(win)), races(win)) for win in wins]
        except Damaged as error:
            skipped.add(path, error)
        if len(found) >= MAX_STRATEGIES:
            break
    if not found:
        raise UserError(f"--z_from takes the strategies of wins, and {folder} has none.")
    return found
