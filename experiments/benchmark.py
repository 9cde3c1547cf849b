"""Measures speed beside the peers. A ratio is ours over the peer's, so above 1 is faster.

    uv run --group peers experiments/benchmark.py
    python experiments/benchmark.py --only=envpool

Ours and the peer take turns, and a ratio is the median over the rounds. Use a quiet machine.
"""

import dataclasses
import importlib.util
import sys
from collections.abc import Iterator, Sequence

import jax

from experiments.benchmarks import comparisons
from experiments.errors import UserError
from experiments.flags import script
from experiments.flags.options import option
from experiments.runs import folder, process

_ROW = "{:24}{:>12}{:>12}{:>8}  {:16}{}"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(comparisons.Turns):
    """The flags of this script; `--help` explains each."""

    only: str = option(
        "", "The one benchmark to run; empty means all.", choices=("", *comparisons.NAMES)
    )
    workdir: str = option("", "The folder for the summary.")


def run(config: Config) -> script.Summary:
    """Returns each benchmark's figures by name, or with `only`, that one's."""
    results: script.Summary = {}
    process.cache_compilations()
    folder.check_results(config.workdir, "benchmark")
    names = _available(config.only)
    try:
        for number, name in enumerate(names, 1):
            print(f"Benchmark {number} of {len(names)}: {name}", file=sys.stderr)
            results[name] = comparisons.measure(name, config)
            summary = results.get(config.only, results) | {"device": jax.default_backend()}
            folder.write_summary(config.workdir, summary, "benchmark")
    finally:  # a run that is stopped still shows what it has measured
        if results:
            print(*_table(results), sep="\n", file=sys.stderr)
    return summary


def _available(only: str) -> list[str]:
    """The benchmarks to run: of those asked for, the ones whose peer is installed."""
    names = []
    for name in [only] if only else comparisons.NAMES:
        if (library := comparisons.NEEDS.get(name)) and not importlib.util.find_spec(library):
            needs = f"needs {library}: `uv run --group peers …` or `pip install` it."
            if only:
                raise UserError(f"--only={name} {needs}")
            print(f"Skipping {name}, which {needs}", file=sys.stderr)
        else:
            names.append(name)
    return names


def _table(results: script.Summary) -> Iterator[str]:
    """A row for each benchmark, and below it one for each of its parts."""

    def row(name: str, result: script.Summary) -> str:
        ours, theirs = (
            f"{result[side]:,.1f}" if side in result else "" for side in ("ours", "theirs")
        )
        spread = "{:.2f} to {:.2f}".format(*result["range"]) if "range" in result else ""
        return _ROW.format(
            name, ours, theirs, f"{result['ratio']:.2f}", spread, result.get("peer", "")
        )

    yield _ROW.format("benchmark", "ours/s", "peer's/s", "ratio", "range", "peer")
    for name, result in results.items():
        yield row(name, result)
        yield from (row(f"  {part}", each) for part, each in result.get("each", {}).items())


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
