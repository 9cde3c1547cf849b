"""Extracts AlphaStar's statistic z, with the race, the result and the rating of each player.

python experiments/strategy.py game.SC2Replay
python experiments/strategy.py runs/minicraft_demos Replays --min_rating=3 --workdir=runs/z
"""

import dataclasses
import functools
import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from tqdm import tqdm

import games
from experiments.data.demonstrations import store, strategies
from experiments.errors import UserError
from experiments.flags import script
from experiments.flags.options import Options, option
from experiments.runs import folder
from experiments.runs.specs import difference
from games import Spec, registry
from games.episodes import Damaged, Episode
from games.microrts import build_order as microrts
from games.minicraft import build_order as minicraft
from games.minicraft import rules
from games.strategy import Played, orders, starcraft

_RESULTS = {1: "win", 0: "draw", -1: "loss"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Options):
    """The flags of this script; `--help` explains each."""

    sources: tuple[str, ...] = option(
        (), "The .SC2Replay files, folders of them or sets of demonstrations to read.", common=True
    )
    min_rating: float | None = option(
        None, "The lowest rating or MMR of a player who is kept; the unrated are left out."
    )
    workdir: str = option("", "The folder for the summary; empty means none.")


def run(config: Config) -> script.Summary:
    """Returns `players`, in the order of the sources and of their files' names."""
    if not config.sources:
        raise UserError("Name a .SC2Replay file, a folder of them, or a set of demonstrations.")
    folder.check_results(config.workdir, "strategy")
    readers = [pair for name in config.sources for pair in _readers(Path(name).expanduser())]
    players, skipped = [], 0
    for index, (path, read) in enumerate(tqdm(readers, unit="game", delay=2)):
        try:
            players += [_row(index, played) for played in read(path)]
        except Damaged as error:
            skipped += 1
            label = _anonymous(index, path) if read is starcraft.read else path
            print(f"Skipped {label}: {error}.", file=sys.stderr)
    if not players:
        raise UserError(f"No game could be read, and {skipped} were skipped.")
    if (lowest := config.min_rating) is not None:
        players = [p for p in players if p["rating"] is not None and p["rating"] >= lowest]
    summary = {"games": len(readers) - skipped, "skipped": skipped, "players": players}
    folder.write_summary(config.workdir, summary, "strategy")
    return summary


def _row(game: int, played: Played) -> script.Summary:
    return {"game": game} | played._asdict() | {"z": played.z._asdict() if played.z else None}


def _anonymous(game: int, replay: Path) -> str:
    """Identifies a replay by its number and size, since it is often named after its players."""
    try:
        return f"game {game} ({replay.stat().st_size} bytes)"
    except OSError:
        return f"game {game}"


def _readers(source: Path) -> list[tuple[Path, Callable[[Path], list[Played]]]]:
    if (source / store.DESCRIPTION).is_file():
        settings, spec, _ = store.describe(source)
        is_microrts = registry.find(settings.game) is registry.MICRORTS
        if not is_microrts and difference(spec, games.make("minicraft").spec):
            raise UserError(
                f"{source} holds demonstrations of another game than minicraft or MicroRTS."
            )
        return [(path, functools.partial(_demonstrated, spec)) for path in store.paths(source)]
    if source.is_file():
        return [(source, starcraft.read)]
    found = [p for p in sorted(source.rglob("[!.]*")) if p.suffix.lower() == starcraft.SUFFIX]
    if not found:
        raise UserError(f"There is no .SC2Replay file and no set of demonstrations at {source}.")
    return [(path, starcraft.read) for path in found]


def _demonstrated(spec: Spec, path: Path) -> list[Played]:
    return [_played(spec, episode) for episode in store.read(path, spec)]


def _played(spec: Spec, episode: Episode) -> Played:
    if orders.are_orders(spec.actions):
        race, z = "", microrts.in_words(strategies.final(episode))
    else:
        race = rules.RACES[strategies.races(episode)[0]]
        z = minicraft.in_words(strategies.final(episode))
    result = next((name for x, name in _RESULTS.items() if x == episode.outcome), "unknown")
    return Played(race, result, None if math.isnan(episode.rating) else episode.rating, z)


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__, positional="sources")


if __name__ == "__main__":
    main()
