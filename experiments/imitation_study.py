"""Compares ways to imitate and to fine-tune, over seeds. The same command again resumes it.

python experiments/imitation_study.py --flagfile=diamond_study
python experiments/imitation_study.py --flagfile=diamond_study_ratios --total_steps=2e5
"""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from experiments import evaluate, imitate, reinforce
from experiments.data.demonstrations import store
from experiments.errors import UserError
from experiments.evaluation.estimates import estimates
from experiments.flags import flagfile, script
from experiments.flags.game import check_named
from experiments.flags.options import option, redefault
from experiments.reports import comparison, milestones, page, records
from experiments.runs.specs import GameSettings
from experiments.studies import jobs
from experiments.studies.variants import StudyFlags, flags_of, name_of, overridden, own_torsos

__all__ = ["Config", "main", "run"]

type _Runs = Mapping[tuple[str, int], imitate.Config | reinforce.Config]
"""By name and seed."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(StudyFlags):
    """The flags of this script; `--help` explains each."""

    workdir: str = redefault(StudyFlags, "workdir", "runs/imitation_study")
    demonstrations: tuple[str, ...] = option((), "These folders of demonstrate.py are imitated.")
    game: str = option("", "The game is the set's. A module:factory must be named here.")
    imitations: tuple[str, ...] = option(
        (), "These flagfiles of imitate.py run, and the last is fine-tuned."
    )
    variants: tuple[str, ...] = option((), "These flagfiles of reinforce.py fine-tune it.")
    replay_ratios: tuple[str, ...] = option(
        (), "Each variant runs at each of these, with one batch size."
    )
    total_steps: int = option(
        0, "So many steps replace the variants' own, and scale their warm-up.", low=0
    )
    critic_warmup_steps: int | None = option(
        None, "A variant that warms up its critic does so for so many steps, unscaled.", low=0
    )
    episodes: int = option(100, "So many episodes score each run.", low=1)
    workers: int = option(0, "So many runs train at once; 0 is one for each core.", low=0, high=256)


def run(config: Config) -> script.Summary:
    """Returns, for each imitation and variant, the scores of every seed."""
    jobs.spare_the_gpu()
    if not config.demonstrations or not config.imitations:
        raise UserError("A study needs --demonstrations and --imitations; see diamond_study.cfg.")
    workdir = Path(config.workdir).expanduser()
    settings = store.describe(Path(config.demonstrations[0]).expanduser()).settings
    check_named(settings.game, config.game, "This set")
    (settings := settings._replace(game=config.game or settings.game)).make()
    imitations = [(name_of(flags), _imitation(config, flags)) for flags in config.imitations]
    last, start = imitations[-1]
    variants = [
        each for flags in config.variants for each in _variants(config, flags, settings, start)
    ]
    if len(dict(imitations) | dict(variants)) < len(imitations) + len(variants):
        raise UserError("The flagfiles of a study must have different names.")

    runs: dict[tuple[str, int], Any] = {}
    scores: dict[tuple[str, int], script.Summary] = {}
    for stage in (imitations, variants):
        new: dict[tuple[str, int], Any] = {}
        for seed, (name, run) in itertools.product(config._seeds, stage):
            origin = {"init_from": runs[last, seed].workdir} if runs else {}
            place = str(workdir / f"{name}-{seed}")
            new[name, seed] = dataclasses.replace(run, seed=seed, workdir=place, **origin)
        chains = [[run, _evaluation(config, run, settings)] for run in new.values()]
        scores |= dict(zip(new, jobs.run(chains, workdir / "results", config.workers), strict=True))
        runs |= new
    return _report(config, workdir, runs, scores)


def _imitation(config: Config, file: str) -> Any:
    flags = flags_of(imitate.Config, file)
    flags["demonstrations"] = config.demonstrations
    flags |= {"game": config.game, "episodes": 0, "clip_seconds": 0}
    return imitate.Config(**flags)


def _variants(
    config: Config, file: str, settings: GameSettings, start: Any
) -> list[tuple[str, Any]]:
    # With one core, learning from stale play would gain nothing.
    fixed = settings._asdict() | {"synchronous": True, "clip_seconds": 0}
    flags = flags_of(reinforce.Config, file)
    if own_torsos(start):
        flags.setdefault("torso", start.torso)
    flags["init_from"] = "the imitation of its seed"
    run = reinforce.Config(**overridden(file, flags, **fixed))
    steps, batch = (
        config.total_steps or run.total_steps,
        run.num_envs * (1 + (run.resolved().replay_ratio or 0)),
    )
    warm_up, name = run.critic_warmup_steps * steps // run.total_steps, name_of(file)
    if run.critic_warmup_steps and config.critic_warmup_steps is not None:
        warm_up = config.critic_warmup_steps
    run, swept = dataclasses.replace(run, total_steps=steps, critic_warmup_steps=warm_up), []
    for ratio in config.replay_ratios:
        if not ratio.isdecimal() or batch % (1 + int(ratio)):
            raise UserError(
                f"A replay ratio plus 1 must divide {name}'s batch of {batch}: {ratio}."
            )
        at = dataclasses.replace(run, replay_ratio=int(ratio), num_envs=batch // (1 + int(ratio)))
        swept.append((f"{name}_{ratio}", at.resolved()))
    return swept or [(name, run.resolved())]


def _evaluation(config: Config, run: Any, settings: GameSettings) -> evaluate.Config:
    return evaluate.Config(
        agent=run.workdir,
        game=settings.game,
        torso=own_torsos(run),
        episodes=config.episodes,
        seed=run.seed + 2**29,
        workdir=run.workdir,
    )


def _report(
    config: Config, workdir: Path, runs: _Runs, scores: dict[tuple[str, int], script.Summary]
) -> script.Summary:
    results: dict[str, dict[str, list[float]]] = {}
    groups: dict[str, list[records.Record]] = {}
    read = records.read([Path(run.workdir) for run in runs.values()])
    for (name, seed), record in zip(runs, read, strict=True):
        groups.setdefault(name, []).append(record)
        last = [f"{item}_rate" for item in record.shares][-1:]
        for figure in ("mean_return", "max_return", *last):
            results.setdefault(name, {}).setdefault(figure, []).append(scores[name, seed][figure])

    pictures: dict[str, bytes] = {
        "curves": comparison.picture(results, groups, {"mean_return": "mean_return"})
    }
    if all(record.shares for record in read):
        shares = {name: [record.shares for record in group] for name, group in groups.items()}
        pictures["items"] = milestones.shares(shares)
    summary = {"seeds": config.seeds, "episodes": config.episodes, "variants": results}
    summary["estimates"] = {name: estimates(figures) for name, figures in results.items()}
    content: dict[str, Any] = {
        "title": "Imitation and fine-tuning",
        "flags": flagfile.dumps(config),
    }
    content["tables"] = {"results": results}
    page.conclude_study(workdir, "imitation_study", summary, pictures=pictures, **content)
    return summary


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
