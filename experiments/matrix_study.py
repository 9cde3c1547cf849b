"""Compares population schemes over matrix games and seeds. The same command again resumes it.

By default it runs the matrix comparison and ablations of the Mixed Hierarchical Oracle's paper.

python experiments/matrix_study.py --payoffs=folder_of_tables --games=spinning_top,random
python experiments/matrix_study.py --games=blotto --variants=psro,mho,my_settings.cfg
"""

import bisect
import dataclasses
import itertools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import jax
import numpy as np
from tqdm import tqdm

from experiments import matrix_game
from experiments.data.tables.game import SUFFIXES, MatrixGame
from experiments.errors import UserError
from experiments.evaluation.estimates import estimate
from experiments.flags import matrix_source, script
from experiments.flags.options import option, redefault
from experiments.reports import league_plots, page
from experiments.reports.records import Curve
from experiments.studies import jobs
from experiments.studies.variants import StudyFlags, flags_of

__all__ = ["Config", "main", "run"]

_VARIANTS = (
    *("self_play", "psro", "psro_rn", "pipeline_psro", "mho", "mho_paper"),
    *("mho_paper_no_he", "mho_paper_no_ms", "mho_paper_no_ms_he", "mho_paper_no_po_he"),
    "mho_paper_nash",
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(StudyFlags):
    """The flags of this script; `--help` explains each."""

    seeds: int = redefault(StudyFlags, "seeds", 5)
    workdir: str = redefault(StudyFlags, "workdir", "runs/matrix_study")
    payoffs: tuple[str, ...] = option((), "The study plays these payoff files, or folders of them.")
    key: str = option("", "This picks the matrix of an .npz file or a pickled dict.")
    games: tuple[str, ...] = option(("spinning_top",), "The study plays these generated games.")
    variants: tuple[str, ...] = option(
        _VARIANTS, "Each is a method, a module:factory or a flagfile."
    )
    iterations: int = option(
        100, "Variants are compared after so many iterations.", low=1, high=1000
    )
    updates: int = option(
        300, "They are also compared after so many oracle updates.", low=1, high=1000
    )


def run(config: Config) -> script.Summary:
    """Returns NashConv's IQM, its interval, median and range, by budget, game and variant."""
    games, variants = _games(config), {name: _variant(name) for name in config.variants}
    if not games or not variants:
        raise UserError("A study needs at least one game and one variant.")
    workdir = Path(config.workdir).expanduser()
    notes = [f"{name}: {note}" for name, game in games.items() for note in game.notes]
    print(*notes, sep="\n", file=sys.stderr)

    curves: dict[str, dict[str, list[Curve]]] = {game: {v: [] for v in variants} for game in games}
    for game, variant, seed in tqdm(
        list(itertools.product(games, variants, config._seeds)), unit="run"
    ):
        settings = dataclasses.replace(variants[variant], seed=seed)
        curves[game][variant].append(_curve(config, games[game], settings, workdir / "results"))

    def at_updates(curve: Curve) -> float:
        within_budget = bisect.bisect_right(curve["updates"], config.updates)
        return curve["nash_conv"][max(within_budget, 1) - 1]

    last = config.iterations - 1
    readings: dict[str, Callable[[Curve], float]] = {
        "at_iterations": lambda curve: curve["nash_conv"][last],
        "at_updates": at_updates,
        "final_policy": lambda curve: curve["final_policy_nash_conv"][last],
    }
    tables = {
        name: {v: {game: [*map(read, curves[game][v])] for game in games} for v in variants}
        for name, read in readings.items()
    }
    summary = {
        name: {game: {v: _spread(table[v][game]) for v in variants} for game in games}
        for name, table in tables.items()
    }
    captions = (
        f"NashConv of the population after {config.iterations} iterations",
        f"NashConv of the population after {config.updates} oracle updates",
        f"NashConv of the final policy alone after {config.iterations} iterations",
    )
    page.conclude_study(
        workdir,
        "matrix_study",
        summary,
        title="Population schemes on matrix games",
        notes=notes,
        tables=tables,
        captions=dict(zip(tables, captions, strict=True)),
        pictures={"exploitability": league_plots.exploitability(curves)},
    )
    return summary


def _games(config: Config) -> dict[str, MatrixGame]:
    """By name. A matrix that is there in two formats counts once."""
    paths = []
    for path in (Path(name).expanduser() for name in config.payoffs):
        inside = [file for file in sorted(path.glob("*")) if file.suffix.lower() in SUFFIXES]
        if path.is_dir() and not inside:
            raise UserError(f"{path} holds no file that ends in {', '.join(SUFFIXES)}.")
        paths += inside or [path]
    wanted = [matrix_source.Source(payoff=str(path), key=config.key) for path in paths]
    wanted += [matrix_source.Source(game=name) for name in config.games]
    games: dict[str, MatrixGame] = {}
    seen = set()
    for source, game in zip(wanted, map(matrix_source.load, wanted), strict=True):
        if (fingerprint := game.fingerprint()) not in seen:
            seen.add(fingerprint)
            name = f"{game.name} (synthetic)" if source.game else game.name
            games[source.payoff if name in games else name] = game
    return games


def _variant(name: str) -> matrix_game.Config:
    return matrix_game.Config(**flags_of(matrix_game.Config, name, is_scheme=True)).resolved()


def _curve(config: Config, game: MatrixGame, settings: matrix_game.Config, store: Path) -> Curve:
    """One run until both budgets are spent. It takes a second, so it stays in this process."""

    def compute(_: Path) -> script.Summary:
        oracle, rows = matrix_game.make_oracle(settings, game), []
        for _state, row in oracle.iterate(oracle.init(jax.random.key(settings.seed))):
            rows.append(row)
            if len(rows) >= config.iterations and row["updates"] >= config.updates:
                break
        return {name: [row[name] for row in rows] for name in rows[0]}

    return jobs.cached(
        store, settings, compute, f"{game.fingerprint()} {config.iterations} {config.updates}"
    )


def _spread(values: list[float]) -> dict[str, float]:
    ranks = {"median": float(np.median(values)), "min": min(values), "max": max(values)}
    return ranks | estimate(values)


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
