"""Makes one self-contained page from one or several run folders, finished or not.

python experiments/report.py runs/ice_hockey_quick
python experiments/report.py runs/paper/* --workdir=runs/comparison --plot=comparison.png
python experiments/report.py runs/ministar_quick --replay=agent,players/3,scripted
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from experiments.errors import UserError
from experiments.flags import players, script
from experiments.flags.game import StoredGameFlags
from experiments.flags.options import Options, option
from experiments.reports import clips, live, page, plots, records
from experiments.runs import files, fingerprint, ownership

__all__ = ["Config", "main", "run", "show"]

MAX_RUNS, MAX_REPLAYS = 200, 8
_REPLAY_SECONDS = 30


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Options):
    """The flags of this script; `--help` explains each."""

    runs: tuple[str, ...] = option(
        (), "The run folders that the page shows. They may also be bare arguments."
    )
    workdir: str = option(
        "", "The folder for the page; empty means a lone run's own, or else runs/comparison."
    )
    plot: str = option("", "The .png file in which the main plot is also saved.")
    replay: tuple[str, ...] = option(
        (),
        "The players to film, the first against each of the others. They are "
        "named as in evaluate.py, or by their folders inside the run.",
    )
    game: str = option("", "For --replay, the run's game, if that is a module:factory.")
    torso: tuple[str, ...] = option((), "For --replay, the module:factory of each own torso.")


def run(config: Config) -> script.Summary:
    """Writes the page. Without `runs`, it is about the run in `workdir`."""
    paths = [Path(name).expanduser() for name in config.runs or filter(None, [config.workdir])]
    if not 1 <= len(paths) <= MAX_RUNS:
        raise UserError(f"Name from 1 to {MAX_RUNS} run folders, not {len(paths)}.")
    if config.plot and not config.plot.lower().endswith(".png"):
        raise UserError(f"--plot must name a .png file, not {config.plot}.")
    runs = records.read(paths)
    if config.replay:
        if len(runs) > 1 or not 2 <= len(config.replay) <= 1 + MAX_REPLAYS:
            raise UserError(f"--replay takes one run, and from 2 to {1 + MAX_REPLAYS} players.")
        _film(config, paths[0])
        runs = records.read(paths)
    default = paths[0] if len(runs) == 1 else "runs/comparison"
    output = Path(config.workdir or default).expanduser() / "report.html"
    if config.plot:
        ownership.check_marked(plot := Path(config.plot).expanduser(), "plot")
    if len(runs) == 1 and output.parent.resolve() == paths[0].resolve():
        page.write(output, runs)
    else:
        ownership.write(output.parent, "report", {output.name: page.about(runs)})
    if config.plot:
        files.write(plot, plots.main_plot(runs))
    summaries = {record.name: record.summary for record in runs}
    return {"report": str(output), "runs": summaries, "estimates": records.compare(runs)}


def show(*runs: str | Path) -> None:
    """Shows the page about these run folders in a notebook."""
    from IPython.display import HTML, display

    display(HTML(live.framed(page.about(records.read([Path(x).expanduser() for x in runs])))))


def _film(config: Config, folder: Path) -> None:
    """A pair that was filmed before is filmed anew."""
    names = [str(folder / name) if (folder / name).is_dir() else name for name in config.replay]
    flags = StoredGameFlags(game=config.game, torso=config.torso)
    _, game, (_, first, *others) = players.gather([str(folder), *names], flags)
    for name, other in zip(config.replay[1:], others, strict=True):
        title = f"{config.replay[0]}, in the first seat, against {name}"
        place = folder / "replays" / fingerprint.digest(title)[1:13]
        clips.write(place, game, first, other, 0, _REPLAY_SECONDS)
        if not place.exists():
            raise UserError("--replay needs a game that draws pictures or takes turns.")
        files.write_json(place / "replay.json", {"format": 1, "title": title})


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__, positional="runs")


if __name__ == "__main__":
    main()
