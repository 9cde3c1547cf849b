"""Which episodes are imitated, and which are held out."""

import hashlib
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from agents import Network
from agents.turn_taking import is_memoryless
from experiments.data.demonstrations import records, store
from experiments.errors import UserError
from games import Spec
from games.episodes import Damaged

OUTCOMES = {"": (), "win": (1,), "draw": (0,), "loss": (-1,), "win_or_draw": (0, 1)}


class Demonstrations(NamedTuple):
    """The places of the episodes, each with its number of steps.

    Attributes:
        description: Of the first set.
        training: Those to learn from.
        held_out: Those to measure on.
        counts: How many episodes went where, for the summary.
    """

    description: store.Description
    training: dict[store.Place, int]
    held_out: dict[store.Place, int]
    counts: dict[str, int]

    @property
    def spec(self) -> Spec:
        """The game's, for `agents.make_network`."""
        return self.description.spec

    @property
    def has_turns_alone(self) -> bool:
        """Whether they were imported from games' records, with no step on which a seat waits."""
        return self.description.source in records.SOURCES

    def check_suits(self, network: Network, previous_action: bool) -> None:
        """In play, a network that follows a game is also shown the steps on which it waits."""
        if self.has_turns_alone and (previous_action or not is_memoryless(network)):
            raise UserError(
                "Games from PGN or SGF need a network that sees each position alone: with no LSTM, "
                "and without its previous action."
            )

    @property
    def fingerprint(self) -> str:
        """Changes with the selection, but not if the sets are moved."""
        listing = [
            [(p.name, n) for p, n in part.items()] for part in (self.training, self.held_out)
        ]
        return hashlib.sha256(repr(listing).encode()).hexdigest()


def load_demonstrations(
    folders: str | Path | Sequence[str | Path],
    *,
    min_score: float | None = None,
    min_rating: float | None = None,
    outcome: str = "",
    held_out: float = 0.1,
) -> Demonstrations:
    """Chooses among the episodes that demonstrate.py stored, as the flags of imitate.py do.

    Each wanted episode is read once, so that a damaged one is named before training.
    """
    if outcome not in OUTCOMES:
        raise UserError(f"outcome cannot be {outcome!r}. It is one of {list(OUTCOMES)}.")

    def wanted(facts: store.Facts) -> bool:
        return (
            facts.steps > 0
            and (min_score is None or facts.score >= min_score)
            and (min_rating is None or facts.rating >= min_rating)
            and (not outcome or facts.outcome in OUTCOMES[outcome])
        )

    names = [folders] if isinstance(folders, str | Path) else folders
    sets = [Path(name).expanduser() for name in names]
    description = _common_description(sets)
    paths = {path.resolve(): None for folder in sets for path in store.paths(folder)}
    kept, skipped, unwanted = dict[store.Place, int](), store.Skipped(), 0
    for path in tqdm(paths, unit="file", delay=2):
        try:
            facts = store.read_facts(path)
            own = {store.Place(path, i): x.steps for i, x in enumerate(facts) if wanted(x)}
            if own:
                store.read(path, description.spec)
            kept |= own
            unwanted += len(facts) - len(own)
        except Damaged as error:
            skipped.add(path, error)
    if not kept:
        raise UserError(
            f"There is nothing to imitate. Of {len(paths)} files, {len(skipped)} are damaged, "
            f"and {unwanted} episodes are empty or fail --min_score, --min_rating or --outcome."
        )
    order = sorted(kept, key=_lot)
    split = min(math.ceil(held_out * len(order) - 1e-9), len(order) - 1)
    unseen, training = ({p: kept[p] for p in part} for part in (order[:split], order[split:]))
    counts = {"training_episodes": len(training), "held_out_episodes": len(unseen)}
    counts |= {"filtered_episodes": unwanted, "skipped_episodes": len(skipped)}
    return Demonstrations(description, training, unseen, counts)


def _lot(place: store.Place) -> bytes:
    """By names alone, so that all runs hold out the same episodes, and both seats of a game."""
    return hashlib.sha256(bytes(Path(place._replace(number=place.number // 2).name))).digest()


def _common_description(folders: list[Path]) -> store.Description:
    if not folders:
        raise UserError("--demonstrations is required: a folder that demonstrate.py wrote.")
    descriptions = [store.describe(folder) for folder in folders]
    for folder, other in zip(folders, descriptions, strict=True):
        store.check_same(descriptions[0].spec, other.spec, f"{folders[0]} and {folder}")
    return descriptions[0]
