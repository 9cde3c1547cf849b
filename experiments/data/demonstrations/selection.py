"""Which episodes are imitated, and which are held out."""

import dataclasses
import hashlib
import math
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from experiments.data.demonstrations import store
from experiments.errors import UserError
from experiments.flags.options import Options, option
from games.episodes import Damaged

_OUTCOMES = {"": None, "win": (1,), "draw": (0,), "loss": (-1,), "win_or_draw": (0, 1)}


class Selected(NamedTuple):
    """The episodes' files, each with its number of steps.

    Attributes:
        description: Of the first set.
        training: Those to learn from.
        held_out: Those to measure on.
        counts: How many episodes went where, for the summary.
    """

    description: store.Description
    training: dict[Path, int]
    held_out: dict[Path, int]
    counts: dict[str, int]

    @property
    def fingerprint(self) -> str:
        """Changes with the selection, but not if the sets are moved."""
        listing = [
            [(p.name, n) for p, n in part.items()] for part in (self.training, self.held_out)
        ]
        return hashlib.sha256(repr(listing).encode()).hexdigest()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Selection(Options):
    """The flags that choose demonstrations."""

    TOPIC = "The demonstrations"

    demonstrations: tuple[str, ...] = option(
        (), "Folders from demonstrate.py, with commas between.", free=True
    )
    min_score: float | None = option(None, "Leaves out episodes that scored less.")
    min_rating: float | None = option(None, "Leaves out lower and unrated players.")
    outcome: str = option("", "Keeps only such episodes.", choices=tuple(_OUTCOMES))
    held_out: float = option(0.1, "The share of episodes that is not learnt.", low=0, high=0.9)

    def select(self) -> Selected:
        """Reads each wanted episode once, so that a damaged one is named before training."""
        folders = [Path(name).expanduser() for name in self.demonstrations]
        description = _common_description(folders)
        paths = {path.resolve(): None for folder in folders for path in store.paths(folder)}
        kept, skipped = {}, store.Skipped()
        for path in tqdm(paths, unit="episode", delay=2):
            try:
                if self._wants(store.read_facts(path)):
                    kept[path] = len(store.read(path, description.spec).reward)
            except Damaged as error:
                skipped.add(path, error)
        unwanted = len(paths) - len(kept) - len(skipped)
        if not kept:
            raise UserError(
                f"There is nothing to imitate. Of {len(paths)} episodes, {len(skipped)} are "
                f"damaged, and {unwanted} are empty or fail --min_score, --min_rating or --outcome."
            )
        # The split depends on names alone, so all seeds and later runs hold out the same ones.
        order = sorted(kept, key=lambda path: hashlib.sha256(bytes(path.name, "utf-8")).digest())
        split = min(math.ceil(self.held_out * len(order) - 1e-9), len(order) - 1)
        held_out, training = ({p: kept[p] for p in part} for part in (order[:split], order[split:]))
        counts = {"training_episodes": len(training), "held_out_episodes": len(held_out)}
        counts |= {"filtered_episodes": unwanted, "skipped_episodes": len(skipped)}
        return Selected(description, training, held_out, counts)

    def _wants(self, facts: store.Facts) -> bool:
        outcomes = _OUTCOMES[self.outcome]
        return (
            facts.steps > 0
            and (self.min_score is None or facts.score >= self.min_score)
            and (self.min_rating is None or facts.rating >= self.min_rating)
            and (outcomes is None or facts.outcome in outcomes)
        )


def _common_description(folders: list[Path]) -> store.Description:
    if not folders:
        raise UserError("--demonstrations is required: a folder that demonstrate.py wrote.")
    descriptions = [store.describe(folder) for folder in folders]
    for folder, other in zip(folders, descriptions, strict=True):
        store.check_same(descriptions[0].spec, other.spec, f"{folders[0]} and {folder}")
    return descriptions[0]
