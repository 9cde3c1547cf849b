"""The errors that a script reports in one message, without a traceback."""

import contextlib
import difflib
import traceback
from collections.abc import Iterable, Iterator

from games.errors import GameError

__all__ = ["RunError", "UserError"]


class UserError(ValueError):
    """A flag, file or folder is not what it should be."""


class RunError(RuntimeError):
    """A run cannot go on. Its last whole checkpoint is intact."""


def suggest(name: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence with the nearest known name, or nothing if none is near."""
    nearest = difflib.get_close_matches(name.lower(), list(known), n=1, cutoff=0.5)
    return f" Did you mean {prefix}{nearest[0]}?" if nearest else ""


@contextlib.contextmanager
def explained(what: str) -> Iterator[None]:
    """Turns an error in a game's or a player's code into a `RunError` that says where it arose."""
    try:
        yield
    except (GameError, UserError, RunError):
        raise
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise RunError(
            f"{what}: {type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"
        ) from error
