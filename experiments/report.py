"""Makes one self-contained page from one or several run folders, finished or not.

python experiments/report.py runs/ice_hockey_quick
python experiments/report.py runs/paper/* --workdir=runs/comparison --plot=comparison.png
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from experiments.errors import UserError
from experiments.flags import script
from experiments.flags.options import Options, option
from experiments.reports import page, records
from experiments.runs import files, ownership

__all__ = ["Config", "main", "run"]

MAX_RUNS = 200


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Options):
    """The flags of this script; `--help` explains each."""

    runs: tuple[str, ...] = option(
        (), "The page shows these run folders. They may also be bare arguments."
    )
    workdir: str = option(
        "", "The page goes here; by default into a lone run's folder, or runs/comparison."
    )
    plot: str = option("", "The main plot is also saved as this .png file.")


def run(config: Config) -> script.Summary:
    """Writes the page. Without `runs`, it is about the run in `workdir`."""
    paths = [Path(name).expanduser() for name in config.runs or filter(None, [config.workdir])]
    if not 1 <= len(paths) <= MAX_RUNS:
        raise UserError(f"Name from 1 to {MAX_RUNS} run folders, not {len(paths)}.")
    if config.plot and not config.plot.lower().endswith(".png"):
        raise UserError(f"--plot must name a .png file, not {config.plot}.")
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
        files.write(plot, page.overview(runs))
    summaries = {record.name: record.summary for record in runs}
    return {"report": str(output), "runs": summaries, "estimates": records.compare(runs)}


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__, positional="runs")


if __name__ == "__main__":
    main()
