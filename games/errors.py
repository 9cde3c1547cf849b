"""The error of games. It imports no library, so an emulator's process can raise it."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class GameError(ValueError):
    """A game cannot be made as asked, or breaks the contract."""


def suggest(name: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence with the nearest known name, or nothing if none is near."""
    by_lower = {other.lower(): other for other in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0.5)
    return f" Did you mean {prefix}{by_lower[nearest[0]]}?" if nearest else ""


@contextlib.contextmanager
def naming(name: str) -> Iterator[None]:
    """Puts a game's name before the message of any `GameError` that lacks it."""
    try:
        yield
    except GameError as error:
        if str(error).startswith((f"{name}:", f"{name}, at step", f"{name} failed")):
            raise
        raise GameError(f"{name}: {error}") from error
