"""Compares schemes with neural agents, at equal steps. The same command again resumes it.

By default it runs the MiniStar comparison and ablations of the Mixed Hierarchical Oracle's paper.

python experiments/league_study.py --flagfile=ministar_study
python experiments/league_study.py --games=connect_four --variants=self_play,pfsp,my_settings.cfg
python experiments/league_study.py --variants=psro,mho --sweep=entropy_weight=0.005,0.02
"""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from experiments import evaluate, self_play
from experiments.errors import UserError
from experiments.evaluation.estimates import estimates
from experiments.evaluation.players import has_bot
from experiments.evaluation.tournament import MAX_ENTRANTS
from experiments.flags import flagfile, leagues, script
from experiments.flags.options import option, redefault
from experiments.flags.sweep import SweepFlags, grid
from experiments.reports import comparison, heat_maps, page, records
from experiments.studies import jobs
from experiments.studies.sweep import EXACT, strengths
from experiments.studies.variants import (
    StudyFlags,
    flags_of,
    name_of,
    overridden,
    own_torsos,
    places,
)
from experiments.training.exploiter import STARTS

__all__ = ["Config", "main", "run"]

_VARIANTS = (
    *("self_play", "psro", "psro_rn", "pipeline_psro", "mho", "alphastar"),
    *("ministar_no_he", "ministar_no_ms", "ministar_no_ms_he", "ministar_no_po_he"),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(SweepFlags, StudyFlags):
    """The flags of this script; `--help` explains each."""

    workdir: str = redefault(StudyFlags, "workdir", "runs/league_study")
    games: tuple[str, ...] = option(("ministar_terran",), "The study plays these games for two.")
    variants: tuple[str, ...] = option(
        _VARIANTS, "Each is a method, a module:factory or a flagfile, as in psro or psro+width=32."
    )
    variant: tuple[str, ...] = option(
        (), "Each time this is given, it adds a variant. They replace --variants.", repeats=True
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
    populations: bool = option(
        False, "RUN/population plays in place of the champion, unless the method is self_play."
    )
    exploiter_flagfile: str = option("", "Exploiters learn by this flagfile, and not by --common.")
    exploiter_starts: tuple[str, ...] = redefault(evaluate.Config, "exploiter_starts", STARTS)


def run(config: Config) -> script.Summary:
    """Returns, by game, each variant's results for every seed, and the pooled cross-play."""
    jobs.spare_the_gpu()
    workdir, seeds, variants = Path(config.workdir).expanduser(), config._seeds, _variants(config)
    names, stems, runs, with_bot = [*variants], places(config.games), {}, {}
    for game, (name, place) in itertools.product(config.games, places(names).items()):
        first = _settings(config, game, *variants[name])
        for seed in seeds:
            path = workdir / f"{stems[game]}-{place}-{seed}"
            runs[game, seed, name] = dataclasses.replace(first, seed=seed, workdir=str(path))
        if game not in with_bot:
            with_bot[game] = has_bot(leagues.make_trainer(first, path)[1])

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
    pictures, tables = dict[str, bytes](), {}
    curves = EXACT | ({} if config.populations else {"wins_against_bot": "win_rate"})
    for game, stem in stems.items():
        cross = np.array([rates[game, seed] for seed in seeds])
        against_others = (cross.sum(axis=2) - 0.5) / (len(names) - 1)
        groups = {n: records.read([Path(runs[game, s, n].workdir) for s in seeds]) for n in names}
        results = tables[f"{stem}-results"] = {
            name: records.last_values(groups[name], EXACT | strengths(groups[name]))
            | _by_figure([scores[game, seed, name] for seed in seeds], with_bot[game])
            | {"cross_play": against_others[:, index].tolist()}
            for index, name in enumerate(names)
        }
        summary["games"][game] = {
            "variants": results,
            "estimates": {name: estimates(figures) for name, figures in results.items()},
            "win_rates": cross.mean(axis=0).tolist(),
        }
        title = "Each row's win rate in percent; a draw is half"
        pictures[f"{stem}-curves"] = comparison.picture(results, groups, curves)
        pictures[f"{stem}-cross_play"] = heat_maps.win_rates(title, cross.mean(axis=0), names)
    page.conclude_study(
        workdir,
        "league_study",
        summary,
        title="Population schemes with neural agents",
        flags=flagfile.dumps(config),
        judged="population, or in plain self-play its champion"
        if config.populations
        else "champion",
        exploiter_steps=config.exploiter_steps,
        pictures=pictures,
        tables=tables,
        stems=stems,
    )
    return summary


def _variants(config: Config) -> dict[str, tuple[str, dict[str, Any]]]:
    """By name, each variant with the flags of each combination in the sweep."""
    swept = grid(self_play.Config, config.sweep)
    pairs = [*itertools.product(config.variant or config.variants, swept)]
    named = {f"{name_of(v)} {label}".strip(): (v, swept[label]) for v, label in pairs}
    if not config.games or len(named) < max(len(pairs), 2):
        raise UserError("A study needs a game, and at least two variants with different names.")
    if len(named) > MAX_ENTRANTS:
        raise UserError(f"A study has at most {MAX_ENTRANTS} variants, and this has {len(named)}.")
    if any("game" in flags for flags in swept.values()):
        raise UserError("--game cannot be swept in this study. List the games in --games.")
    return named


def _settings(
    config: Config, game: str, variant: str, swept: Mapping[str, Any]
) -> self_play.Config:
    """A variant's own budget and period hold. Those of `--common` yield to any that are given."""
    sizes = {"total_steps": config.total_steps, "period": config.period}
    given = {flag: size for flag, size in sizes.items() if size != getattr(Config, flag)}
    flags = sizes | overridden(config.common, flags_of(self_play.Config, config.common), **given)
    flags |= flags_of(self_play.Config, variant, is_scheme=True)
    for flag in (flag for flag in sizes if flags[flag] != sizes[flag]):
        own = f"--{flag}={flags[flag]}"
        script.note(f"{name_of(variant)} runs with {own}, and not the study's {sizes[flag]}.")
    # With one core, learning from stale play would gain nothing.
    fixed = {
        "game": game,
        "measurements": config.measurements,
        "synchronous": True,
        "clip_seconds": 0,
        "sweep": (),
        "seeds": None,
    }
    return self_play.Config(**overridden(name_of(variant), flags | {**swept}, **fixed)).resolved()


def _agent(config: Config, run: self_play.Config) -> str:
    return run.workdir + "/population" * (config.populations and run.method != "self_play")


def _evaluation(config: Config, run: self_play.Config, with_bot: bool) -> evaluate.Config:
    return evaluate.Config(
        agent=_agent(config, run),
        game=run.game,
        torso=own_torsos(run),
        opponent="scripted" if with_bot else "random",
        episodes=config.episodes,
        seed=run.seed + 2**29,  # other games than those of the run's own measurements
        exploiter_steps=config.exploiter_steps,
        exploiter_starts=config.exploiter_starts,
        exploiter_flagfile=(config.exploiter_flagfile or config.common)
        * bool(config.exploiter_steps),
    )


def _tournament(config: Config, runs: Sequence[self_play.Config]) -> evaluate.Config:
    agents = tuple(_agent(config, run) for run in runs)
    return evaluate.Config(
        agents=agents,
        game=runs[0].game,
        torso=own_torsos(*runs),
        episodes=config.cross_episodes,
        seed=runs[0].seed,
    )


def _by_figure(scores: Sequence[script.Summary], with_bot: bool) -> dict[str, list[float]]:
    names = {"win_rate": f"wins_against_{'bot' if with_bot else 'random'}"}
    names |= {"exploitability": "exploitability"}
    return {new: [each[old] for each in scores] for old, new in names.items() if old in scores[0]}


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
