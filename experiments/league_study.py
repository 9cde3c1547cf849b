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
from experiments.evaluation.estimates import estimates
from experiments.evaluation.players import has_bot
from experiments.flags import flagfile, leagues, script
from experiments.flags.options import option, redefault
from experiments.reports import heat_maps, page, plots, records
from experiments.runs import files, folder
from experiments.studies import jobs
from experiments.studies.variants import StudyFlags, flags_of, name_of, overridden, own_torsos

__all__ = ["Config", "main", "run"]

_VARIANTS = (
    *("self_play", "psro", "psro_rn", "pipeline_psro", "mho", "alphastar"),
    *("ministar_no_he", "ministar_no_ms", "ministar_no_ms_he", "ministar_no_po_he"),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(StudyFlags):
    """The flags of this script; `--help` explains each."""

    workdir: str = redefault(StudyFlags, "workdir", "runs/league_study")
    games: tuple[str, ...] = option(("ministar_terran",), "The study plays these games for two.")
    variants: tuple[str, ...] = option(
        _VARIANTS, "Each is a method, a module:factory or a flagfile."
    )
    common: str = option(
        "", "This flagfile of self_play.py applies to all variants and exploiters."
    )
    total_steps: int = option(
        3_000_000, "A variant trains for so many steps, unless it sets its own.", low=1
    )
    period: int = option(
        100_000, "A variant has this --period, in steps, unless it sets its own.", low=1
    )
    exploiter_steps: int = option(
        500_000, "An exploiter trains for so many steps; 0 is none.", low=0
    )
    measurements: int = option(10, "Each run's curve has so many points.", low=1)
    episodes: int = option(
        500, "A champion plays so many against the bot and the exploiter.", low=1
    )
    cross_episodes: int = option(128, "Two champions of one seed play so many episodes.", low=1)
    workers: int = option(0, "So many runs train at once; 0 is one for each core.", low=0, high=256)


def run(config: Config) -> script.Summary:
    """Returns, by game, each variant's results for every seed, and the pooled cross-play."""
    jobs.spare_the_gpu()
    workdir, names = Path(config.workdir).expanduser(), [*map(name_of, config.variants)]
    if not config.games or len(names) < 2 or len(set(names)) < len(names):
        raise UserError("A study needs a game, and at least two variants with different names.")
    seeds, runs, with_bot = config._seeds, {}, {}
    for game, variant in itertools.product(config.games, config.variants):
        first, name = _settings(config, game, variant), name_of(variant)
        for seed in seeds:
            place = workdir / Path(folder.default_workdir(game, name, seed)).name
            runs[game, seed, name] = dataclasses.replace(first, seed=seed, workdir=str(place))
        if game not in with_bot:
            with_bot[game] = has_bot(leagues.make_trainer(first, place)[1])

    alone = [[run, _evaluation(config, run, with_bot[run.game])] for run in runs.values()]
    store = workdir / "results"
    scores = dict(zip(runs, jobs.run(alone, store, config.workers), strict=True))
    cups = {
        (game, seed): [_tournament(config, [runs[game, seed, name] for name in names])]
        for game, seed in itertools.product(config.games, seeds)
    }
    played = jobs.run(list(cups.values()), store, config.workers)
    rates = {cup: result["win_rates"] for cup, result in zip(cups, played, strict=True)}

    summary: script.Summary = {"total_steps": config.total_steps, "seeds": list(seeds), "games": {}}
    summary["steps_of_variants"] = {name: run.total_steps for (_, _, name), run in runs.items()}
    pictures = {}
    for game in config.games:
        cross = np.array([rates[game, seed] for seed in seeds])
        against_others = (cross.sum(axis=2) - 0.5) / (len(names) - 1)
        results = {
            name: _by_figure([scores[game, seed, name] for seed in seeds], with_bot[game])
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


def _settings(config: Config, game: str, variant: str) -> self_play.Config:
    """A variant's own budget and period hold. Those of `--common` yield to any that are given."""
    sizes = {"total_steps": config.total_steps, "period": config.period}
    given = {flag: size for flag, size in sizes.items() if size != getattr(Config, flag)}
    flags = sizes | overridden(config.common, flags_of(self_play.Config, config.common), **given)
    flags |= flags_of(self_play.Config, variant, is_scheme=True)
    for flag in (flag for flag in sizes if flags[flag] != sizes[flag]):
        script.note(
            f"{variant} runs with --{flag}={flags[flag]}, and not the study's {sizes[flag]}."
        )
    # With one core, learning from stale play would gain nothing.
    fixed = {
        "game": game,
        "measurements": config.measurements,
        "synchronous": True,
        "clip_seconds": 0,
    }
    return self_play.Config(**overridden(variant, flags, **fixed)).resolved()


def _evaluation(config: Config, run: self_play.Config, with_bot: bool) -> evaluate.Config:
    return evaluate.Config(
        agent=run.workdir,
        game=run.game,
        torso=own_torsos(run),
        opponent="scripted" if with_bot else "random",
        episodes=config.episodes,
        seed=run.seed + 2**29,  # other games than those of the run's own measurements
        exploiter_steps=config.exploiter_steps,
        exploiter_flagfile=config.common if config.exploiter_steps else "",
    )


def _tournament(config: Config, runs: Sequence[self_play.Config]) -> evaluate.Config:
    agents = tuple(run.workdir for run in runs)
    return evaluate.Config(
        agents=agents,
        game=runs[0].game,
        torso=own_torsos(*runs),
        episodes=config.cross_episodes,
        seed=runs[0].seed,
    )


def _by_figure(scores: Sequence[script.Summary], with_bot: bool) -> dict[str, list[float]]:
    names = {"win_rate": f"wins_against_{'bot' if with_bot else 'random'}"}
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
