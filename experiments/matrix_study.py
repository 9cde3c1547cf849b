"""Compares population schemes over matrix games and seeds. The same command again resumes it.

By default it runs the matrix comparison and ablations of the Mixed Hierarchical Oracle's paper.
It also takes the flags of matrix_game.py.

python experiments/matrix_study.py --payoffs=folder_of_tables --games=spinning_top,random
python experiments/matrix_study.py --games=blotto --variants=psro,mho,my_settings.cfg
"""

import bisect
import dataclasses
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from experiments import matrix_game
from experiments.data.tables.game import SUFFIXES, MatrixGame
from experiments.errors import UserError
from experiments.evaluation.estimates import estimate
from experiments.flags import matrix_source, script
from experiments.flags.options import option, redefault
from experiments.reports import league_plots
from experiments.reports.records import Curve
from experiments.studies import jobs
from experiments.studies.study import Study
from experiments.studies.variants import StudyFlags, passes_on, scheme_flags

_VARIANTS = (
    *("self_play", "psro", "psro_rn", "pipeline_psro", "mho", "mho_paper"),
    *("mho_paper_no_he", "mho_paper_no_ms", "mho_paper_no_ms_he", "mho_paper_no_po_he"),
    "mho_paper_nash",
)


@passes_on(matrix_game.Config, without=["game", "payoff"])
@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(StudyFlags):
    """The flags of this script, and those of `matrix_game.py`; `--help` explains each."""

    TOPIC = "The study"

    seeds: int = redefault(StudyFlags, "seeds", 5)
    workdir: str = redefault(StudyFlags, "workdir", "runs/matrix_study")
    payoffs: tuple[str, ...] = option((), "The payoff files to play, or folders of them.")
    games: tuple[str, ...] = option(("spinning_top",), "The generated games to play.")
    variants: tuple[str, ...] = option(_VARIANTS, "Methods, module:factory schemes or flagfiles.")
    iterations: int = option(100, "The budget of iterations in a comparison.", low=1, high=1000)
    updates: int = option(300, "The budget of oracle updates in a comparison.", low=1, high=1000)


def run(config: Config) -> script.Summary:
    """Returns NashConv's IQM, its interval, median and range, by budget, game and variant."""
    study, shared = Study(config), config.passed()
    of_games = {flag: shared.pop(flag) for flag in vars(matrix_source.Source()) if flag in shared}
    games = _games(config, of_games)
    variants = {
        name: matrix_game.Config(**scheme_flags(matrix_game.Config, name, shared)).resolved()
        for name in config.variants
    }
    if not games or not variants:
        raise UserError("A study needs at least one game and one variant.")
    notes = [f"{name}: {note}" for name, game in games.items() for note in game.notes]
    script.note(*notes)
    study.show(text=notes)

    curves: dict[str, dict[str, list[Curve]]] = {game: {v: [] for v in variants} for game in games}
    for game, variant, seed in tqdm([*itertools.product(games, variants, study.seeds)], unit="run"):
        settings = dataclasses.replace(variants[variant], seed=seed)
        curves[game][variant].append(_curve(config, games[game], settings, study.store))

    def at_updates(curve: Curve) -> float:
        within_budget = bisect.bisect_right(curve["updates"], config.updates)
        return curve["nash_conv"][max(within_budget, 1) - 1]

    last, summary = config.iterations - 1, {}
    readings: dict[str, tuple[str, Callable[[Curve], float]]] = {
        "at_iterations": (
            f"the population after {config.iterations} iterations",
            lambda curve: curve["nash_conv"][last],
        ),
        "at_updates": (f"the population after {config.updates} oracle updates", at_updates),
        "final_policy": (
            f"the final policy alone after {config.iterations} iterations",
            lambda curve: curve["final_policy_nash_conv"][last],
        ),
    }
    for name, (whose, read) in readings.items():
        table = {v: {game: [*map(read, curves[game][v])] for game in games} for v in variants}
        summary[name] = {game: {v: _spread(table[v][game]) for v in variants} for game in games}
        study.show(f"NashConv of {whose}", tables={name: table})
    study.show("Curves", pictures={"exploitability": league_plots.exploitability(curves)})
    return study.conclude("Population schemes on matrix games", summary)


def _games(config: Config, flags: dict[str, Any]) -> dict[str, MatrixGame]:
    """By name. A matrix that is there in two formats counts once."""
    paths = []
    for path in (Path(name).expanduser() for name in config.payoffs):
        inside = [file for file in sorted(path.glob("*")) if file.suffix.lower() in SUFFIXES]
        if path.is_dir() and not inside:
            raise UserError(f"{path} holds no file that ends in {', '.join(SUFFIXES)}.")
        paths += inside or [path]
    reading = {flag: x for flag, x in flags.items() if flag in vars(matrix_source.Reading())}
    wanted = [matrix_source.Source(payoff=str(path), **reading) for path in paths]
    wanted += [matrix_source.Source(game=name, **flags) for name in config.games]
    games: dict[str, MatrixGame] = {}
    seen = set()
    for source, game in zip(wanted, map(matrix_source.load, wanted), strict=True):
        if (fingerprint := game.fingerprint()) not in seen:
            seen.add(fingerprint)
            name = f"{game.name} (synthetic)" if source.game else game.name
            games[source.payoff if name in games else name] = game
    return games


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
