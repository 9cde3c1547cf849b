"""Lists the shipped recipes, or runs some stage by stage. The same command again resumes them.

python experiments/recipes.py
python experiments/recipes.py ice_hockey_from_search
python experiments/recipes.py diamond_demonstrate diamond_imitate diamond_finetune+seed=1
"""

import dataclasses
import importlib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from experiments.errors import UserError
from experiments.flags import flagfile, parsing, script
from experiments.flags.options import Options, option
from experiments.studies import jobs, variants

_REMEMBERED = ("imitate", "distil", "reinforce", "self_play", "evaluate")
"""These take long to find that they have finished, so their results are stored."""

_STUDIES = ("imitation_study", "league_study", "matrix_study")
_SCRIPTS = (*_REMEMBERED, "demonstrate", "matrix_game", *_STUDIES, "recipes")
_TIME = re.compile(r"^# It took (more than )?(\d+) minutes?\b", re.MULTILINE)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Options):
    """The flags of this script; `--help` explains each."""

    stage: tuple[str, ...] = option(
        (),
        "A flagfile to run with its script, and any flags, as in NAME+seed=1. It may be repeated, "
        "or be a bare argument. Without one, the shipped recipes are listed.",
        repeats=True,
    )


def run(config: Config) -> script.Summary:
    """Returns the `name`, `script` and `summary` of each stage. All are checked before any runs."""
    if not config.stage:
        print(*_listing(), sep="\n")
        return {"recipes": len(flagfile.shipped())}
    stages, done = [*_stages(config.stage, ())], []
    for number, (name, own, settings) in enumerate(stages, start=1):
        script.note(f"Stage {number} of {len(stages)} is {name}, for {own}.py.")
        done.append({"name": name, "script": own, "summary": _run(own, settings)})
    return {"stages": done}


def _listing() -> Iterator[str]:
    """A flagfile's first line says what it is, and a comment may say how long it took."""
    for folder, paths in itertools.groupby(flagfile.shipped().values(), lambda path: path.parent):
        yield f"{folder.name}/"
        for path in paths:
            text = path.read_text("utf-8")
            time = f"{'>' * bool(took[1])}{took[2]} min" if (took := _TIME.search(text)) else ""
            line = text.partition("\n")[0].removeprefix("# ")
            yield f"  {path.stem:32}{flagfile.script_in(path) + '.py':19}{time:>8}  {line}"


def _stages(stages: Sequence[str], within: tuple[Path, ...]) -> Iterator[tuple[str, str, Any]]:
    """The name, script and config of each. A recipe of several stages gives its own."""
    for name, file, flags in map(variants.split, stages):
        path = flagfile.find(file)
        if (own := flagfile.script_in(path)) not in _SCRIPTS:
            raise UserError(f"{path} needs a --script, which is one of {', '.join(_SCRIPTS)}.")
        if path.resolve() in within:
            raise UserError(f"The recipe {path} is one of its own stages.")
        if own == "recipes" and flags:
            raise UserError(f"{name} has several stages, and only a single stage takes {flags[0]}.")
        kind = importlib.import_module(f"experiments.{own}").Config
        config = parsing.parse(kind, [f"--flagfile={path}", *flags])
        if own == "recipes":
            yield from _stages(config.stage, (*within, path.resolve()))
        else:
            config.resolved()
            yield name, own, config


def _run(own: str, config: Any) -> script.Summary:
    module = importlib.import_module(f"experiments.{own}")
    if own not in _REMEMBERED or not config.workdir or getattr(config, "sweep", None):
        return module.run(config)
    store = Path(config.workdir).expanduser().parent / ".stages"
    return jobs.once(config, store, lambda _: module.run(config))


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__, positional="stage")


if __name__ == "__main__":
    main()
