"""Compares schemes with neural agents, at equal steps. The same command again resumes it.

By default it runs the MiniStar comparison and ablations of the Mixed Hierarchical Oracle's paper.
It also takes the flags of self_play.py, whose --total_steps is 3,000,000 here.

python experiments/league_study.py --flagfile=ministar_study
python experiments/league_study.py --games=connect_four --variants=self_play,pfsp,my_settings.cfg
python experiments/league_study.py --variants=psro,mho --width=32 --sweep=entropy_weight=0.005,0.02
"""

import dataclasses
import itertools
import operator
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from experiments import evaluate, self_play
from experiments.errors import UserError
from experiments.evaluation.estimates import estimates
from experiments.evaluation.players import has_bot
from experiments.evaluation.tournament import MAX_ENTRANTS
from experiments.flags import leagues, script
from experiments.flags.exploiters import ExploiterFlags
from experiments.flags.options import option, redefault
from experiments.flags.sweep import SweepFlags, grid
from experiments.reports import heat_maps, records
from experiments.studies.study import Runs, Study, read
from experiments.studies.variants import (
    StudyFlags,
    flags_of,
    name_of,
    overridden,
    own_torsos,
    passes_on,
    places,
    scheme_flags,
)

_VARIANTS = (
    *("self_play", "psro", "psro_rn", "pipeline_psro", "mho", "alphastar"),
    *("ministar_no_he", "ministar_no_ms", "ministar_no_ms_he", "ministar_no_po_he"),
)
_TOTAL_STEPS = 3_000_000
_OF_LEAGUES = ("lowest_against_past", "relative_population_performance")


@passes_on(self_play.Config, without=["exploiter_target"])
@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(SweepFlags, ExploiterFlags, StudyFlags):
    """The flags of this script, and those of `self_play.py`; `--help` explains each."""

    TOPIC = "The study"

    workdir: str = redefault(StudyFlags, "workdir", "runs/league_study")
    games: tuple[str, ...] = option(("ministar_terran",), "The games, unless --game names one.")
    variants: tuple[str, ...] = option(
        _VARIANTS, "Methods, module:factory schemes or flagfiles, as in psro or psro+width=32."
    )
    variant: tuple[str, ...] = option(
        (), "One variant. It may be repeated, and takes the place of --variants.", repeats=True
    )
    common: str = option("", "A flagfile of self_play.py for all variants and exploiters.")
    measurements: int = option(10, "The number of points on each run's curve.", low=1)
    episodes: int = option(500, "The number of games against the bot and the exploiter.", low=1)
    cross_episodes: int = option(128, "The number of games between two variants.", low=1)
    populations: bool = option(
        False, "Whether RUN/population plays for the champion, unless the method is self_play."
    )
    across_seeds: bool = option(
        False, "Whether cross-play has all pairs of runs, and not only those of one seed."
    )
    rival_league: str = option(
        "", "The variant whose league of the next seed meets each run's whole league."
    )
    exploiter_steps: int = redefault(ExploiterFlags, "exploiter_steps", 500_000)
    exploiter_flagfile: str = option("", "The exploiters' flagfile, in place of --common.")
    exploiter_measurements: int = option(
        3, "The number of points on each run's curve of exploitability.", low=0
    )


def run(config: Config) -> script.Summary:
    """Returns, by game, each variant's results for every seed, and the pooled cross-play."""
    study, named = Study(config), _variants(config)
    leagues.exploiter_flags(config.exploiter_flagfile)  # which checks them
    stems = places([game] if (game := config.passed().get("game")) else config.games)
    runs = {
        (game, name): study.seeded(_settings(config, game, *named[name]), f"{stem}-{place}")
        for (game, stem), (name, place) in itertools.product(stems.items(), places(named).items())
    }
    rivals = {game: _rival(runs[game, next(iter(named))][0]) for game in stems}
    scores = study.run(runs, then=lambda run: _evaluation(config, run, rivals[run.game]))
    cups = study.run({game: _tournaments(config, [runs[game, n] for n in named]) for game in stems})
    if rival := config.rival_league:
        pairs = {key: _leagues(config, each, runs[key[0], rival]) for key, each in runs.items()}
        for key, compared in study.run(pairs).items():
            scores[key] = [*map(operator.or_, scores[key], compared)]

    summary = {"total_steps": _shared(config)["total_steps"], "seeds": study.seeds, "games": {}}
    summary["steps_of_variants"] = {name: each[0].total_steps for (_, name), each in runs.items()}
    study.show(text=_introduction(config, summary["total_steps"]))
    for game, stem in stems.items():
        own, found = ({name: each[game, name] for name in named} for each in (runs, scores))
        study.show(game)
        summary["games"][game] = _report(study, config, stem, own, found, cups[game], rivals[game])
    return study.conclude("Population schemes with neural agents", summary)


def _variants(config: Config) -> dict[str, tuple[str, dict[str, Any]]]:
    """By name, each variant with the flags of each combination in the sweep."""
    swept = grid(self_play.Config, config.sweep)
    pairs = [*itertools.product(config.variant or config.variants, swept)]
    named = {f"{name_of(v)} {label}".strip(): (v, swept[label]) for v, label in pairs}
    if not config.games or len(named) < max(len(pairs), 2):
        raise UserError("A study needs a game, and at least two variants with different names.")
    if (count := len(named) * config.seeds**config.across_seeds) > MAX_ENTRANTS:
        kind = "runs across seeds" if config.across_seeds else "variants"
        raise UserError(f"A study has at most {MAX_ENTRANTS} {kind}, and this has {count}.")
    if config.rival_league not in ("", *named):
        raise UserError(f"--rival_league must be one of the variants: {', '.join(named)}.")
    if any("game" in flags for flags in swept.values()):
        raise UserError("--game cannot be swept in this study. List the games in --games.")
    return named


def _shared(config: Config) -> dict[str, Any]:
    """The flags that the study gives all its variants: the budget, and any of `self_play.py`."""
    common = flags_of(self_play.Config, config.common)
    return {"total_steps": common.get("total_steps", _TOTAL_STEPS)} | config.passed()


def _settings(
    config: Config, game: str, variant: str, swept: Mapping[str, Any]
) -> self_play.Config:
    """Each of these replaces the one before: --common, the study's, the variant's, the sweep's."""
    flags = flags_of(self_play.Config, config.common)
    flags |= scheme_flags(self_play.Config, variant, _shared(config)) | {**swept}
    # With one core, learning from stale play would gain nothing.
    fixed = {"game": game, "measurements": config.measurements, "synchronous": True}
    fixed |= {"clip_seconds": 0, "sweep": (), "seeds": None}
    run = self_play.Config(**overridden(name_of(variant), flags, **fixed)).resolved()
    if not config.exploiter_measurements:
        return run
    target = "population" if _is_mixed(config, run) else "champion"
    points, flags = config.exploiter_measurements, _exploiter(config)
    return dataclasses.replace(run, exploiter_measurements=points, exploiter_target=target, **flags)


def _exploiter(config: Config) -> dict[str, Any]:
    flags = (config.exploiter_flagfile or config.common) * bool(config.exploiter_steps)
    same = {name: getattr(config, name) for name in ("exploiter_steps", "exploiter_starts")}
    return same | {"exploiter_flagfile": flags}


def _rival(run: self_play.Config) -> str:
    """The opponent that scores the runs of a game. A game that cannot be trained on fails here."""
    return "scripted" if has_bot(leagues.make_trainer(run, Path(run.workdir))[1]) else "random"


def _is_mixed(config: Config, run: self_play.Config) -> bool:
    return config.populations and run.method != "self_play"


def _agent(config: Config, run: self_play.Config) -> str:
    return run.workdir + "/population" * _is_mixed(config, run)


def _evaluation(config: Config, run: self_play.Config, rival: str) -> evaluate.Config:
    return evaluate.Config(
        agent=_agent(config, run),
        game=run.game,
        torso=own_torsos(run),
        opponent=rival,
        episodes=config.episodes,
        seed=run.seed + 2**29,  # other games than those of the run's own measurements
        **_exploiter(config),
    )


def _tournaments(config: Config, variants: Sequence[Sequence[Any]]) -> list[evaluate.Config]:
    """One for each seed, or one for all. Its entrants are in the order of seeds, then variants."""
    seeds = [*zip(*variants, strict=True)]
    return [
        _match(config, runs, agents=tuple(_agent(config, run) for run in runs))
        for runs in ([sum(seeds, ())] if config.across_seeds else seeds)
    ]


def _leagues(config: Config, runs: Sequence[Any], rivals: Sequence[Any]) -> list[evaluate.Config]:
    pairs = zip(runs, [*rivals[1:], rivals[0]], strict=True)
    return [_match(config, pair, agent=pair[0].workdir, league=pair[1].workdir) for pair in pairs]


def _match(config: Config, runs: Sequence[self_play.Config], **who: Any) -> evaluate.Config:
    first, torsos = runs[0], own_torsos(*runs)
    return evaluate.Config(
        game=first.game, torso=torsos, episodes=config.cross_episodes, seed=first.seed, **who
    )


def _by_seed(matrices: np.ndarray, variants: int) -> np.ndarray:
    """`[S, V, T, V]` from the tournaments' matrices: each run against each variant's T runs."""
    return matrices.reshape(-1, variants, matrices.shape[1] // variants, variants)


def _introduction(config: Config, steps: int) -> list[str]:
    judged = "population, or in plain self-play its champion" if config.populations else "champion"
    text = [
        f"Each run trained for {steps:,} steps, with {config.seeds} seeds. Its champion was "
        f"measured as it trained. The other figures are those of its {judged}, after training. "
        "Cross-play is the mean win rate against the other variants, and Elo is fitted to those "
        f"games. They pair {'all seeds' if config.across_seeds else 'the runs of one seed'}."
    ]
    if config.rival_league:
        text.append(
            "Relative population performance is the win rate of a run's whole league against the "
            f"next seed's of {config.rival_league}, when both play their equilibrium."
        )
    if config.exploiter_steps:
        text.append(
            f"Exploitability is the most that an exploiter gained after up to "
            f"{config.exploiter_steps:,} steps from each start, or another variant in cross-play."
        )
    return text


def _report(
    study: Study,
    config: Config,
    stem: str,
    runs: Runs,
    scores: Mapping[str, Sequence[script.Summary]],
    cups: Sequence[script.Summary],
    rival: str,
) -> script.Summary:
    """Shows one game's results, and returns them."""
    groups, won = read(runs), np.array([cup["win_rates"] for cup in cups])
    rates = _by_seed(won, len(runs))
    metrics, results = records.measured(groups), {}
    ratings = np.reshape([cup["elo"] for cup in cups], (-1, len(runs)))
    for index, (name, own) in enumerate(scores.items()):
        figures = results[name] = records.last_values(groups[name], metrics)
        if has_winner := "win_rate" in own[0]:
            wins = "wins_against_" + ("bot" if rival == "scripted" else rival)
            figures[wins] = [score["win_rate"] for score in own]
        if config.exploiter_steps:
            gains = 2 * won - 1 if has_winner else np.array([c["mean_returns"] for c in cups])
            by_others = _by_seed(gains.mT, len(runs))[:, index].max(axis=(1, 2))
            found = [score["exploitability"] for score in own]
            figures["exploitability"] = np.maximum(found, by_others).tolist()
        figures["cross_play"] = np.delete(rates[:, index], index, 2).mean(axis=(1, 2)).tolist()
        figures["elo"] = ratings[:, index].tolist()
        figures |= {x: [score[x] for score in own] for x in _OF_LEAGUES if x in own[0]}
    study.compare(
        results, groups, metrics, f"{stem}-", "population" if config.populations else "champion"
    )
    title, pooled = "Each row's win rate in percent; a draw is half", rates.mean(axis=(0, 2))
    study.show(pictures={f"{stem}-cross_play": heat_maps.win_rates(title, pooled, [*runs])})
    return {
        "variants": results,
        "estimates": {name: estimates(figures) for name, figures in results.items()},
        "win_rates": pooled.tolist(),
    }


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
