"""The errors that a script reports in one message, without a traceback."""

import contextlib
import traceback
from collections.abc import Iterator

from games.errors import GameError
from games.errors import suggest as suggest

__all__ = ["RunError", "UserError"]


class UserError(ValueError):
    """A flag, file or folder is not what it should be."""


class RunError(RuntimeError):
    """A run cannot go on. Its last whole checkpoint is intact."""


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
