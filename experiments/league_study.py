"""Compares schemes with neural agents, at equal steps. The same command again resumes it.

By default it runs the MiniStar comparison and ablations of the Mixed Hierarchical Oracle's paper.

python experiments/league_study.py --flagfile=ministar_study
python experiments/league_study.py --games=connect_four --variants=self_play,pfsp,my_settings.cfg
"""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from experiments import evaluate, self_play
from experiments.errors import UserError
from experiments.evaluation import matches
from experiments.evaluation.estimates import estimates
from experiments.flags import flagfile, parsing, script
from experiments.flags.options import Options, option
from experiments.flags.schemes import variant_flag
from experiments.neural.training import check_game
from experiments.reports import heat_maps, page, plots, records
from experiments.runs import files, folder
from experiments.studies import jobs

__all__ = ["Config", "main", "run"]

_VARIANTS = (
    *("self_play", "psro", "psro_rn", "pipeline_psro", "mho", "alphastar"),
    *("ministar_no_he", "ministar_no_ms", "ministar_no_ms_he", "ministar_no_po_he"),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Options):
    """The flags of this script; `--help` explains each."""

    games: tuple[str, ...] = option(("ministar_terran",), "Games for two, with commas between.")
    variants: tuple[str, ...] = option(_VARIANTS, "Methods, or flagfiles of self_play.py.")
    common: str = option("", "A flagfile of self_play.py for all variants and exploiters.")
    seeds: int = option(3, "Runs of each variant on each game.", low=1, high=100)
    seed: int = option(0, "The first of them.", low=0, high=2**30)
    total_steps: int = option(3_000_000, "Of training, in each run.", low=1)
    period: int = option(100_000, "That of self_play.py; it paces the schemes.", low=1)
    exploiter_steps: int = option(500_000, "Against each run's champion; 0 is none.", low=0)
    measurements: int = option(10, "Points on each run's curve.", low=1)
    episodes: int = option(500, "Against the bot, and against the exploiter.", low=1)
    cross_episodes: int = option(128, "Between two champions of one seed.", low=1)
    workers: int = option(0, "Runs at once; 0 is one for each core.", low=0, high=256)
    workdir: str = option("runs/league_study", "For the runs, the summary and the report.")


def run(config: Config) -> script.Summary:
    """Returns, by game, each variant's results for every seed, and the pooled cross-play."""
    workdir, names = Path(config.workdir).expanduser(), [Path(v).stem for v in config.variants]
    if not config.games or len(names) < 2 or len(set(names)) < len(names):
        raise UserError("A study needs a game, and at least two variants with different names.")
    seeds = range(config.seed, config.seed + config.seeds)
    runs = {
        (game, seed, Path(variant).stem): _settings(config, game, seed, variant, workdir)
        for game, seed, variant in itertools.product(config.games, seeds, config.variants)
    }
    has_bot = {}
    for game in config.games:
        first = runs[game, config.seed, names[0]]
        check_game(first, made := first.make_game())
        has_bot[game] = matches.has_bot(made)

    alone = [[run, _evaluation(config, run, has_bot[run.game])] for run in runs.values()]
    store = workdir / "results"
    scores = dict(zip(runs, jobs.run(alone, store, config.workers), strict=True))
    cups = {
        (game, seed): [_tournament(config, [runs[game, seed, name] for name in names])]
        for game, seed in itertools.product(config.games, seeds)
    }
    played = jobs.run(list(cups.values()), store, config.workers, after=list(runs.values()))
    rates = {cup: result["win_rates"] for cup, result in zip(cups, played, strict=True)}

    summary: script.Summary = {"total_steps": config.total_steps, "seeds": list(seeds), "games": {}}
    pictures = {}
    for game in config.games:
        cross = np.array([rates[game, seed] for seed in seeds])
        against_others = (cross.sum(axis=2) - 0.5) / (len(names) - 1)
        results = {
            name: _by_figure([scores[game, seed, name] for seed in seeds], has_bot[game])
            | {"cross_play": against_others[:, index].tolist()}
            for index, name in enumerate(names)
        }
        summary["games"][game] = {
            "variants": results,
            "estimates": {name: estimates(figures) for name, figures in results.items()},
            "win_rates": cross.mean(axis=0).tolist(),
        }
        folders = {name: [Path(runs[game, seed, name].workdir) for seed in seeds] for name in names}
        pictures[game] = _pictures(folders, cross.mean(axis=0))
    _write(workdir, config, summary, pictures)
    return summary


def _settings(config: Config, game: str, seed: int, name: str, workdir: Path) -> self_play.Config:
    flags = [f"--flagfile={config.common}"] * bool(config.common) + [variant_flag(name)]
    own = Path(folder.default_workdir(game, Path(name).stem, seed)).name
    return dataclasses.replace(
        parsing.parse(self_play.Config, flags),
        game=game,
        seed=seed,
        total_steps=config.total_steps,
        period=config.period,
        measurements=config.measurements,
        synchronous=True,  # with one core, learning from stale play would gain nothing
        clip_seconds=0,
        workdir=str(workdir / own),
    ).resolved()


def _evaluation(config: Config, run: self_play.Config, has_bot: bool) -> evaluate.Config:
    return evaluate.Config(
        agent=run.workdir,
        game=run.game,
        opponent="scripted" if has_bot else "random",
        episodes=config.episodes,
        seed=run.seed + 2**29,  # other games than those of the run's own measurements
        exploiter_steps=config.exploiter_steps,
        exploiter_flagfile=config.common if config.exploiter_steps else "",
    )


def _tournament(config: Config, runs: Sequence[self_play.Config]) -> evaluate.Config:
    agents = tuple(run.workdir for run in runs)
    return evaluate.Config(
        agents=agents, game=runs[0].game, episodes=config.cross_episodes, seed=runs[0].seed
    )


def _by_figure(scores: Sequence[script.Summary], has_bot: bool) -> dict[str, list[float]]:
    names = {"win_rate": f"wins_against_{'bot' if has_bot else 'random'}"}
    names |= {"exploitability": "exploitability", "nash_conv": "final_policy_nash_conv"}
    return {new: [each[old] for each in scores] for old, new in names.items() if old in scores[0]}


def _pictures(folders: dict[str, list[Path]], cross: np.ndarray) -> dict[str, bytes]:
    groups = {name: records.read(paths) for name, paths in folders.items()}
    title = "Each row's win rate in percent; a draw is half"
    return {
        "curves": plots.bands(groups),
        "cross_play": heat_maps.win_rates(title, cross, list(folders)),
    }


def _write(
    workdir: Path, config: Config, summary: script.Summary, pictures: dict[str, dict[str, bytes]]
) -> None:
    for game, each in pictures.items():
        for name, picture in each.items():
            stem = Path(folder.default_workdir(game, name, config.seed)).name.rpartition("-")[0]
            files.write(workdir / f"{stem}.png", picture)
    content = {"title": "Population schemes with neural agents", "flags": flagfile.dumps(config)}
    page.conclude_study(workdir, "league_study", summary, pictures=pictures, **content)


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
