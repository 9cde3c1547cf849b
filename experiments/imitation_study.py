"""Compares ways to imitate and to fine-tune, over seeds. The same command again resumes it.

python experiments/imitation_study.py --flagfile=diamond_study
python experiments/imitation_study.py --flagfile=diamond_study_ratios --total_steps=2e5
"""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

from experiments import evaluate, imitate, reinforce
from experiments.data.demonstrations import store
from experiments.errors import UserError
from experiments.evaluation.estimates import estimates
from experiments.flags import flagfile, parsing, script
from experiments.flags.options import Options, option
from experiments.loops import entrants
from experiments.loops.beginning import GAME_FLAGS, GameChoice
from experiments.reports import milestones, page, plots, records
from experiments.runs import files
from experiments.studies import jobs

__all__ = ["Config", "main", "run"]

type _Runs = Mapping[tuple[str, int], imitate.Config | reinforce.Config]
"""By name and seed."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Options):
    """The flags of this script; `--help` explains each."""

    demonstrations: tuple[str, ...] = option((), "Folders from demonstrate.py.")
    game: str = option("", "By default the set's. A module:factory must be named here.")
    imitations: tuple[str, ...] = option((), "Flagfiles of imitate.py; the last is fine-tuned.")
    variants: tuple[str, ...] = option((), "Flagfiles of reinforce.py, with commas between.")
    replay_ratios: tuple[str, ...] = option((), "Runs each variant at each, with the same batch.")
    total_steps: int = option(0, "Replaces the variants' own, and scales their warm-up.", low=0)
    seeds: int = option(3, "Runs of each.", low=1, high=100)
    seed: int = option(0, "The first of them.", low=0, high=2**30)
    episodes: int = option(100, "That score each run.", low=1)
    workers: int = option(0, "Runs at once; 0 is one for each core.", low=0, high=256)
    workdir: str = option("runs/imitation_study", "For the runs, the summary and the report.")


def run(config: Config) -> script.Summary:
    """Returns, for each imitation and variant, the scores of every seed."""
    if not config.demonstrations or not config.imitations:
        raise UserError("A study needs --demonstrations and --imitations; see diamond_study.cfg.")
    workdir = Path(config.workdir).expanduser()
    choice = store.describe(Path(config.demonstrations[0]).expanduser()).choice
    entrants.check_named(choice.game, config.game, "This set")
    choice = dataclasses.replace(choice, game=config.game or choice.game)
    choice.make_game()
    variants = [each for flags in config.variants for each in _variants(config, flags, choice)]
    imitations = [(Path(flags).stem, _imitation(config, flags)) for flags in config.imitations]
    if len(dict(imitations) | dict(variants)) < len(imitations) + len(variants):
        raise UserError("The flagfiles of a study must have different names.")

    seeds = range(config.seed, config.seed + config.seeds)
    first: _Runs = {
        (name, seed): dataclasses.replace(run, seed=seed, workdir=str(workdir / f"{name}-{seed}"))
        for seed in seeds
        for name, run in imitations
    }
    second: _Runs = {
        (name, seed): dataclasses.replace(
            run,
            seed=seed,
            workdir=str(workdir / f"{name}-{seed}"),
            init_from=first[imitations[-1][0], seed].workdir,
        )
        for seed in seeds
        for name, run in variants
    }
    scores: dict[tuple[str, int], script.Summary] = {}
    for runs, after in ((first, []), (second, [*first.values()])):
        chains = [[run, _evaluation(config, run, choice)] for run in runs.values()]
        results = jobs.run(chains, workdir / "results", config.workers, after)
        scores |= dict(zip(runs, results, strict=True))
    return _report(config, workdir, {**first, **second}, scores)


def _imitation(config: Config, flags: str) -> imitate.Config:
    return dataclasses.replace(
        parsing.parse(imitate.Config, [f"--flagfile={flags}"]),
        demonstrations=config.demonstrations,
        game=config.game,
        episodes=0,
        clip_seconds=0,
    )


def _variants(config: Config, flags: str, choice: GameChoice) -> list[tuple[str, reinforce.Config]]:
    run, name = parsing.parse(reinforce.Config, [f"--flagfile={flags}"]), Path(flags).stem
    steps, batch = config.total_steps or run.total_steps, run.num_envs * (1 + run.replay_ratio)
    run = dataclasses.replace(
        run,
        **{flag: getattr(choice, flag) for flag in GAME_FLAGS},
        total_steps=steps,
        critic_warmup_steps=run.critic_warmup_steps * steps // run.total_steps,
        synchronous=True,  # with one core, learning from stale play would gain nothing
        clip_seconds=0,
    )
    swept = []
    for ratio in config.replay_ratios:
        if not ratio.isdecimal() or batch % (1 + int(ratio)):
            raise UserError(
                f"A replay ratio plus 1 must divide {name}'s batch of {batch}: {ratio}."
            )
        at = dataclasses.replace(run, replay_ratio=int(ratio), num_envs=batch // (1 + int(ratio)))
        swept.append((f"{name}_{ratio}", at.resolved()))
    return swept or [(name, run.resolved())]


def _evaluation(
    config: Config, run: imitate.Config | reinforce.Config, choice: GameChoice
) -> evaluate.Config:
    return evaluate.Config(
        agent=run.workdir,
        game=choice.game,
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

    pictures = {"curves": plots.overview(read)}
    if all(record.shares for record in read):
        shares = {name: [record.shares for record in group] for name, group in groups.items()}
        pictures["items"] = milestones.shares(shares)
    for name, picture in pictures.items():
        files.write(workdir / f"{name}.png", picture)
    summary = {"seeds": config.seeds, "episodes": config.episodes, "variants": results}
    summary["estimates"] = {name: estimates(figures) for name, figures in results.items()}
    content = {"title": "Imitation and fine-tuning", "flags": flagfile.dumps(config)}
    page.conclude_study(workdir, "imitation_study", summary, pictures=pictures, **content)
    return summary


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
