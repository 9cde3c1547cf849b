"""Compares ways to imitate and to fine-tune, over seeds. The same command again resumes it.

It also takes the flags of reinforce.py, for all variants. Those of the network, and those that
only imitate.py has, are for all imitations.

python experiments/imitation_study.py --flagfile=diamond_study
python experiments/imitation_study.py --flagfile=diamond_study_ratios --total_steps=2e5
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from experiments import evaluate, imitate, reinforce
from experiments.data.demonstrations import store
from experiments.errors import UserError
from experiments.evaluation.estimates import estimates
from experiments.flags import script
from experiments.flags.game import check_named
from experiments.flags.options import option, redefault
from experiments.flags.sweep import SweepFlags
from experiments.reports import milestones
from experiments.runs.specs import GameSettings
from experiments.studies.study import Runs, Study, read
from experiments.studies.variants import (
    StudyFlags,
    flags_of,
    name_of,
    overridden,
    own_torsos,
    passes_on,
)

_OF_THE_NETWORK = ("torso", "width", "lstm", "inventory_heads", "previous_action", "init_from")


@passes_on(reinforce.Config, imitate.Config, without=["sweep"])
@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(StudyFlags):
    """The flags of this script, of `reinforce.py` and of `imitate.py`; `--help` explains each."""

    TOPIC = "The study"

    workdir: str = redefault(StudyFlags, "workdir", "runs/imitation_study")
    demonstrations: tuple[str, ...] = option((), "The folders of demonstrate.py to imitate.")
    game: str = option("", "The demonstrations' game, if that is a module:factory.")
    imitations: tuple[str, ...] = option((), "Flagfiles of imitate.py. The last is fine-tuned.")
    variants: tuple[str, ...] = option((), "The flagfiles of reinforce.py that fine-tune it.")
    replay_ratios: tuple[str, ...] = option(
        (), "The replay ratios at which each variant runs, all with its size of batch."
    )
    total_steps: int = option(
        0, "The length of each variant, which scales its warm-up; 0 keeps its own.", low=0
    )
    critic_warmup_steps: int | None = option(
        None, "The length of the critic's warm-up, in the variants that have one.", low=0
    )
    episodes: int = option(100, "The number of episodes that score each run.", low=1)
    workers: int = redefault(SweepFlags, "workers", 0)


def run(config: Config) -> script.Summary:
    """Returns, for each imitation and variant, the scores of every seed."""
    study = Study(config)
    if not config.demonstrations or not config.imitations:
        raise UserError("A study needs --demonstrations and --imitations; see diamond_study.cfg.")
    settings = store.describe(Path(config.demonstrations[0]).expanduser()).settings
    check_named(settings.game, config.game, "This set")
    (settings := settings._replace(game=config.game or settings.game)).make()
    imitations = [(name_of(file), _imitation(config, file)) for file in config.imitations]
    last, start = imitations[-1]
    variants = [
        each for file in config.variants for each in _variants(config, file, settings, start)
    ]
    runs = {name: study.seeded(run, name) for name, run in (*imitations, *variants)}
    if len(runs) < len(imitations) + len(variants):
        raise UserError("The flagfiles of a study must have different names.")
    for name, _ in variants:
        pairs = zip(runs[name], runs[last], strict=True)
        runs[name] = [dataclasses.replace(run, init_from=first.workdir) for run, first in pairs]

    scores: dict[str, list[script.Summary]] = {}
    for stage in (imitations, variants):
        own = {name: runs[name] for name, _ in stage}
        scores |= study.run(own, then=lambda run: _evaluation(config, run, settings))
    return _report(study, config, runs, scores)


def _passed(config: Config, to_imitations: bool) -> dict[str, Any]:
    tuning = {field.name for field in dataclasses.fields(reinforce.Config)} - {*_OF_THE_NETWORK}
    return {flag: x for flag, x in config.passed().items() if (flag not in tuning) == to_imitations}


def _imitation(config: Config, file: str) -> imitate.Config:
    flags = overridden(file, flags_of(imitate.Config, file), **_passed(config, to_imitations=True))
    flags |= {"demonstrations": config.demonstrations, "game": config.game}
    return dataclasses.replace(imitate.Config(**flags), episodes=0, clip_seconds=0)


def _variants(
    config: Config, file: str, settings: GameSettings, start: Any
) -> list[tuple[str, Any]]:
    # With one core, learning from stale play would gain nothing.
    fixed = settings._asdict() | {"synchronous": True, "clip_seconds": 0}
    flags = overridden(
        file, flags_of(reinforce.Config, file), **_passed(config, to_imitations=False)
    )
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
    study: Study, config: Config, runs: Runs, scores: dict[str, list[script.Summary]]
) -> script.Summary:
    groups, results = read(runs), {}
    shares = {name: [record.shares for record in group] for name, group in groups.items()}
    for name, own in scores.items():
        figures = ["mean_return", "max_return", *[f"{item}_rate" for item in shares[name][0]][-1:]]
        results[name] = {figure: [score[figure] for score in own] for figure in figures}
    study.show(text=[f"Each run played {config.episodes:,} fresh episodes."])
    study.compare(results, groups, {"mean_return": "mean_return"})
    if all(map(all, shares.values())):
        study.show(pictures={"items": milestones.shares(shares)})
    summary = {"seeds": config.seeds, "episodes": config.episodes, "variants": results}
    summary["estimates"] = {name: estimates(figures) for name, figures in results.items()}
    return study.conclude("Imitation and fine-tuning", summary)


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
