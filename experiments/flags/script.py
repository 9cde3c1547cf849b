"""What every script's `main` does: parse, run, print the summary, and explain a failure."""

import atexit
import functools
import gc
import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

from experiments.cluster import hosts
from experiments.errors import RunError, UserError
from experiments.flags import parsing, usage
from experiments.runs import process
from games import GameError

type Summary = dict[str, Any]


def on_all_hosts[C](run: Callable[[C], Summary]) -> Callable[[C], Summary]:
    """Makes a script's `run` join the other hosts first, and return when all have finished."""

    @functools.wraps(run)
    def joined(config: Any) -> Summary:
        with hosts.together(config.coordinator, config.num_processes, config.process_id):
            return run(config)

    return joined


def note(*sentences: str) -> None:
    """Tells the user, once for all hosts."""
    for sentence in filter(None, sentences) if hosts.leads() else ():
        print(sentence, file=sys.stderr)


def execute[C](
    config_type: type[C],
    run: Callable[[C], Summary],
    argv: Sequence[str] | None,
    about: str | None,
    positional: str = "",
) -> None:
    """Runs a script on `argv`, which leaves out the program's name and defaults to `sys.argv`."""
    if argv is None:
        argv = sys.argv[1:]
        atexit.register(gc.freeze)  # a last search for garbage would delay the exit
    if usage.ASKS & set(argv):
        print(f"{about}{usage.text(config_type, argv)}")
        return
    print(json.dumps(attempt(config_type, run, argv, positional=positional)))


def attempt[C](
    config_type: type[C], run: Callable[[C], Summary], argv: Sequence[str], **reading: Any
) -> Summary:
    """The summary. A failure that the user can mend ends the process, with one line about it."""
    process.keep_freed_memory()
    try:
        return run(parsing.parse(config_type, argv, **reading))
    except (UserError, GameError, RunError, OSError, ArithmeticError) as error:
        print(f"Error: {error}", file=sys.stderr)
        hosts.leave(1)
        raise SystemExit(1) from None
    except KeyboardInterrupt as interrupt:
        print(f"Interrupted. {interrupt}", file=sys.stderr)
        hosts.leave(130)
        raise SystemExit(130) from None
